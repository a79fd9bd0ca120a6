"""Kinds that learn from a table of numbers and categories."""
