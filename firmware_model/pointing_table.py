"""Writing a pass table: a path in the sky, as cubic arcs in checked pages."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgebf.base.arrays import Reals
from edgebf.base.errors import InputError
from edgebf.firmware_model.condition import Condition
from edgebf.kernels.pointing import table_format as table
from edgebf.kernels.pointing.outcome import Outcome
from edgebf.kernels.pointing.table_format import ARC_WORDS, HEAD_WORDS, PAGE_WORDS, PageHead

TOLERANCE_DEG = 0.006  # of a stored arc, from the true path
SCAN_SLACK_DEG = 0.02  # so that rounding does not mute a pass that ends exactly on the scan limit
_FIRST_MS, _LAST_MS = -1000, 2**31 - 1
_LONGEST_ARC_MS = 1 << 21
_NODES = np.cos(np.pi * (np.arange(24) + 0.5) / 24)  # least squares on Chebyshev's nodes is nearly minimax
_CHECKS = np.linspace(-1, 1, 41)
_FIT = np.linalg.pinv(np.vander(_NODES, 4))


@dataclass(frozen=True)
class Interval:
    """Milliseconds after the table's epoch, both ends included, and where to point then or why not to."""

    first_ms: int
    last_ms: int
    path: Callable[[Reals], Reals] | Outcome  # from milliseconds (K,) to unit vectors (K, 3)
    condition: Condition | None = None  # whose channel and power the board is to take


def encode_table(
    epoch_s: int,
    intervals: Sequence[Interval],
    mount: Reals,
    max_scan_deg: float | None,
    site: Sequence[float] = (),
) -> bytes:
    """The table of intervals that are in order. Where two share a millisecond, the later one has it.

    With a `site`, as in `table_format.Site`, a board can place the geostationary arc.
    """
    if intervals and intervals[-1].last_ms >= (table.LONGEST_S - 1) * 1000:
        raise InputError(f"a pass table covers at most {table.LONGEST_S // 86_400} days")
    arcs = [_muted(_FIRST_MS, Outcome.NO_PASS)]
    for interval in intervals:
        while arcs[-1][0] >= interval.first_ms:
            arcs.pop()
        arcs += (
            [_muted(interval.first_ms, interval.path)]
            if isinstance(interval.path, Outcome)
            else _arcs(interval)
        )
        arcs.append(_muted(interval.last_ms + 1, Outcome.NO_PASS))
    arcs[-1] = _muted(int(arcs[-1][0]), Outcome.TABLE_ENDED)
    tuned = [interval for interval in intervals if interval.condition]
    if tuned:
        places = np.searchsorted([x.first_ms for x in tuned], [arc[0] for arc in arcs], side="right") - 1
        settings = [_setting(arc[0], tuned[max(k, 0)]) for arc, k in zip(arcs, places, strict=True)]
        arcs = [each for pair in zip(settings, arcs, strict=True) for each in pair]
    each = (PAGE_WORDS - HEAD_WORDS) // ARC_WORDS
    if site:  # twice where the arcs go in pairs
        words, copies = np.round(np.multiply(site, 2**30)).astype(np.int64), 1 + bool(tuned)
        runs = [arcs[first : first + each - copies] for first in range(0, len(arcs), each - copies)]
        sites = [np.array([run[0][0], -Outcome.NO_PASS, table.SITE_TAG, *words, 0]) for run in runs]
        arcs = [arc for first, run in zip(sites, runs, strict=True) for arc in (*[first] * copies, *run)]
    firsts = range(0, len(arcs), each)
    head = np.zeros(HEAD_WORDS, np.int64)
    table_bytes = 4 * (len(firsts) * HEAD_WORDS + len(arcs) * ARC_WORDS)
    if table_bytes > table.MOST_BYTES:
        raise InputError(
            f"the pass table would take {table_bytes:,} bytes; the limit is {table.MOST_BYTES:,}"
        )
    head[: PageHead.UNTIL_MS] = (
        table.MAGIC,
        table.OPERATING_VERSION if tuned else table.VERSION,
        table_bytes,
        epoch_s,
    )
    cosine = np.cos(np.radians((max_scan_deg or 90) + SCAN_SLACK_DEG))
    head[PageHead.SCAN_COSINE : PageHead.CHECKSUM] = np.round(np.append(cosine, mount) * 2**30)
    pages = []
    for first in firsts:
        head[PageHead.UNTIL_MS] = arcs[first + each][0] if first + each < len(arcs) else _LAST_MS
        page = np.concatenate([head, *arcs[first : first + each]]).astype("<u4")
        page[PageHead.CHECKSUM] = checksum(page.tolist())
        pages.append(page.tobytes())
    return b"".join(pages)


def checksum(words: Sequence[int]) -> int:
    """The checksum of a page's unsigned words."""
    total = 0
    for word in words:
        mixed = (total + word) * table.HASH_FACTOR & 0xFFFFFFFF
        total = (mixed << table.HASH_ROTATION | mixed >> 32 - table.HASH_ROTATION) & 0xFFFFFFFF
    return total


def _muted(start_ms: int, why: Outcome) -> NDArray[np.int64]:
    return np.array([start_ms, -why, *[0] * (ARC_WORDS - 2)])


def _setting(start_ms: int, interval: Interval) -> NDArray[np.int64]:
    assert interval.condition
    words = _muted(start_ms, Outcome.NO_PASS)
    words[[table.Setting.FREQUENCY_KHZ, table.Setting.BACKOFF_MDB]] = interval.condition.words()[:2]
    return words


def _arcs(interval: Interval) -> Iterator[NDArray[np.int64]]:
    """Arcs that cover a interval, each about as long as the tolerance allows."""
    assert callable(interval.path)
    start_ms, length_ms = interval.first_ms, _LONGEST_ARC_MS
    while start_ms <= interval.last_ms:
        left_ms = interval.last_ms + 1 - start_ms
        length_ms = max(min(length_ms, left_ms, _LONGEST_ARC_MS), 1)
        rate = (2**31 - 1) // length_ms
        # The board's time runs from -1 to 1 in 2**31 / rate ms, which is a little over the length.
        true = interval.path(start_ms + (np.append(_NODES, _CHECKS) + 1) * 2**30 / rate)
        stored = np.round(_FIT @ true[: len(_NODES)] * 2**15).clip(-32767, 32767)
        fitted = np.vander(_CHECKS, 4) @ stored / 2**15
        sine = np.linalg.norm(np.cross(fitted, true[len(_NODES) :]), axis=1).max()
        off_unit = abs(np.linalg.norm(fitted, axis=1) - 1).max()
        excess = max(np.degrees(sine) / TOLERANCE_DEG, off_unit / 0.005)
        if excess <= 1 or length_ms == 1:
            yield np.append([start_ms, rate], stored.T.astype("<i2").ravel().view("<i4"))
            start_ms += length_ms
        # A cubic's error grows as the fourth power of its length.
        length_ms = int(length_ms * np.clip(0.95 * max(excess, 1e-3) ** -0.25, 0.25, 2.0)) + (excess <= 1)
