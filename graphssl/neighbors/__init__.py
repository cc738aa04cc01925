"""Exact, approximate and radius search."""
