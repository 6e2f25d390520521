"""Where a kernel finds its arguments, and the scalar loads that bring them into registers as it starts."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from eqsel.terms import Function, Parameter, UnsupportedError, i32, mem, var
from eqsel.terms.llvm.layout import Layout, alignment, stride
from eqsel.terms.term import part_of

THREAD_IDS = part_of(var("inputs", mem), "thread_ids", i32)
"""This word has ten bits for each index of a thread within its block."""
IMPLICIT, DISPATCH = "implicit_arguments", "dispatch_packet"
HIDDEN = {
    **{f"block_count_{axis}": (4 * at, 4) for at, axis in enumerate("xyz")},
    **{f"group_size_{axis}": (12 + 2 * at, 2) for at, axis in enumerate("xyz")},
    **{f"remainder_{axis}": (18 + 2 * at, 2) for at, axis in enumerate("xyz")},
    **{f"global_offset_{axis}": (40 + 8 * at, 8) for at, axis in enumerate("xyz")},
    "grid_dims": (64, 2),
}
"""The offset and the size of each implicit argument that eqsel asks the runtime for."""
_HIDDEN_BYTES = 256
_FIRST_REGISTER, _REGISTERS = 16, 32  # The hardware fills the scalar registers below these.


def round_up(number: int, multiple: int) -> int:
    return number + -number % multiple


class Argument(NamedTuple):
    parameter: Parameter
    offset: int
    size: int
    alignment: int


class Segment(NamedTuple):
    """The block of memory that holds a kernel's arguments."""

    arguments: tuple[Argument, ...]
    hidden: int | None  # The implicit arguments start here, if the kernel reads any.
    size: int

    @staticmethod
    def of(function: Function) -> "Segment":
        layout, arguments, end = Layout.of(function.traits.layout, "amdgcn"), list[Argument](), 0
        for parameter in (parameter for parameter in function.parameters if parameter.is_passed):
            type_, struct = parameter.variable.type, parameter.storage
            if parameter.space not in ("generic", "global", "constant") or (type_.lanes and type_.bits < 8):
                raise UnsupportedError(
                    f"the kernel's parameter {parameter.variable.name} has a type that is not supported"
                )
            size = struct.size if struct else stride(type_, layout)
            align = struct.symbol.alignment if struct else alignment(type_, layout)
            arguments.append(Argument(parameter, round_up(end, align), size, align))
            end = arguments[-1].offset + size
        if not any(parameter.special == IMPLICIT for parameter in function.parameters):
            return Segment(tuple(arguments), None, round_up(end, 4))
        hidden = round_up(end, 8)
        return Segment(tuple(arguments), hidden, hidden + _HIDDEN_BYTES)


class Preload(NamedTuple):
    """One scalar load of consecutive words of the segment."""

    words: range
    register: int


def _covering(words: Sequence[int], total: int) -> Iterator[range]:
    """Covers sorted words with few loads. None reads past the segment, and a wide one starts at an even word."""
    while words:
        first = words[0]
        start = first - first % 2
        fitting = [count for count in (1, 2, 4, 8, 16) if start + count <= total]
        last = max(word for word in words if word < start + fitting[-1] or word == first)
        if last == first:
            load = range(first, first + 1)
        else:
            load = range(start, start + next(count for count in fitting if start + count > last))
        yield load
        words = [word for word in words if word >= load.stop]


def preloads(words: Collection[int], segment: Segment) -> list[Preload]:
    """Plans the loads of the words that a kernel uses, for as many of them as the registers allow."""
    loads, free = list[Preload](), _FIRST_REGISTER
    for load in _covering(sorted(words), segment.size * 8 // i32.bits):
        first = round_up(free, min(len(load), 4))
        if first + len(load) <= _FIRST_REGISTER + _REGISTERS:
            loads.append(Preload(load, first))
            free = first + len(load)
    return loads
