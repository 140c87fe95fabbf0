"""Which of a state's fields its kernels write. The others need no RAM."""

from collections.abc import Hashable, Iterable
from typing import Any

from llvmlite import ir

from edgebf.firmware_model.export.part import Call
from edgebf.kernels.kernel import Kernel
from edgebf.kernels.lanes import I32, Int
from edgebf.kernels.layout import Layout
from edgebf.kernels.memory import BYTES, Pointer, View
from edgebf.kernels.trace import Trace, tracing


def written_fields(calls: Iterable[Call], sizes: Hashable, layout: Layout) -> set[str]:
    """Trace each kernel into a function that is thrown away, and note its stores."""
    written: set[str] = set()

    class Noting(View):
        def __setitem__(self, index: Any, value: Any) -> None:
            written.update(name for name, field in layout.fields.items() if field is self.field)
            super().__setitem__(index, value)

    for call in calls:
        kinds = Kernel(call.body, sizes, layout.format).parameters.values()
        signature = ir.FunctionType(I32, [I32 if kind is Int else BYTES for kind in kinds])
        function = ir.Function(ir.Module(), signature, "traced")
        with tracing(Trace(ir.IRBuilder(function.append_basic_block()), layout.format, 0)):
            state, *others = (kind(value) for kind, value in zip(kinds, function.args, strict=True))
            assert isinstance(state, Pointer)
            state.views = {name: Noting(state, field) for name, field in layout.fields.items()}
            call.body(call.sizes or sizes, state, *others)
    return written
