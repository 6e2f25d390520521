"""Constant shuffles of fixed vectors: slides and widenings where they fit, and a gather where they do not."""

from collections.abc import Iterator, Sequence

from eqsel.terms import Term, Type, from_bits
from eqsel.terms.term import CONST

from ..forms import Data
from ..instruction import Instruction, Output
from .configuration import under
from .memory import POOL_IN_REGISTER
from .moves import INDEX, copy, every_other, interleaving
from .registers import VEC, define, group_size


def _by(name: str, distance: int, t: Type, *, length: int | None = None) -> str:
    """A slide or a gather of `$a` into `$d`, which the caller renames."""
    note = under(t, length)
    return (
        f"{name}.vi $d, $a, {distance}{note}"
        if distance < 32
        else f"li {INDEX}, {distance}; {name}.vx $d, $a, {INDEX}{note}"
    )


def _at_one_size(syntax: str, term: Term, size: Type, *, also: Sequence[Output] = (), **data: Data) -> Instruction:
    """Runs a sequence on groups of one size, through copies of the operands and result whose own groups are smaller."""
    scratch = list(also)
    for name, type_ in (*((arg.name, arg.type) for arg in term.args), ("d", term.type)):
        if group_size(type_) < group_size(size):
            scratch.append(Output(f"{name}2", size, VEC))
            syntax = syntax.replace(f"${name},", f"${name}2,").replace(f"${name} #", f"${name}2 #")
            syntax = (
                f"{syntax}; {copy('$d', '$d2', type_)}"
                if name == "d"
                else f"{copy(f'${name}2', f'${name}', type_)}; {syntax}"
            )
    return define(syntax, term, also=scratch, early=True, data=data)


def _of_one(term: Term, mask: Sequence[int], size: Type) -> Iterator[Instruction]:
    t, source, first = term.type, term.args[0].type, mask[0]
    if list(mask) == list(range(first, first + t.lanes)):
        if first == 0:
            yield define("" if group_size(t) == group_size(source) else copy("$d", "$a", t), term)
        else:
            slide = _by("vslidedown", first, size, length=t.lanes)
            yield define(slide, term) if group_size(t) == group_size(size) else _at_one_size(slide, term, size)
    if len(set(mask)) == 1:
        yield _at_one_size(_by("vrgather", first, size), term, size)
    if first < 2 and list(mask) == list(range(first, first + 2 * t.lanes, 2)) and t.bits < 64:
        yield define(every_other("$d", "$a", t, first), term, early=True)
    indices = size.with_bits(16 if size.bits > 16 else size.bits)
    table = Data.of(from_bits([*mask, *[0] * (size.lanes - t.lanes)], indices))
    load = f"{POOL_IN_REGISTER}; vle{indices.bits}.v $i, ({INDEX}){under(indices, None, 'ratio')}"
    gather = f"{load}; vrgather{'ei16' * (size.bits > 16)}.vv $d, $a, $i{under(size)}"
    yield _at_one_size(gather, term, size, also=[Output("i", indices, VEC)], k=table)


def _slide_up(distance: int, size: Type, length: int) -> str:
    return _by("vslideup", distance, size, length=length).replace("$a", "$b")


def _of_two(term: Term, mask: Sequence[int], size: Type) -> Iterator[Instruction]:
    t, (a, b), first = term.type, (arg.type for arg in term.args), mask[0]
    taken = sum(index < a.lanes for index in mask)
    if list(mask) == [*range(first, first + taken), *range(a.lanes, a.lanes + t.lanes - taken)]:
        start = _by("vslidedown", first, size, length=t.lanes) if first else copy("$d", "$a", a)
        if not first and group_size(a) == group_size(b) == group_size(t):
            yield define(_slide_up(taken, t, t.lanes), term, tied="a", early=True)
        yield _at_one_size(f"{start}; {_slide_up(taken, size, t.lanes)}", term, size)
    if t.lanes % 2 == 0 and t.bits < 64 and list(mask) == [lane // 2 + lane % 2 * a.lanes for lane in range(t.lanes)]:
        yield define(interleaving("$d", "$a", "$b", t.with_lanes(t.lanes // 2)), term, early=True)


def _with_a_scalar(term: Term, mask: Sequence[int]) -> Iterator[Instruction]:
    t, (f, x) = term.type, ("f", "f") if term.type.is_float else ("", "x")
    if [arg.type for arg in term.args] == [t, t.element] and list(mask) == list(range(1, t.lanes + 1)):
        yield define(f"v{f}slide1down.v{x} $d, $a, $b{under(t)}", term)
    if [arg.type for arg in term.args] == [t.element, t] and list(mask) == list(range(t.lanes)):
        yield define(f"v{f}slide1up.v{x} $d, $b, $a{under(t)}", term, early=True)


def shuffles(term: Term) -> Iterator[Instruction]:
    (mask,), types = term.attrs, [each.type for each in (term, *term.args)]
    if term.type.bits == 1 or len(term.args) > 2 or min(mask) < 0 or any(arg.op is CONST for arg in term.args):
        return
    size = max(types, key=lambda each: each.lanes)
    if not all(each.lanes for each in types):
        yield from _with_a_scalar(term, mask)
    else:
        yield from (_of_one if len(term.args) == 1 else _of_two)(term, mask, size)
