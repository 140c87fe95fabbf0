"""The controller, run by its own exported C library."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

from numpy.typing import NDArray

from edgebf.firmware_model.controller import Controller
from edgebf.firmware_model.design import Design, Network, Settings
from edgebf.firmware_model.export.binding import load_parts
from edgebf.firmware_model.export.controller_part import controller_part
from edgebf.firmware_model.export.memory_map import MemoryMap
from edgebf.firmware_model.export.part import Call, LibraryPart
from edgebf.kernels.compiler.kernel import host_vector_bytes
from edgebf.kernels.compiler.layout import allocate


class CController(Controller):
    """A `Controller` whose every call goes through the header and the library that `export` writes.

    `state` is the C structure, and `library` the loaded `Binding`.
    """

    backend = "c"

    def __init__(
        self,
        design: Design,
        settings: Settings | None = None,
        network: Network | None = None,
        watch: bool = False,
    ) -> None:
        super().__init__(design, settings, network, watch)
        self._memory: MemoryMap | None = None
        part = controller_part(self)
        self.library, self._memory = load_parts([part]), MemoryMap(part, host_vector_bytes())
        self.image, self.state = self.state, self.library.new_buffer()

    def _read(self, name: str) -> Any:
        return self._memory.read(name, self.state) if self._memory else super()._read(name)

    def mode_view(self) -> NDArray[Any]:
        assert self._memory
        return self._memory.layout["mode"].raw(self.state[self._memory.head_bytes :]).ravel()

    def _function(self, name: str) -> Callable[..., int]:
        return self.library.function(name)

    @cached_property
    def addresses(self) -> dict[str, int]:
        """The library's functions, for the compiled loop."""
        return {name: self.library.address(name) for name in self.kernels}


def spare_calls(controller: Controller, calls: Sequence[Call]) -> dict[str, Callable[..., int]]:
    """Further calls, on a copy of a controller's state and its back end. They take raw arrays and counts."""
    image = allocate(controller.layout.nbytes)
    image[:] = controller.image if isinstance(controller, CController) else controller.state
    part = LibraryPart("", "", controller.sizes, controller.layout, image, tuple(calls))
    if not isinstance(controller, CController):
        return {call.name: partial(part.kernel(call).function(), image) for call in calls}
    library = load_parts([part])
    state = library.new_buffer()
    return {call.name: partial(library.function(call.name), state) for call in calls}
