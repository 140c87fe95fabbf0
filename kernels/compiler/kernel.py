"""A kernel body at fixed sizes, and the ways to run it: from Python, from Numba code, or by address."""

import hashlib
import inspect
import types
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding
from numba.core import cgutils
from numba.extending import intrinsic

from edgebf.kernels.compiler.flow import align_stack
from edgebf.kernels.compiler.jit import cached, source_hash
from edgebf.kernels.compiler.lanes import Int
from edgebf.kernels.compiler.memory import Pointer
from edgebf.kernels.compiler.numbers.formats import Format
from edgebf.kernels.compiler.trace import Trace, instruction_set, tracing


@cache
def host_vector_bytes() -> int:
    """The width of this processor's vector registers."""
    features = (numba.config.CPU_FEATURES or binding.get_host_cpu_features().flatten()).split(",")
    return 64 if "+avx512bw" in features else 32 if "+avx2" in features else 16


@dataclass(frozen=True)
class Kernel:
    """`body(sizes, *arguments)`, whose arguments are annotated `Pointer` or `Int`; it returns an int32.

    `sizes` is a frozen value whose `repr` says all that the code depends on: it keys the disk cache.
    """

    body: Callable[..., Int | int | None]
    sizes: Hashable
    format: Format
    vector_bytes: int | None = None  # None: this processor's

    @property
    def parameters(self) -> dict[str, type[Pointer] | type[Int]]:
        _, *parameters = inspect.signature(self.body, eval_str=True).parameters.values()
        return {parameter.name: parameter.annotation for parameter in parameters}

    def emit(self, builder: Any, arguments: Sequence[Any], portable: bool = False) -> Any:
        """Append the kernel's instructions to an LLVM function, and return its result."""
        vector_bytes = host_vector_bytes() if self.vector_bytes is None else self.vector_bytes
        isa = "portable" if portable else instruction_set(builder.module.triple, vector_bytes)
        with tracing(Trace(builder, self.format, vector_bytes, isa=isa)):
            if isa == "avx":
                align_stack()
            values = [kind(value) for kind, value in zip(self.parameters.values(), arguments, strict=True)]
            result = self.body(self.sizes, *values)
        return Int.of(0 if result is None else result).value

    def inline(self, decorator: Any = intrinsic) -> Any:
        """A Numba intrinsic that takes one tuple of contiguous arrays, pointers and integers."""

        def lower(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            arguments = []
            for kind, value in zip(signature.args[0], cgutils.unpack_tuple(builder, packed[0]), strict=True):
                if isinstance(kind, numba.types.Array):
                    value = context.make_array(kind)(context, builder, value).data
                elif isinstance(kind, numba.types.Integer):
                    value = context.cast(builder, value, kind, numba.int32)
                arguments.append(value)
            # Registers wider than this processor's are emulated, without its own instructions.
            return self.emit(builder, arguments, portable=(self.vector_bytes or 0) > host_vector_bytes())

        return decorator(lambda context, arguments: (numba.int32(arguments), lower))

    def function(self) -> Any:
        """A Numba function of contiguous arrays and integers. It checks no sizes: its caller must."""
        return _function(self)

    def callback(self) -> Any:
        """The kernel as a C function, with `.address` and `.ctypes`."""
        return _callback(self)


def _entry(kernel: Kernel, flavour: str) -> Any:
    """A Python function that only calls the kernel, named so that Numba's cache tells kernels apart."""
    count = len(kernel.parameters)
    folders = Path(__file__).parents[1], Path(inspect.getfile(kernel.body)).parent
    identity = kernel.body.__module__, kernel.sizes, kernel.format, kernel.vector_bytes, flavour
    digest = hashlib.sha256(repr((identity, [source_hash(folder) for folder in folders])).encode())
    # A global, not a closure: Numba cannot cache a closure over compiled code.
    entry = types.FunctionType(_ENTRIES[count - 1].__code__, {"__name__": __name__, "_run": kernel.inline()})
    entry.__name__ = entry.__qualname__ = f"{kernel.body.__name__}_{digest.hexdigest()[:16]}"
    return entry


_run: Any = None
_ENTRIES: tuple[Callable[..., Any], ...] = (
    lambda a: _run((a,)),
    lambda a, b: _run((a, b)),
    lambda a, b, c: _run((a, b, c)),
    lambda a, b, c, d: _run((a, b, c, d)),
    lambda a, b, c, d, e: _run((a, b, c, d, e)),
    lambda a, b, c, d, e, f: _run((a, b, c, d, e, f)),
    lambda a, b, c, d, e, f, g: _run((a, b, c, d, e, f, g)),
)


@cache
def _function(kernel: Kernel) -> Any:
    return cached(numba.njit, _entry(kernel, "function"), nogil=True)


@cache
def _callback(kernel: Kernel) -> Any:
    kinds = (numba.int32 if kind is Int else numba.types.voidptr for kind in kernel.parameters.values())
    return cached(numba.cfunc, _entry(kernel, "callback"), numba.int32(*kinds))
