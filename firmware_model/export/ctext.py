"""Python's values and descriptions as C source."""

import math
import re
import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebf.base.errors import InputError
from edgebf.firmware_model.export.memory_map import HEAD, MemoryMap
from edgebf.firmware_model.export.part import ArrayArg, Call, CountArg, LibraryPart
from edgebf.kernels.compiler.numbers.formats import Format, Signal

WIDTH = 110
_RESERVED = frozenset(
    "auto bool build case char class complex const default delete double float int linux long new operator"  # noqa: SIM905
    " private public register short signed static switch template this union unix unsigned".split()
)
_SYSTEM_NAMES = frozenset(  # PREFIX.h or libPREFIX would hide the system's own
    "assert c complex ctype dl errno features float gcc inttypes limits m math pthread rt signal stdarg"  # noqa: SIM905
    " stdbool stddef stdint stdio stdlib string time unistd wchar".split()
)
_ENCODE = """\
static inline {raw} {name}({real} value)
{{
    const {real} scaled = value * {scale};
    union {{ {real} number; uint{width}_t bits; }} given; /* -ffast-math drops any other test for NaN */
    int32_t whole;
    given.number = value;
    if (!(~given.bits & {exponent})) return {missing}; /* not finite */
    if (scaled >= {largest}) return {largest};
    if (scaled <= -{largest}) return -{largest};
    whole = (int32_t)scaled;
    return ({raw})(whole + (scaled - ({real})whole >= {half}) - (scaled - ({real})whole < -{half}));
}}"""


def checked_prefix(prefix: str) -> str:
    """The prefix, if it can start C names and name the files."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*", prefix) or len(prefix) > 32:
        raise InputError(
            f"prefix {prefix!r}: must be a C name of up to 32 letters, digits and single underscores,"
            " starting with a letter"
        )
    if prefix.lower() in _SYSTEM_NAMES:
        raise InputError(f"prefix {prefix!r}: would hide a header or library of the system; choose another")
    return prefix


def identifier(name: str) -> str:
    """A field's or an argument's name, kept clear of the words of C and C++."""
    return f"{name}_" if name in _RESERVED else name


def string(text: str) -> str:
    """A string literal that holds any text and nothing else: no quote, trigraph or comment gets through."""
    raw = text.encode(errors="backslashreplace")
    return (
        '"'
        + "".join(chr(b) if re.fullmatch(r"[\w .,:+-]", chr(b), re.A) else f"\\{b:03o}" for b in raw)
        + '"'
    )


def comment(text: str, indent: str = "") -> str:
    """A block comment of the project's own words. A line's continuations hang under its start."""
    lines = [
        wrapped
        for line in text.replace("*/", "* /").replace("/*", "/ *").splitlines()
        for wrapped in textwrap.wrap(
            line, WIDTH - 6 - len(indent), subsequent_indent="    " * (line[:1] == " ")
        )
    ]
    return f"{indent}/* " + f"\n{indent} * ".join(lines) + " */"


def type_name(dtype: np.dtype[Any]) -> str:
    return {"float32": "float", "float64": "double"}.get(dtype.name, f"{dtype.name}_t")


def number(value: float | np.number[Any]) -> str:
    """A literal that reads back as exactly this value."""
    if isinstance(value, int | np.integer):
        return str(value)
    suffix = "f" if isinstance(value, np.float32) else ""
    if math.isfinite(value):
        return f"{value!s}{suffix}"
    return f"({0.0 if math.isnan(value) else math.copysign(1, value)}{suffix} / 0.0{suffix})"


def initializer(values: NDArray[Any]) -> str:
    """An array's values in braces. C has no empty array, so an empty one holds a zero."""
    literals = [number(value) for value in values] or ["0"]
    count = (WIDTH - 4) // (max(map(len, literals)) + 2)
    rows = [", ".join(literals[k : k + count]) for k in range(0, len(literals), count)]
    return "{" + rows[0] + "}" if len(literals) <= 3 else "{\n    " + ",\n    ".join(rows) + "}"


def q_format(number_format: Format, signal: Signal | None) -> str:
    """How a fixed-point signal is scaled, as a sentence; otherwise nothing."""
    if signal is None or not number_format.fixed:
        return ""
    fraction = number_format.fraction_bits(signal)
    whole = number_format.word_bits(signal) - 1 - fraction
    return f"Q{whole}.{fraction}: value = raw * 2^{-fraction}, within +-{signal.limit:.10g}."


