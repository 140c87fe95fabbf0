"""The layout of a pass table, which docs/pointing.md describes.

It is little-endian 32-bit words, in pages that are checked one by one, so that a long table is as quick
to follow as a short one.
"""

from enum import IntEnum

MAGIC = int.from_bytes(b"EBFT", "little")
VERSION, OPERATING_VERSION = 1, 2  # in the second, a `Setting` stands before each arc
PAGE_WORDS, HEAD_WORDS, ARC_WORDS = 1024, 16, 8
SITE_TAG = -1
MOST_BYTES = 1 << 26
LONGEST_S = 24 * 86_400  # its milliseconds fit an int32
HASH_FACTOR, HASH_ROTATION = 0x01000193, 13


class PageHead(IntEnum):
    """The words that begin each page."""

    MAGIC = 0
    VERSION = 1
    TABLE_BYTES = 2
    EPOCH_S = 3  # Unix time
    UNTIL_MS = 4  # where the next page begins
    SCAN_COSINE = 5  # Q30
    MOUNT = 6  # Q30: the array's x, y and z axes in the platform's frame
    CHECKSUM = 15  # of the page, with this word as zero


class Arc(IntEnum):
    """The words of one piece of the path, which lasts until the next begins."""

    START_MS = 0
    RATE = 1  # 2**31 over its length in ms; or, where the beam is muted, minus the `Outcome`
    CUBICS = 2  # for x, y and z, four Q15 coefficients each, highest power first


class Setting(IntEnum):
    """The words of an arc's channel and power. It is as long as an arc, and starts at the same time."""

    START_MS = 0
    FREQUENCY_KHZ = 2
    BACKOFF_MDB = 3


class Site(IntEnum):
    """The words of a station's place, in Q30, which begin each page of a table with a keep-out.

    To a board that lowers no band it is a muted arc of no length.
    """

    TAG = 2
    SINE = 3  # of the latitude
    COSINE = 4
    NORTH = 5  # from the Earth's centre to the station, in geostationary radii
    UP = 6
