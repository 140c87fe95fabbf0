"""The one reader of CSV tables, as instruments, field solvers and spreadsheets save them."""

from edgebf.base.tables.formats import NOT_TABLES, naming_format
from edgebf.base.tables.header import ANGLE_UNITS, Column, plain, words
from edgebf.base.tables.reader import (
    LIMIT_MIB,
    has_header,
    headings_of,
    parse_rows,
    parse_table,
    read_table,
    unused_cells,
)
from edgebf.base.tables.table import Table, note_unused, quoted

__all__ = [
    "ANGLE_UNITS",
    "LIMIT_MIB",
    "NOT_TABLES",
    "Column",
    "Table",
    "has_header",
    "headings_of",
    "naming_format",
    "note_unused",
    "parse_rows",
    "parse_table",
    "plain",
    "quoted",
    "read_table",
    "unused_cells",
    "words",
]
