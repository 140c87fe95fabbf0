"""Formats that users bring and edgebf does not read, so that a refusal can name them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from edgebf.base.errors import InputError

NOT_TABLES = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls"), "an Excel workbook"),
    **dict.fromkeys((".h5", ".hdf5"), "an HDF5 file"),
    **dict.fromkeys((".npy", ".npz"), "a NumPy file"),
    **dict.fromkeys((".zip", ".gz", ".7z"), "a compressed archive"),
    **dict.fromkeys((".cti", ".citi"), "a CITIfile"),
    **dict.fromkeys((".mdf", ".mdif", ".p2d", ".s2d"), "an MDIF file"),
    ".ods": "an OpenDocument spreadsheet",
    ".numbers": "a Numbers spreadsheet",
    ".mat": "a MATLAB file",
    ".parquet": "a Parquet file",
    ".xnp": "an X-parameter file",
}


@contextmanager
def naming_format(
    path: Path, names: Mapping[str, str] = NOT_TABLES, advice: str = "save it as CSV"
) -> Iterator[None]:
    """If reading fails and the suffix is a known format's, refuse the file by that name.

    It is read first, since instruments write plain tables under names such as `.xls`.
    """
    try:
        yield
    except InputError:
        if (name := names.get(path.suffix.lower())) and path.is_file():
            raise InputError(f"{path}: {name} cannot be read here; {advice}") from None
        raise
