"""Checking an answer and improving the labels behind it."""
