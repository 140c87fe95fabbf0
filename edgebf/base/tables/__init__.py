"""The one reader of CSV tables, as instruments, field solvers and spreadsheets save them."""

from edgebf.base.tables.formats import NOT_TABLES, naming_format
from edgebf.base.tables.header import ANGLE_UNITS, HERTZ, Column, plain, words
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
