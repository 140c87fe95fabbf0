"""The controller, run by its own exported C library."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from edgebf.base.errors import InputError
from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.design import Design, Network, Settings
from edgebf.firmware_model.export.binding import load_parts
from edgebf.firmware_model.export.checks import ERROR_MEANINGS, Error
from edgebf.firmware_model.export.controller_part import controller_part
from edgebf.firmware_model.export.frame import Frame
from edgebf.kernels.kernel import host_vector_bytes


class CController(Controller):
    """A `Controller` whose every call goes through the header and the library that `export` writes.

    `state` is the C structure, and `library` the loaded `Binding`.
    """

    def __init__(
        self,
        design: Design,
        settings: Settings | None = None,
        network: Network | None = None,
        watch: bool = False,
    ) -> None:
        super().__init__(design, settings, network, watch)
        part = controller_part(self)
        self.library, self._frame = load_parts([part]), Frame(part, host_vector_bytes())
        self.state = self.library.new_buffer()

    def _read(self, name: str) -> Any:
        return self._frame.read(name, self.state)

    def _function(self, name: str) -> Callable[..., int]:
        ffi, function = self.library.ffi, getattr(self.library.c, f"edgebf_{name}")

        def call(*arrays: NDArray[Any]) -> int:
            code: int = function(*[ffi.cast("void *", ffi.from_buffer(array)) for array in arrays])
            if code < 0:
                raise InputError(f"edgebf_{name}: {ERROR_MEANINGS[Error(code)]}")
            return code

        return call

    @cached_property
    def addresses(self) -> dict[str, int]:
        """The library's functions, for the compiled loop."""
        return {name: self.library.address(name) for name in self.kernels}
