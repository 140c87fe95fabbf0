"""An exported library in Python, through cffi and the header that C programs use."""

import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cffi
from numpy.typing import NDArray

from edgebf.base.errors import InputError
from edgebf.base.files import read_text
from edgebf.firmware_model.export.checks import Error, meanings
from edgebf.firmware_model.export.library import Library
from edgebf.firmware_model.export.part import LibraryPart
from edgebf.firmware_model.export.targets import find_target
from edgebf.kernels.compiler.layout import Buffer, allocate


def declarations(header: str) -> str:
    """A header as cffi reads it: without what is conditional, included, or a macro other than an integer."""
    header = re.sub(r"^#if(?!ndef).*?^#endif\n", "", header, flags=re.MULTILINE | re.DOTALL)
    return re.sub(r"^#(?!define \w+ -?\d+\s).*\n", "", header, flags=re.MULTILINE)


class Binding:
    """A library that `edgebf export --target host` wrote, loaded into Python.

    `folder` is where it was written, and `prefix` what its C names start with.
    `c` holds its functions, macros and enumerations under their C names; `ffi` converts arguments.

    >>> from edgebf.exporting import epoch_part, export_library
    >>> manifest = export_library(None, "beam", parts=[epoch_part(6, 2, 3)])
    >>> Binding("beam").c.EDGEBF_PAPER_ELEMENTS
    6
    """

    def __init__(self, folder: Path | str, prefix: str = "edgebf") -> None:
        self.prefix, self.ffi = prefix, cffi.FFI()
        header, shared = Path(folder, f"{prefix}.h"), Path(folder, f"lib{prefix}.so")
        try:
            self.ffi.cdef(declarations(read_text(header, 4)))
        except (cffi.CDefError, cffi.FFIError):
            raise InputError(f"{header}: not a header that `edgebf export` wrote") from None
        # A copy: the loader knows libraries by path, and would hand back an earlier export to this folder.
        try:
            with tempfile.TemporaryDirectory() as scratch:
                self.c = self.ffi.dlopen(shutil.copy(shared, scratch))
        except OSError as error:
            cause = error.strerror or "it is for another processor, or damaged"
            raise InputError(f"{shared}: cannot be loaded: {cause}") from None

    def address(self, function: str) -> int:
        """Where a function is, given its name without the prefix."""
        return int(self.ffi.cast("uintptr_t", getattr(self.c, f"{self.prefix}_{function}")))

    def function(self, name: str) -> Callable[..., int]:
        """A call, given its name without the prefix, that takes contiguous arrays and raises its errors.

        It checks neither the arrays' types nor their lengths.
        """
        function, ffi = getattr(self.c, f"{self.prefix}_{name}"), self.ffi

        def call(*arguments: NDArray[Any] | int) -> int:
            code: int = function(
                *[a if isinstance(a, int) else ffi.cast("void *", ffi.from_buffer(a)) for a in arguments]
            )
            if code < 0:
                raise InputError(f"{self.prefix}_{name}: {meanings(Error)[Error(code)]}")
            return code

        return call

    def new_buffer(self, part: str = "") -> Buffer:
        """The bytes of an initialised state, of the controller unless another part is named."""
        stem = f"{self.prefix}_{part}" if part else self.prefix
        buffer = allocate(getattr(self.c, f"{stem.upper()}_STATE_BYTES"))
        getattr(self.c, f"{stem}_init")(self.ffi.from_buffer(f"{stem}_state *", buffer), buffer.nbytes)
        return buffer

    def new_state(self, part: str = "") -> Any:
        """An initialised state to pass to the calls. Its fields are those in the header."""
        stem = f"{self.prefix}_{part}" if part else self.prefix
        return self.ffi.from_buffer(f"{stem}_state *", self.new_buffer(part))


def load_parts(parts: Sequence[LibraryPart]) -> Binding:
    """Export parts for this machine, and load them."""
    with tempfile.TemporaryDirectory() as folder:
        if not Library(parts, find_target("host")).write_binaries(Path(folder)):
            raise InputError(
                "the C back end needs a C compiler, `cc`, to link its library: install gcc or clang"
            )
        return Binding(folder)
