"""Recordings that are read a block at a time: SigMF, NumPy's .npy, raw complex float32, and I/Q tables."""

import hashlib
import re
import tarfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgebf.base.errors import InputError
from edgebf.base.files import MIB, read_text
from edgebf.base.progress import Progress, silent
from edgebf.base.strict_json import parse_json
from edgebf.base.tables import Column, read_table

RAW_SUFFIXES = (".cf32", ".fc32", ".cfile", ".c64", ".iq", ".raw", ".bin", ".dat", "")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
METADATA_LIMIT_MIB = 16
_SIGMF_TYPES = re.compile(r"[cr]((f32|f64|i32|i16|u32|u16)_[lb]e|[iu]8(_[lb]e)?)")


@dataclass(frozen=True)
class Recording:
    """`count` samples in a file."""

    path: Path
    count: int
    _read: Callable[[int, int], NDArray[Any]]
    sample_rate_hz: float | None = None  # only SigMF states it

    def read(self, first: int, count: int) -> NDArray[Any]:
        """Up to `count` finite samples."""
        count = min(count, self.count - first)
        with _blaming(self.path, "cannot be read"):
            samples = self._read(first, count) if count > 0 else np.zeros(0)
        if len(samples) < count:
            raise InputError(f"{self.path}: truncated: it ends at sample {first + len(samples)}")
        return finite_samples(str(self.path), samples, first)

    def part(self, first: int, count: int) -> "Recording":
        """So many of the samples, as a recording of their own."""
        return replace(self, count=count, _read=lambda start, length: self._read(first + start, length))


def finite_samples(name: str, values: ArrayLike, first: int = 0, real: bool = False) -> NDArray[Any]:
    """A row of finite numbers. `first` is the place of its first one in a longer stream."""
    array = np.asarray(values)
    if array.ndim != 1 or array.dtype.kind not in "iufc":
        raise InputError(f"{name}: one row of numbers is needed, not {array.dtype} of shape {array.shape}")
    if real and array.dtype.kind == "c":
        raise InputError(f"{name}: they are complex, but the channel's states are real")
    finite = np.isfinite(array)
    if not finite.all():
        place = int(finite.argmin())
        raise InputError(f"{name}: value {first + place} (counting from 0) is {array[place]}, not finite")
    return array


def iq_columns(*words: str, required: bool = True) -> list[Column]:
    """A table's columns of I and Q. Each word, such as "in", may stand before or after their headings."""
    columns = []
    for part in (("I", "re", "real", "in-phase"), ("Q", "im", "imag", "imaginary", "quadrature")):
        headings = [f"{a} {b}" for word in words for name in part for a, b in ((name, word), (word, name))]
        name, *aliases = headings or part
        columns.append(Column(name, aliases, {"V": "V", "mV": "mV"}, required))
    return columns


def open_recording(path: str | Path, progress: Progress = silent) -> Recording:
    """Open a recording by its suffix, and refuse it if it is not whole.

    It may be SigMF with one channel, as a pair or an uncompressed archive; .npy; a table of `I` and `Q`
    (.csv, .tsv, .txt); or raw little-endian complex float32 (.cf32, .fc32, .cfile, .c64, .iq, .raw, .bin,
    .dat).

    Truncation is seen from a broken last sample, the .npy header, or SigMF's hash, captures and annotations.
    A raw file that is cut between two samples looks whole.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"{path}: cannot be read: it is not a file")
    if suffix in (".sigmf", ".sigmf-meta", ".sigmf-data"):
        recording = _open_sigmf(path, progress)
    elif suffix == ".npy":
        recording = _open_npy(path)
    elif suffix in TABLE_SUFFIXES:
        recording = _open_table(path)
    elif suffix in RAW_SUFFIXES:
        recording = _open_flat(path, np.dtype("<c8"), 0, _whole_samples(path, path.stat().st_size, 8))
    elif ".sigmf." in path.name.lower():
        raise InputError(f"{path}: a compressed archive cannot be read in constant memory; unpack it first")
    else:
        raise InputError(
            f"{path}: the suffix names no known kind of recording; use .sigmf, .sigmf-meta, .npy, .csv "
            f"or, for raw complex float32, one of {' '.join(RAW_SUFFIXES).strip()}"
        )
    if recording.count == 0:
        raise InputError(f"{path}: holds no samples")
    return recording


@contextmanager
def _blaming(path: Path, what: str) -> Iterator[None]:
    """Neither NumPy nor sigmf has one kind of error for a bad file, and both warn of what is checked here."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:
        cause = (
            f"{error} is missing"
            if isinstance(error, KeyError)
            else getattr(error, "strerror", None) or error
        )
        raise InputError(f"{path}: {what}: {str(cause).partition(chr(10))[0][:200]}") from None


def _whole_samples(path: Path, nbytes: int, size: int) -> int:
    if nbytes % size:
        raise InputError(
            f"{path}: truncated: its {nbytes:,} bytes are no whole number of {size}-byte samples"
        )
    return nbytes // size


def _open_flat(path: Path, dtype: np.dtype[Any], offset: int, count: int) -> Recording:
    return Recording(
        path, count, lambda first, n: np.fromfile(path, dtype, n, offset=offset + first * dtype.itemsize)
    )


