"""`propagate`, `regress` and `rank`, and the results that they return."""
