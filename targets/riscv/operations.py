"""The operations that only RISC-V has an instruction for."""

from collections.abc import Iterator, Sequence
from functools import reduce

from eqsel import terms as T
from eqsel.rules.language import computed
from eqsel.rules.matching import View
from eqsel.rules.ruleset import RuleSet
from eqsel.rules.samples import Draws
from eqsel.terms import Term, bitcast, eq, i1, i8, i16, i32, i64, lshr, ne, select, var
from eqsel.terms.integers import resize
from eqsel.terms.op import UNARY, Lanes, StructuralOp, composite
from eqsel.terms.term import CONST, node
from eqsel.terms.types import MAX_VSCALE
from eqsel.terms.vector import BITCAST, REDUCE, SPLAT, STEP_VECTOR


def _in_each_byte(byte: int, x: Term) -> int:
    return x.type.max_unsigned // 0xFF * byte


@composite(UNARY)
def fill_bytes(x: Term) -> Term:
    """Each byte that is not zero becomes all ones."""
    tops = ((x & _in_each_byte(0x7F, x)) + _in_each_byte(0x7F, x) | x) & _in_each_byte(0x80, x)
    return tops | tops - lshr(tops, 7)


def _first_of(_: Term, args: Sequence[Lanes], __: int) -> Lanes:
    places = reversed(list(enumerate(args[0])))
    return [reduce(lambda later, each: select(each[1], each[0], later), places, T.const(-1, i64))]


FIRST_LANE = StructuralOp("first_lane", _first_of)


def first_lane(mask: Term) -> Term:
    """The place of the first that is on, or -1."""
    return node(FIRST_LANE, i64, (mask,))


def _searches(draw: Draws) -> Term:
    mask = var("on", i1.with_lanes(4, draw.one_of((True, False))))
    steps = T.step_vector(mask.type.with_bits(32))
    least = T.reduce(select(mask, steps, T.splat(var("n", i32), steps.type)), by=T.umin)
    counted = T.cttz(bitcast(var("each", i1.with_lanes(16)), i16))
    return draw.one_of((least, counted, select(T.reduce(mask, by=T.or_), least, 9)))


def _searched(term: Term) -> tuple[Term, Term] | None:
    """The mask, and the result if no lane is on."""
    if term.op is T.cttz and term.args[0].op is BITCAST and not term.type.lanes:
        return term.args[0].args[0], T.const(term.type.bits, term.type)
    if term.op is not REDUCE or term.attrs != (T.umin,) or len(term.args) > 1 or term.args[0].op is not select:
        return None
    on, steps, otherwise = term.args[0].args
    counts = steps.op is STEP_VECTOR or (steps.op is CONST and steps.attrs == tuple(range(steps.type.lanes)))
    if not counts or steps.type.count_at(MAX_VSCALE) > steps.type.max_unsigned:
        return None
    if otherwise.value is not None:
        return on, T.from_bits(otherwise.value, term.type)
    return (on, otherwise.args[0]) if otherwise.op is SPLAT else None


def _first_searched(term: Term) -> tuple[Term, Term] | None:
    found = _searched(term)
    return found if found and found[0].type.element is i1 and found[0].type.lanes <= 64 else None


@computed(T.cttz, REDUCE, select, once=True, samples=_searches)
def search_is_for_the_first_lane(term: Term, _: View) -> Iterator[Term]:
    if found := _first_searched(term):
        yield T.umin(resize(first_lane(found[0]), term.type, T.sext), found[1])
    for mask in term.args[0].args if term.op is select and term.args[0].op is REDUCE else ():
        if 0 < mask.type.lanes <= 64 and term.args[0] is T.reduce(mask, by=T.or_):
            yield term.with_args((T.sle(0, first_lane(mask)), *term.args[1:]))


def _factors(term: Term, depth: int = 2) -> list[Term]:
    return [each for arg in term.args for each in _factors(arg, depth - 1)] if depth and term.op is T.and_ else [term]


def _marked(term: Term) -> Term | None:
    """The word whose lowest zero byte is the lowest with its top bit set in the term."""
    factors = _factors(term) if term.type is i64 else []
    for x in (each.args[0] for each in factors if each.op in (T.add, T.sub)):
        ones, tops = _in_each_byte(1, x), T.from_bits(_in_each_byte(0x80, x), i64)
        if {*factors} in ({each, ~x, tops} for each in (x - ones, x + -ones)):
            return x
    return None


def _byte_tests(draw: Draws) -> Term:
    x = var("x", i64)
    marks = (x - _in_each_byte(1, x)) & ~x & _in_each_byte(0x80, x)
    filled = bitcast(T.sext(draw.one_of((eq, ne))(bitcast(x, i8.with_lanes(8)), 0), i8), i64)
    return draw.one_of((eq(marks, 0), ne(marks, 0), T.cttz(marks), filled))


@computed(eq, ne, T.cttz, BITCAST, once=True, samples=_byte_tests)
def zero_bytes_are_found_by_filling(term: Term, _: View) -> Iterator[Term]:
    inner = term.args[0]
    if term.op is BITCAST and term.type is i64 and inner.op is T.sext and inner.type.bits == 8:
        test = inner.args[0]
        if test.op in (eq, ne) and test.args[1].value == 0 and test.args[0].type.bits == 8:
            filled = fill_bytes(bitcast(test.args[0], i64))
            yield filled if test.op is ne else ~filled
    elif (x := _marked(inner)) is not None:
        if term.op is T.cttz:
            yield T.umin(T.cttz(~fill_bytes(x)) + 7, 64)
        elif term.op is not BITCAST and term.args[1].value == 0:
            yield (
                T.ule(x.type.max_unsigned, fill_bytes(x))
                if term.op is eq
                else T.ult(fill_bytes(x), x.type.max_unsigned)
            )


IDIOMS = RuleSet.of(search_is_for_the_first_lane, zero_bytes_are_found_by_filling)