def _open_table(path: Path) -> Recording:
    table = read_table(path, iq_columns())
    if table.units["I"] != table.units["Q"]:
        raise InputError(f"{path}: the units of I and Q differ")
    samples = table["I"] + 1j * table["Q"]
    return Recording(path, len(samples), lambda first, count: samples[first : first + count])


def _open_npy(path: Path) -> Recording:
    with _blaming(path, "not a .npy file, or truncated in its header"), open(path, "rb") as file:
        old = np.lib.format.read_magic(file) == (1, 0)
        shape, _, dtype = (
            np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        )(file)
        offset = file.tell()
    lengths = [length for length in shape if length != 1] or [1]
    if dtype.kind not in "ifc" or len(lengths) > 1 or lengths[0] < 0:
        raise InputError(
            f"{path}: one row of real or complex numbers is needed, not {dtype} of shape {shape}"
        )
    held = (path.stat().st_size - offset) // dtype.itemsize
    if held < lengths[0]:
        raise InputError(
            f"{path}: truncated: it holds {held:,} of the {lengths[0]:,} values that its header states"
        )
    return _open_flat(path, dtype, offset, lengths[0])


def _open_sigmf(path: Path, progress: Progress) -> Recording:
    from sigmf import sigmffile

    with _blaming(path, "not a valid SigMF recording"):
        if path.suffix.lower() == ".sigmf":
            metadata, data, offset, nbytes = _archived(path)
        else:
            meta = path.with_suffix(".sigmf-meta")
            metadata = parse_json(read_text(meta, METADATA_LIMIT_MIB), str(meta))
            data = sigmffile.get_dataset_filename_from_metadata(meta, metadata)
            if data is None:
                raise InputError(f"{path}: {path.with_suffix('.sigmf-data').name} is missing")
            offset, nbytes = 0, data.stat().st_size
        fields, captures = metadata["global"], metadata.get("captures", [])
        if not _SIGMF_TYPES.fullmatch(str(fields["core:datatype"])):
            raise InputError(f"{path}: core:datatype: {str(fields['core:datatype'])[:40]!r} is no SigMF type")
        if fields.get("core:num_channels", 1) != 1:
            raise InputError(
                f"{path}: core:num_channels: it must be 1, not {fields['core:num_channels']!r:.40}"
            )
        rate = fields.get("core:sample_rate")
        if rate is not None and not (type(rate) in (int, float) and 0 < rate < 1e15):
            raise InputError(f"{path}: core:sample_rate: {rate!r:.40} is not a positive number of hertz")
        header, *later = [capture.get("core:header_bytes", 0) for capture in captures] or [0]
        if any(later):
            raise InputError(f"{path}: core:header_bytes: headers between captures are not supported")
        dataset = sigmffile.SigMFFile(global_info={"core:datatype": fields["core:datatype"]})
        size = max(nbytes - header - fields.get("core:trailing_bytes", 0), 0)
        count = _whole_samples(data, size, dataset.get_sample_size())
        marks = [*captures, *metadata.get("annotations", [])]
        # SDRangel leaves out a start of 0, as every field with its default value.
        ends = (mark.get("core:sample_start", 0) + mark.get("core:sample_count", 0) for mark in marks)
        end = max(ends, default=0)
        if end - fields.get("core:offset", 0) > count:
            raise InputError(f"{data}: truncated: it holds {count:,} samples, but its metadata reach {end:,}")
        if (
            "core:sha512" in fields
            and _digest(data, offset, nbytes, progress) != fields["core:sha512"].lower()
        ):
            raise InputError(f"{data}: truncated or changed: it does not match core:sha512")
        if count:
            dataset.set_data_file(data, skip_checksum=True, offset=offset + header, size_bytes=size)
    return Recording(path, count, dataset.read_samples, rate and float(rate))


def _archived(path: Path) -> tuple[Any, Path, int, int]:
    """An archive's metadata, and where its samples lie. The package would read the metadata unbounded."""
    try:
        with tarfile.open(path, "r:") as archive:
            metas, datas = (
                [member for member in archive if member.isfile() and member.name.endswith(suffix)]
                for suffix in (".sigmf-meta", ".sigmf-data")
            )
            if len(metas) != 1 or len(datas) != 1:
                raise InputError(f"{path}: truncated, or not an archive of exactly one recording")
            file = archive.extractfile(metas[0])
            if file is None or metas[0].size > METADATA_LIMIT_MIB * MIB:
                raise InputError(
                    f"{path}: its metadata are larger than the limit of {METADATA_LIMIT_MIB} MiB"
                )
            return (
                parse_json(file.read().decode("utf-8-sig"), str(path)),
                path,
                datas[0].offset_data,
                datas[0].size,
            )
    except tarfile.TarError as error:
        raise InputError(f"{path}: truncated, or not a tar archive: {error}") from None


def _digest(path: Path, offset: int, nbytes: int, progress: Progress) -> str:
    digest = hashlib.sha512()
    with open(path, "rb") as file:
        file.seek(offset)
        for done in range(0, nbytes, MIB):
            progress("Checking the recording's hash", done / nbytes)
            digest.update(file.read(min(MIB, nbytes - done)))
    return digest.hexdigest()
