"""Long fixed-point functions as subroutines, which a small microcontroller's flash then holds once."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar, cast

from llvmlite import ir

from edgebf.kernels.compiler.lanes import Lanes
from edgebf.kernels.compiler.trace import builder, current, tracing

Function = TypeVar("Function", bound=Callable[..., Any])


def _kind(argument: Any) -> Hashable:
    """All that the code may depend on: a register's type and scaling, or a compile-time value."""
    if not isinstance(argument, Lanes):
        return cast(Hashable, argument)
    return str(argument.value.type), *(
        getattr(argument, name, None) for name in ("point", "bound", "accumulator")
    )


def subroutine(function: Function) -> Function:
    """For a function of registers and constants that returns one register. Elsewhere it stays inline."""

    @wraps(function)
    def call(*arguments: Any) -> Any:
        module, trace = builder().module, current()
        short_of_flash = "-none-" in module.triple and trace.isa != "helium"
        if not (short_of_flash and trace.format.fixed) or trace.watcher:
            return function(*arguments)
        values = [argument.value for argument in arguments if isinstance(argument, Lanes)]
        if any(Lanes(value).lanes > trace.lanes for value in values):  # a call would spill every register
            return function(*arguments)
        known = vars(module).setdefault("subroutines", {})
        key = (function, trace.format, *map(_kind, arguments))
        if key not in known:
            # The result's type is known only once the body is traced, so that is done twice.
            result = _traced(ir.Module(), function, ir.VoidType(), arguments)[1]
            known[key] = _traced(module, function, result.value.type, arguments)
        callee, result = known[key]
        return result.holding(builder().call(callee, values))

    return cast(Function, call)


def _traced(
    module: Any, function: Callable[..., Any], returns: Any, arguments: tuple[Any, ...]
) -> tuple[Any, Any]:
    module.triple = builder().module.triple
    kinds = [argument.value.type for argument in arguments if isinstance(argument, Lanes)]
    name = module.get_unique_name(f"edgebf_{function.__name__.lstrip('_')}")
    callee = ir.Function(module, ir.FunctionType(returns, kinds), name)
    callee.linkage = "internal"
    set.update(callee.attributes, ["noinline", "nounwind"])
    emit, parameters = ir.IRBuilder(callee.append_basic_block()), iter(callee.args)
    with tracing(replace(current(), builder=emit)):
        result = function(*(x.holding(next(parameters)) if isinstance(x, Lanes) else x for x in arguments))
    emit.ret(result.value)
    return callee, result
