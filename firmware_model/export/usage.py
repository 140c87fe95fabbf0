"""Which of a state's fields its kernels read and write. Those that none writes need no RAM."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from llvmlite import ir

from edgebf.firmware_model.export.part import Call
from edgebf.kernels.compiler.kernel import Kernel
from edgebf.kernels.compiler.lanes import I32, Int
from edgebf.kernels.compiler.layout import Layout
from edgebf.kernels.compiler.memory import BYTES, Pointer, View
from edgebf.kernels.compiler.trace import Trace, tracing


class Usage(NamedTuple):
    """The names of fields."""

    read: set[str]
    written: set[str]


def usage(call: Call, sizes: Hashable, layout: Layout) -> Usage:
    """Trace a call's kernel into a function that is thrown away, and note its loads and stores."""
    noted, names = Usage(set(), set()), {id(field): name for name, field in layout.fields.items()}

    class Noting(View):
        def __getitem__(self, index: Any) -> Any:
            noted.read.add(names[id(self.field)])
            return super().__getitem__(index)

        def __setitem__(self, index: Any, value: Any) -> None:
            noted.written.add(names[id(self.field)])
            super().__setitem__(index, value)

    kinds = Kernel(call.body, sizes, layout.format).parameters.values()
    signature = ir.FunctionType(I32, [I32 if kind is Int else BYTES for kind in kinds])
    function = ir.Function(ir.Module(), signature, "traced")
    with tracing(Trace(ir.IRBuilder(function.append_basic_block()), layout.format, 0)):
        state, *others = (kind(value) for kind, value in zip(kinds, function.args, strict=True))
        assert isinstance(state, Pointer)
        state.views = {name: Noting(state, field) for name, field in layout.fields.items()}
        call.body(call.sizes or sizes, state, *others)
    return noted
