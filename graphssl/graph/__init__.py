"""Graphs: the `Graph` class, its builders, and what is computed from a graph alone."""