def conversions(part: LibraryPart, prefix: str) -> Iterator[str]:
    """`Format.encode` for each signal that the calls take, and `decode` for each that they give, in C."""
    form = part.format
    for signal, output in part.signals:
        raw, wide = type_name(form.dtype(signal)), form.word_bits(signal) > (24 if form.fixed else 32)
        real, literal = ("double", np.float64) if wide else ("float", np.float32)
        name = f"{part.stem(prefix)}_{'decode' if output else 'encode'}_{signal_name(signal)}"
        if output:
            scaled = f"({real})raw * {number(literal(form.lsb(signal)))}" if form.fixed else "raw"
            yield f"static inline {real} {name}({raw} raw) {{ return {scaled}; }}"
        elif not form.fixed:
            yield f"static inline {raw} {name}({real} value) {{ return value; }}"
        else:
            largest, half = form.largest(signal), number(literal(0.5))
            yield _ENCODE.format(
                raw=raw,
                real=real,
                name=name,
                largest=largest,
                half=half,
                width=np.finfo(literal).bits,
                exponent=f"0x{np.array(np.inf, literal).byteswap().tobytes().hex()}u",
                scale=number(literal(1 / form.lsb(signal))),
                missing=f"{raw.removesuffix('_t').upper()}_MIN",
            )


def argument_type(part: LibraryPart, prefix: str, argument: ArrayArg) -> str:
    if argument.members:
        return f"{part.stem(prefix)}_{argument.name}"
    return type_name(argument.dtype(part.format))


def signature(part: LibraryPart, prefix: str, call: Call) -> str:
    """A function's declaration, without its semicolon."""
    stem = part.stem(prefix)
    parameters = [] if part.read_only else [f"{'const ' * call.const}{stem}_state *state"]
    for argument in call.arguments:
        name = identifier(argument.name)
        if isinstance(argument, CountArg):
            parameters.append(f"int32_t {name}")
            continue
        sized = argument.length and not (argument.per or argument.members)
        kind = "const " * (not argument.output) + argument_type(part, prefix, argument)
        parameters.append(f"{kind} {name}[{argument.length}]" if sized else f"{kind} *{name}")
    start = f"int32_t {stem}_{call.name}("
    line = start + ", ".join(parameters) + ")"
    return line if len(line) < WIDTH else start + (",\n" + " " * len(start)).join(parameters) + ")"


def pointer_member(call: Call) -> str:
    """A call as a member of a structure, for any number format."""
    parameters = [f"{'const ' * call.const}void *state"] + [
        f"int32_t {given.name}"
        if isinstance(given, CountArg)
        else f"{'const ' * (not given.output)}void *{given.name}"
        for given in call.arguments
    ]
    return f"int32_t (*{call.name})({', '.join(parameters)})"


def signal_name(signal: Signal) -> str:
    return re.sub(r"[^a-z]+", "_", signal.name)


def manual(part: LibraryPart, call: Call) -> str:
    """The comment above a function: what it does, and each argument's direction, units and scaling."""
    lines = [call.doc]
    for argument in call.arguments:
        if isinstance(argument, CountArg):
            bounded = f" From 0 to {argument.most}." * (argument.most < (1 << 31) - 1)
            lines.append(f"  {argument.name}: {argument.doc.rstrip('.')}.{bounded}")
            continue
        length = f", {argument.length} * {argument.per} values".replace(" 1 *", "") if argument.per else ""
        scaling = q_format(part.format, argument.signal)
        way = "out" if argument.output else "in"
        lines.append(f"  {argument.name} ({way}{length}): {argument.doc.rstrip('.')}. {scaling}")
    return comment("\n".join(lines))


def state_members(memory: MemoryMap) -> Iterator[str]:
    """The declarations in the state's structure, padding included."""
    yield from (f"{'u' * (name != 'build')}int32_t {name}; /* {meaning} */" for name, meaning in HEAD.items())
    end = 4 * len(HEAD)
    for name, field in memory.layout.fields.items():
        if not field.nbytes:
            continue
        start = memory.head_bytes + field.offset
        if start > end:
            yield f"uint8_t padding_{end}[{start - end}];"
        end = start + field.nbytes
        *rows, _, length = field.stored_shape
        shape = "".join(f"[{size}]" for size in (*rows, *[2] * field.complex, *[length] * bool(field.shape)))
        notes = [
            "Real, then imaginary." * field.complex,
            f"{field.shape[-1]} of each row are used." if field.shape and length > field.shape[-1] else "",
            q_format(field.format, field.signal),
        ]
        note = " ".join(filter(None, notes))
        yield f"{type_name(field.dtype)} {identifier(name)}{shape};" + f" /* {note} */" * bool(note)
    if memory.state_bytes > end:
        yield f"uint8_t padding_{end}[{memory.state_bytes - end}];"
