"""A file for each method, all on one block linear solver."""
