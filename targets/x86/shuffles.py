"""Turns a shuffle into steps that the search found, and a step into instructions.

A step is a term of its own, so shuffles share steps and control vectors as they do any other value. Bytes that a step
takes from past an operand's end are open: its meaning has zeros there, and its form says that they are junk.
"""

import re
from collections.abc import Iterator, Sequence
from typing import cast

from eqsel import terms as T
from eqsel.rules.analysis.lanes import assemble, lanes_of, moves_lanes
from eqsel.rules.samples import Draws
from eqsel.terms import Term, Type, bitcast, from_bits, i8, var
from eqsel.terms.meaning import scalarise
from eqsel.terms.op import Lanes, StructuralOp
from eqsel.terms.term import CONST, UNDEF, constant_lanes, node, substitute
from eqsel.terms.vector import SHUFFLE

from ..byte_maps import ANY, STRIDE, ZERO, ByteMap, in_bytes, in_units, trimmed
from ..instruction import Instruction
from ..operands import Data
from .decoding import describe
from .encodings import COMMENT, memory_form
from .features import Cpu
from .opmasks import mask_shuffles
from .registers import GPR, LOOSE, MEM, SUFFIXES, VEC, VIEWS, is_general, plain, pointer, register_bits
from .search import Search, every_kind_of_step
from .steps import BLOCK, Encoding, Plan, Step, origin

FULL_EFFORT = 2  # The search splits a shuffle this many levels deep.


