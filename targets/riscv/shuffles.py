"""Constant shuffles of fixed vectors: a few masked slides or a widening where they fit, and otherwise gathers."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from eqsel.terms import UNDEF_LANE, Term, Type, from_bits, i8, i32
from eqsel.terms.term import CONST, node
from eqsel.terms.types import power_of_two_above

from ..instruction import SEPARATOR, Instruction, Output
from ..operands import Data
from .configuration import ANY_LENGTH, under
from .memory import POOL_IN_REGISTER
from .moves import INDEX, copy, every_other, interleaving
from .registers import VEC, define, group_size

_MOST_STEPS = 5
_MOST_REGISTERS = 28  # The mask spoils the first group of four.
_Lane = tuple[str, int] | None  # This is an operand and a place in it. None stands for zero.


class _Sequence(NamedTuple):
    """Lines that run on register groups of one size."""

    lines: list[str]
    scratch: Sequence[Output] = ()
    table: Data | None = None


def setting_mask(to: str, lanes: Sequence[int], t: Type) -> str:
    """Sets a mask of up to 64 lanes, as one element that is no narrower than the vector's own."""
    if max(lanes, default=0) < 4 and group_size(t) == 1 and t.lanes <= t.bits:
        return f"vmv.v.i {to}, {sum(1 << lane for lane in lanes)}{under(t)}"
    word = i8.with_bits(max(power_of_two_above(t.lanes), t.bits, 8))
    bits = word.signed(sum(1 << lane for lane in lanes))
    return f"li {INDEX}, {bits}; vmv.s.x {to}, {INDEX}{under(word.with_lanes(1), ANY_LENGTH, 'width')}"


def _by(name: str, source: str, amount: int, ending: str) -> str:
    if amount < 32:
        return f"{name}.vi $d, ${source}, {amount}{ending}"
    return f"li {INDEX}, {amount}; {name}.vx $d, ${source}, {INDEX}{ending}"


def _masking(places: Sequence[int], size: Type) -> tuple[str, str, Output]:
    """Returns what sets the mask, what ends an instruction that uses it, and the mask itself."""
    mask = Output("m", size.with_bits(1), VEC, "0")
    return setting_mask("$m", places, size), f", $m.t{under(size, None, 'mu')}", mask


def _slides(lanes: Sequence[_Lane], size: Type, *, upwards: bool) -> Iterator[_Sequence]:
    """Yields one step for all the lanes that move the same distance from the same source."""
    steps: dict[_Lane, list[int]] = {}
    for place, lane in enumerate(lanes):
        steps.setdefault(lane and (lane[0], lane[1] - place), []).append(place)
    if len(steps) > (_MOST_STEPS if size.lanes <= 64 else 2):
        return
    lines, scratch = [], {}
    staying_first = sorted(steps.items(), key=lambda each: (each[0] is None or each[0][1] != 0, -each[1][-1]))
    order = list(steps.items()) if upwards else staying_first
    for index, (step, places) in enumerate(order):
        end, ending = places[-1] + 1, under(size, len(lanes))
        done = [place for each in order[:index] for place in each[1]]
        start = max(-step[1], 0) if step else 0
        if index and not any(start <= place < end for place in done):  # It needs no mask to spare them.
            ending = under(size, end, "tu") if max(done) >= end else ending
        elif index:
            if size.lanes > 64:
                return
            setting, ending, scratch["m"] = _masking(places, size)
            lines.append(setting)
        if step is None:
            lines.append(f"vand.vi $d, $d, 0{ending}" if index else f"vmv.v.i $d, 0{ending}")
        elif step[1] == 0:
            lines.append(f"vor.vv $d, ${step[0]}, ${step[0]}{ending}" if index else copy("$d", f"${step[0]}", size))
        else:
            lines.append(_by("vslidedown" if step[1] > 0 else "vslideup", step[0], abs(step[1]), ending))
    yield _Sequence(lines, list(scratch.values()))


