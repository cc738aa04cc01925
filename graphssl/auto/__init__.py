"""The default method: prepare the columns, pick seeds, solve, and ask a linear model."""
