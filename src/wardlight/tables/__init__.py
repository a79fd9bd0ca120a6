"""Reading users' tables, as they were really saved, into exact and typed columns."""

from wardlight.tables.options import ReadOptions
from wardlight.tables.read import read_table
from wardlight.tables.table import Table

__all__ = ["ReadOptions", "Table", "read_table"]