def _gathers(lanes: Sequence[_Lane], size: Type) -> Iterator[_Sequence]:
    """Yields one for each source, from one table. A gather over a group costs its size squared."""
    places = [lane[1] if lane else 0 for lane in lanes]
    sources = dict.fromkeys(lane and lane[0] for lane in lanes)
    if len(sources) > 1 and size.lanes > 64:
        return
    indices, period = size.with_bits(min(size.bits, 16)), 128 // size.bits
    gather = f"vrgather{'ei16' if size.bits > 16 else ''}.vv"
    table = Data.of(from_bits([*places, *[0] * (size.lanes - len(places))], indices))
    scratch = [Output("i", indices, VEC)]
    load = f"{POOL_IN_REGISTER}; vle{indices.bits}.v $i, ({INDEX}){under(indices, None, 'ratio')}"
    lines = [load]
    for index, source in enumerate(sources):
        ending = under(size)
        if index:
            taken = [at for at, lane in enumerate(lanes) if (lane and lane[0]) == source]
            setting, ending, mask = _masking(taken, size)
            lines, scratch = [*lines, setting], [scratch[0], mask]
        lines.append(f"{gather} $d, ${source}, $i{ending}" if source else f"vand.vi $d, $d, 0{ending}")
    if list(sources) == ["a"] and len(set(places)) == 1:
        yield _Sequence([_by("vrgather", "a", places[0], under(size))])
    yield _Sequence(lines, scratch, table)
    repeated = [at - at % period + places[at % period] for at in range(len(places))]
    if list(sources) == ["a"] and places == repeated and max(places[:period]) < period and group_size(size) > 1:
        # Each register holds a whole number of periods at any VLEN, so the first register's indices serve them all.
        whole = under(size.with_lanes(64 // size.bits, True))
        one_by_one = [f"{gather} $d:{at}, $a:{at}, $i{whole}" for at in range(group_size(size))]
        yield _Sequence([load, *one_by_one], scratch, table)


def _gathers_in_turn(term: Term) -> Iterator[Instruction]:
    """Gathers from several single registers.

    The indices count down by one source's lanes, and say themselves which are on.
    """
    t, mask, step = term.type, term.attrs[0], term.args[0].type.lanes
    if t.bits > 32 or min(mask) < 0 or any(operand.type is not term.args[0].type for operand in term.args) or step > 16:
        return
    size = t.with_lanes(max(t.lanes, step))
    if group_size(size) == 1 and step * len(term.args) <= 128:
        indices, note = t.with_bits(t.bits), under(size)
        lines = [
            f"{POOL_IN_REGISTER}; vle{t.bits}.v $i, ({INDEX}){under(size, t.lanes, 'ratio')}",
            f"vrgather.vv $d, $a, $i{note}",
        ]
        for arg in term.args[1:]:
            lines += [f"vadd.vi $i, $i, {-step}{note}", f"vmsgt.vi $m, $i, -1{note}"]
            lines.append(f"vrgather.vv $d, ${arg.name}, $i, $m.t{note} mu")
        scratch = [Output("i", indices, VEC), Output("m", t.with_bits(1), VEC, "0")]
        table = Data.of(from_bits(mask, indices))
        yield define(SEPARATOR.join(lines), term, also=scratch, early=True, data={"k": table})


def _instruction(sequence: _Sequence, term: Term, size: Type) -> Instruction:
    """An operand or a result whose own group is smaller goes through a copy."""
    syntax, scratch = SEPARATOR.join(sequence.lines), list(sequence.scratch)
    for name, type_ in (*((arg.name, arg.type) for arg in term.args), ("d", term.type)):
        if group_size(type_) < group_size(size):
            scratch.append(Output(f"{name}2", size, VEC))
            before, after = copy(f"${name}2", f"${name}", type_), copy("$d", "$d2", type_)
            syntax = syntax.replace(f"${name}", f"${name}2")
            syntax = f"{syntax}; {after}" if name == "d" else f"{before}; {syntax}"
    first_copy, _, rest = syntax.partition(SEPARATOR)
    tied = "".join(name for name in "ab" if first_copy == copy("$d", f"${name}", size) and f"${name}" not in rest)
    data = {"k": sequence.table} if sequence.table else {}
    return define(rest if tied else syntax, term, also=scratch, tied=tied, early=True, data=data)


def _every_other(t: Type, first: int) -> list[int]:
    return list(range(first, first + 2 * t.lanes, 2))


def _interleaved(t: Type, first: int, second: int) -> list[int]:
    return [lane // 2 + (first, second)[lane % 2] for lane in range(t.lanes)]


def _single(term: Term, mask: list[int]) -> Iterator[Instruction]:
    """Yields what takes no sequence, or works across two group sizes."""
    t, source = term.type, term.args[0].type
    if len(term.args) == 1 and mask == list(range(mask[0], mask[0] + t.lanes)):
        has_same_group = group_size(t) == group_size(source)
        if mask[0] == 0:
            yield define("" if has_same_group else copy("$d", "$a", t), term)
        elif mask[0] > 0 and has_same_group:
            yield define(_by("vslidedown", "a", mask[0], under(source, t.lanes)), term)
    if t.bits < 64 and len(term.args) == 1 and mask[0] in (0, 1) and mask == _every_other(t, mask[0]):
        yield define(every_other("$d", "$a", t, mask[0]), term, early=True)
    if t.bits < 64 and t.lanes % 2 == 0 and mask == _interleaved(t, 0, source.lanes * (len(term.args) - 1)):
        yield define(interleaving("$d", "$a", f"${term.args[-1].name}", t.with_lanes(t.lanes // 2)), term, early=True)


def _with_a_scalar(term: Term, mask: list[int]) -> Iterator[Instruction]:
    t, (f, x) = term.type, ("f", "f") if term.type.is_float else ("", "x")
    if [arg.type for arg in term.args] == [t, t.element] and mask == list(range(1, t.lanes + 1)):
        yield define(f"v{f}slide1down.v{x} $d, $a, $b{under(t)}", term)
    if [arg.type for arg in term.args] == [t.element, t] and mask == list(range(t.lanes)):
        yield define(f"v{f}slide1up.v{x} $d, $b, $a{under(t)}", term, early=True)


def shuffles(term: Term) -> Iterator[Instruction]:
    mask, types = list(term.attrs[0]), [part.type for part in (term, *term.args)]
    if term.type.bits == 1 or any(arg.op is CONST for arg in term.args):
        return
    if 1 < len(term.args) <= 8 and all(type_.lanes for type_ in types):
        yield from _gathers_in_turn(term)
    if len(term.args) > 2:
        return
    if not all(type_.lanes for type_ in types):
        yield from _with_a_scalar(term, mask)
        return
    size = max(types, key=lambda each: each.lanes)
    own = [(arg.name, at) for arg in term.args for at in range(arg.type.lanes)]
    lanes = [own[index] if index >= 0 else None for index in mask]
    yield from _single(term, mask)
    for sequence in (*_slides(lanes, size, upwards=True), *_slides(lanes, size, upwards=False), *_gathers(lanes, size)):
        instruction = _instruction(sequence, term, size)
        scratch = [output.type for output in instruction.outputs[1:]]
        if sum(map(group_size, (*types, *scratch))) <= _MOST_REGISTERS:
            yield instruction


def with_open_lanes_filled(term: Term) -> Term:
    """Fills the open lanes so as to make a stride or an interleaving, or else to move as a neighbour does."""
    mask, t, total = list(term.attrs[0]), term.type, sum(arg.type.count for arg in term.args)
    known = [(place, index) for place, index in enumerate(mask) if index >= 0]
    if not known:
        return term
    (place, index), middle = known[0], t.lanes // 2
    run, splat = [index + lane - place for lane in range(t.lanes)], [index] * t.lanes
    woven = [_interleaved(t, *firsts) for firsts in ((0, term.args[0].type.count), (0, 0), (0, middle), (middle, 0))]
    for filled in (run, splat, _every_other(t, 0), _every_other(t, 1), *woven):
        if all(index in (UNDEF_LANE, each) and 0 <= each < total for index, each in zip(mask, filled, strict=True)):
            return node(term.op, t, term.args, (tuple(filled),))
    starts = list(accumulate(arg.type.count for arg in term.args))
    for place in (place for place, index in enumerate(mask) if index == UNDEF_LANE):
        # A slide up writes every lane from where its source starts, so that lane is best left to it.
        starting = [(at, index) for at, index in known if at > place and index + place - at in starts]
        near, index = min(starting or known, key=lambda lane: abs(lane[0] - place))
        mask[place] = min(max(index + place - near, 0), total - 1)
    return node(term.op, t, term.args, (tuple(mask),))


def constants(term: Term) -> Iterator[Instruction]:
    """Yields those whose lanes differ, and that need no pool."""
    t, lanes = term.type, term.attrs
    if len(lanes) == 1 or t.is_float:
        return
    if t.bits == 1:
        if t.lanes <= 64:
            yield define(setting_mask("$d", [at for at, on in enumerate(lanes) if on], t), term)
        return
    first, step = t.signed(lanes[0]), t.signed(lanes[1] - lanes[0] & t.max_unsigned)
    if all(lane == first + step * at & t.max_unsigned for at, lane in enumerate(lanes)):
        lines = [f"vid.v $d{under(t)}"]
        if step != 1:
            lines.append(f"li {INDEX}, {step}; vmul.vx $d, $d, {INDEX}{under(t)}")
        if first != 0:
            lines.append(f"li {INDEX}, {first}; vadd.vx $d, $d, {INDEX}{under(t)}")
        yield define(SEPARATOR.join(lines), term)
    if t.size <= 32:
        bits = sum(lane << at * t.bits for at, lane in enumerate(lanes))
        yield define(f"li {INDEX}, {bits}; vmv.s.x $d, {INDEX}{under(i32.with_lanes(1), ANY_LENGTH, 'width')}", term)