def shuffle_step(*arguments: Term | Type, picks: ByteMap, unit: int = 1) -> Term:
    """Builds a step's meaning from its operands and then its type, as a plain shuffle of bytes."""
    *operands, type_ = arguments
    as_bytes = [bitcast(arg, i8.with_lanes(arg.type.size // 8)) for arg in operands if isinstance(arg, Term)]
    zero = from_bits(0, i8), 0
    lanes = [(as_bytes[pick // STRIDE], pick % STRIDE) if pick >= 0 else zero for pick in picks]
    return bitcast(assemble(lanes, i8.with_lanes(len(lanes))), cast(Type, type_))


def _picked(term: Term, args: Sequence[Lanes], _: int) -> Lanes:
    names = [var(str(place), arg.type) for place, arg in enumerate(term.args)]
    result, *parts = scalarise([shuffle_step(*names, term.type, picks=term.attrs[0]), *names])
    return substitute(
        result,
        {name: lane for part, arg in zip(parts, args, strict=True) for name, lane in zip(part, arg, strict=True)},
    )


STEP = StructuralOp("shuffle_step", _picked, attributes=("picks", "unit", "encodings"), takes_type=True)


def _within(picks: ByteMap, operands: Sequence[Term]) -> ByteMap:
    """With what is junk in the operands marked open."""

    def is_junk(operand: Term, place: int) -> bool:
        return place >= operand.type.size // 8 or (operand.op is STEP and operand.attrs[0][place] == ANY)

    return tuple([ANY if pick >= 0 and is_junk(operands[pick // STRIDE], pick % STRIDE) else pick for pick in picks])


def _as_copies(step: Step, sources: Sequence[Term]) -> Term | None:
    """Writes a step that fills its register with copies of a vector as a shuffle, which a load can do for nothing."""
    place, *others = dict.fromkeys(step.operands)
    if others or not isinstance(place, int) or (size := sources[place].type.size // 8) not in (BLOCK, 2 * BLOCK):
        return None
    if len(step.picks) <= size or any(pick < 0 or pick % STRIDE != at % size for at, pick in enumerate(step.picks)):
        return None
    source = sources[place]
    copies = T.shuffle(source, mask=[*range(source.type.lanes)] * (len(step.picks) // size))
    return bitcast(copies, i8.with_lanes(len(step.picks)))


def _built(plan: Step, sources: Sequence[Term], type_: Type) -> Term:
    terms: dict[Plan, Term] = dict(enumerate(sources))
    for part in plan.parts:
        if isinstance(part, Term):
            terms[part] = part
            continue
        operands = tuple([terms[operand] for operand in part.operands])
        picks = _within(part.picks[: type_.size // 8] if part is plan else part.picks, operands)
        made = type_ if part is plan else i8.with_lanes(len(picks))
        terms[part] = node(STEP, made, operands, (picks, part.unit, part.encodings))
        if part is not plan and (copies := _as_copies(part, sources)) is not None:
            terms[part] = copies
        if part is not plan and all(operand.op is CONST for operand in operands):
            contents = [Data.of(operand, STRIDE).content for operand in operands]
            terms[part] = from_bits(
                [contents[pick // STRIDE][pick % STRIDE] if pick >= 0 else 0 for pick in picks], made
            )
    return terms[plan]


def _problem(term: Term) -> tuple[list[Term], ByteMap]:
    """Returns a lane move's sources and its map. Constants make one more source."""
    lanes, size = lanes_of(term), term.type.bits // 8
    constants = from_bits([source.value or 0 for source, _ in lanes], term.type)
    lanes = [(constants, place) if source.value else (source, at) for place, (source, at) in enumerate(lanes)]
    sources = list(dict.fromkeys(source for source, _ in lanes if source.op is not UNDEF and source.value != 0))
    count = STRIDE // size
    mask = [
        sources.index(each) * count + at if each in sources else ANY if each.op is UNDEF else ZERO for each, at in lanes
    ]
    return sources, trimmed(in_bytes(mask, size, count))


def _plans(search: Search, sources: Sequence[Term], wanted: ByteMap, effort: int = FULL_EFFORT) -> list[Plan]:
    return search.plans(
        wanted, tuple((at, each.type.bits // 8) for at, each in enumerate(sources) if is_general(each.type)), effort
    )


def _is_searchable(cpu: Cpu, term: Term) -> bool:
    types = [part.type for part in (term, *term.args)]
    return moves_lanes(term) and term.type.lanes > 0 and term.type.bits > 1 and all(map(cpu.holds, types))


def _with_tables_swapped(step: Step) -> Step:
    """A permutation of two tables overwrites the first, and the other may be the one that can be spared."""
    first, second, control = step.operands
    assert isinstance(control, Term)
    count = control.type.lanes // step.unit
    indices = [byte if place % step.unit else byte ^ count for place, byte in enumerate(constant_lanes(control))]
    picks = tuple(pick ^ STRIDE if pick >= 0 else pick for pick in step.picks)
    return Step(step.encodings, picks, step.unit, (second, first, from_bits(indices, control.type)))


def in_steps(search: Search, effort: int, term: Term) -> Iterator[Term]:
    if _is_searchable(search.cpu, term):
        sources, wanted = _problem(term)
        for plan in _plans(search, sources, wanted, effort):
            if not isinstance(plan, Step):
                yield assemble(lanes_of(term), term.type)
            elif plan.encodings[0].syntax.startswith("vpermt2"):
                # Where the first choice needs a copy, the next one tried should be the other table, not the indices.
                yield _built(Step(plan.encodings[:1], plan.picks, plan.unit, plan.operands), sources, term.type)
                yield _built(_with_tables_swapped(plan), sources, term.type)
            elif not _is_direct(term, sources, plan):
                yield _built(plan, sources, term.type)


def _is_direct(term: Term, sources: Sequence[Term], plan: Step) -> bool:
    """Tells whether the plan is one instruction on the shuffle's own operands, which needs no term of its own."""
    has_same_operands = len(plan.parts) == 1 and tuple(sources) == term.args and len(set(plan.operands)) == len(sources)
    return term.op is SHUFFLE and has_same_operands


def _commented(syntax: str, picks: ByteMap, unit: int, names: Sequence[str]) -> str:
    units = next(found for size in (unit, 1) if (found := in_units(picks, size)) is not None)
    size = -(-len(picks) // len(units))
    written = [re.search(rf"(\w+ ptr )?\${name}\b(:\w+)?", syntax) for name in ("d", *names)]
    destination, *sources = (each and ("mem" if each[1] else each[0]) for each in written)
    mask = [each if each < 0 else each // size for each in units]
    return (
        syntax
        + COMMENT
        + describe(str(destination), [str(source or destination) for source in sources], mask, STRIDE // size)
    )


def _instructions(
    cpu: Cpu, term: Term, operands: Sequence[Term], picks: ByteMap, unit: int, encodings: Sequence[Encoding]
) -> Iterator[Instruction]:
    names = {slot: operand.name for slot, operand in zip("abc", operands, strict=False)}
    forms = {each.name: GPR if is_general(each.type) else LOOSE if term.op is STEP else VEC for each in operands}
    forms["d"] = LOOSE if ANY in picks else VEC
    for template, tied, folds in encodings:
        syntax = re.sub(r"\$([abc])\b", lambda slot: "$" + names[slot[1]], template)
        choices = [(syntax, forms)]
        if folds and operands.count(last := operands["abc".index(folds)]) == 1:
            view = str(max(last.type.bits, 32)) if is_general(last.type) else VIEWS[register_bits(last.type)]
            if (written := f"${last.name}:{view}") in syntax and (last.type.lanes or is_general(last.type)):
                size = pointer(register_bits(last.type) if last.type.lanes else last.type.bits)
                choices.append(
                    (syntax.replace(written, f"{size} ${last.name}"), {**forms, last.name: memory_form(cpu, last)})
                )
        for text, taken in choices:
            yield plain(
                _commented(text, picks, unit, list(names.values())), term, tied=names.get(tied, ""), forms=taken
            )


def steps(cpu: Cpu, term: Term) -> Iterator[Instruction]:
    """An operand may have turned out to be a constant, which the step takes in a register all the same."""
    operands = [var(name, arg.type) for name, arg in zip("abc", term.args, strict=False)]
    return _instructions(cpu, term.with_args(operands), operands, *term.attrs)


def _loads(cpu: Cpu, term: Term, source: Term, wanted: ByteMap) -> Iterator[Instruction]:
    """A load can clear the rest of its register, or fill it with copies, for nothing."""
    size, place = source.type.size // 8, f"${source.name}"
    if size in (4, 8) and wanted == (*range(size), *[ZERO] * (len(wanted) - size)):
        yield plain(f"vmov{SUFFIXES[8 * size]} $d:x, {pointer(8 * size)} {place}", term, forms={source.name: MEM})
    if "avx2" in cpu and size < len(wanted) and wanted == tuple(at % size for at in range(len(wanted))):
        blocks = {16: "vbroadcasti128" if len(wanted) <= 32 else "vbroadcasti32x4", 32: "vbroadcasti64x4"}
        if name := blocks.get(size) or (size in (1, 2, 4, 8) and f"vpbroadcast{SUFFIXES[8 * size]}"):
            yield plain(f"{name} $d, {pointer(8 * size)} {place}", term, forms={source.name: MEM})


def shuffles(search: Search, term: Term) -> Iterator[Instruction]:
    """Yields those that need at most one instruction."""
    if term.type.bits == 1:
        if "avx512" in search.cpu:
            yield from mask_shuffles(term)
        return
    sources, wanted = _problem(term)
    if tuple(sources) == term.args[:1] == term.args:
        yield from _loads(search.cpu, term, sources[0], wanted)
    if len(sources) <= 2:
        for plan in _plans(search, sources, wanted, 0):
            if isinstance(plan, int) and tuple(sources) == term.args:
                yield plain("", term)
            elif isinstance(plan, Step) and _is_direct(term, sources, plan):
                operands = [sources[operand] for operand in plan.operands if isinstance(operand, int)]
                picks = plan.picks[: term.type.size // 8]
                yield from _instructions(search.cpu, term, operands, picks, plan.unit, plan.encodings)


def _filled(search: Search, wanted: ByteMap, size: int, sources: Sequence[Term]) -> Sequence[int]:
    """A total map: each open lane takes what a cheapest sequence leaves there, if that is a whole lane of a source."""

    def lane(plan: Plan, start: int) -> ByteMap:
        found = in_units(tuple(origin(plan, start + at) for at in range(size)), size)
        first = found[0] if found else ANY
        is_real = first >= 0 and first % STRIDE < sources[first // STRIDE].type.size // 8
        return tuple(range(first, first + size)) if is_real else (ZERO,) * size

    plans = _plans(search, sources, trimmed(wanted))
    starts = range(0, len(wanted), size)
    fills = [
        tuple(
            byte
            for start in starts
            for byte in (lane(plan, start) if wanted[start] == ANY else wanted[start : start + size])
        )
        for plan in plans
    ]
    # A fill with zeros wins a tie, as it is often a shift, which leaves the port for shuffles free.
    return min(fills, key=lambda each: (min(map(search.alone, _plans(search, sources, each))), -each.count(ZERO)))


def settled(search: Search, term: Term) -> Term:
    """Gives a shuffle's undefined lanes the values that cost least, a register at a time."""
    if term.type.bits not in (8, 16, 32, 64) or term.op is not SHUFFLE:
        return term
    element, size = term.type.element, term.type.bits // 8
    most, zero, lanes = search.cpu.vector_bits // element.bits, (from_bits(0, element), 0), lanes_of(term)
    for start in range(0, len(lanes), most):
        chunk = lanes[start : start + most]
        registers = list(dict.fromkeys((each, at // most) for each, at in chunk if each.op not in (UNDEF, CONST)))
        sources = [var("r", each.type.with_lanes(min(each.type.lanes - part * most, most))) for each, part in registers]
        count = STRIDE // size
        mask = [
            registers.index((each, at // most)) * count + at % most
            if (each, at // most) in registers
            else ANY
            if each.op is UNDEF
            else ZERO
            for each, at in chunk
        ]
        if ANY not in mask:
            continue
        firsts = _filled(search, in_bytes(mask, size, count), size, sources)[::size]
        for place, first in enumerate(firsts):
            if mask[place] == ANY:
                source, part = registers[first // STRIDE] if first >= 0 else zero
                lanes[start + place] = (source, part * most + first % STRIDE // size) if first >= 0 else zero
    return assemble(lanes, term.type)


def random_shuffles(draw: Draws) -> Term:
    element = draw.one_of((T.i32, i8, T.i16, T.f64))
    sizes = draw.one_of(((128,), (128, 64), (128, 256, 512)))
    sources = [
        var(name, element.with_lanes(draw.one_of(sizes) // element.bits)) for name in draw.one_of(("ab", "a", "abc"))
    ]
    sources += [var("x", element)] * draw.one_of((0, 0, 1))
    return T.shuffle(*sources, mask=draw.mask(draw.one_of(sizes) // element.bits, sources))


def samples(cpu: Cpu) -> Iterator[Instruction]:
    """Yields one of each kind of step, for the cost table."""
    for size, whole in ((16, 32), (16, 64), (32, 64)):
        if 8 * whole <= cpu.vector_bits:
            block, copies = var("a", i8.with_lanes(size)), tuple(at % size for at in range(whole))
            yield from _loads(cpu, T.shuffle(block, mask=copies), block, copies)
    for step in every_kind_of_step(cpu):
        kinds = [re.search(rf"\${name}:(\w+)", step.encodings[0].syntax) for name in "abc"[: len(step.operands)]]
        sizes = {view: bits // 8 for bits, view in VIEWS.items()}
        views = [kind[1] if kind else "x" for kind in kinds]
        types = [i8.with_lanes(sizes[view]) if view in sizes else i8.with_bits(8 * step.unit) for view in views]
        operands = tuple(var(name, type_) for name, type_ in zip("abc", types, strict=False))
        yield from steps(
            cpu, node(STEP, i8.with_lanes(len(step.picks)), operands, (step.picks, step.unit, step.encodings))
        )
