"""The one reader of CSV tables, as instruments, field solvers and spreadsheets save them."""

from edgebf.base.tables.header import ANGLE_UNITS, Column
from edgebf.base.tables.reader import LIMIT_MIB, Table, parse_table, read_table

__all__ = ["ANGLE_UNITS", "LIMIT_MIB", "Column", "Table", "parse_table", "read_table"]
