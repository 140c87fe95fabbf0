"""Work on memory that several calls share, which a microcontroller's flash then holds once."""

from dataclasses import replace
from functools import wraps
from typing import Any, cast

from llvmlite import ir

from edgebf.kernels.compiler.lanes import I32, Int
from edgebf.kernels.compiler.memory import BYTES, Pointer
from edgebf.kernels.compiler.subroutine import Function
from edgebf.kernels.compiler.trace import builder, current, tracing


def procedure(function: Function) -> Function:
    """For a function of pointers and integers, which may return an integer. Elsewhere it stays inline."""

    @wraps(function)
    def call(*arguments: Pointer | Int | int) -> Any:
        module, name = builder().module, f"edgebf_{function.__name__.lstrip('_')}"
        given = [x if isinstance(x, Pointer) else Int.of(x) for x in arguments]
        if "-none-" not in module.triple:
            return function(*arguments)
        if name not in module.globals:
            kinds = [BYTES if isinstance(x, Pointer) else I32 for x in given]
            callee = ir.Function(module, ir.FunctionType(I32, kinds), name)
            callee.linkage, callee.section = "internal", f".text.{name}"
            set.update(callee.attributes, ["noinline", "nounwind", '"no-builtins"'])
            emit = ir.IRBuilder(callee.append_basic_block())
            with tracing(replace(current(), builder=emit)):
                result = function(*(Pointer(x) if x.type == BYTES else Int(x) for x in callee.args))
                emit.ret(Int.of(0 if result is None else result).value)
        return Int(builder().call(module.globals[name], [x.value for x in given]))

    return cast(Function, call)
