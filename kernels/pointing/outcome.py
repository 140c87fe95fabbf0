"""What the pointing kernels return."""

from enum import IntEnum


class Outcome(IntEnum):
    """After anything but OK from `follow`, mute. The numbers agree with the C library's other calls."""

    OK = 0
    BAD_VALUE = 2  # a time, a quaternion or a direction is out of range
    NO_PASS = 16  # no satellite is served at this time
    KEEP_OUT = 17  # the satellite is too near the geostationary arc
    SCAN_LIMIT = 18  # at this attitude it is past the scan limit, or behind the array
    TABLE_ENDED = 19  # the table's last pass is over
    NULL_NOT_HELD = 20  # the weights were set, but the main lobe or a grating lobe covers a null
    SIZE = -3  # the table is cut short
    VERSION = -5  # the bytes are not a pass table of this version
    CORRUPT = -6  # they do not match their checksum
