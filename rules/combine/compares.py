"""Integer comparisons."""

from eqsel.terms import add, and_, eq, lshr, ne, or_, sext, sle, slt, sub, uadd_overflow, ule, ult, xor, zext
from eqsel.terms.op import LaneOp

from ..conditions import is_power_of_two
from ..language import Bits, Bool, Const, Equation, Int, Rule, Varying, Wider, equal, rule

OPPOSITES = {eq: ne, ne: eq, ult: ule, ule: ult, slt: sle, sle: slt}  # with the operands exchanged


def _any_comparison(compare: LaneOp) -> list[Rule]:
    @rule(name=f"not_{compare}")
    def negated(x: Int, y: Int) -> Equation:
        return equal(~compare(x, y), OPPOSITES[compare](y, x))

    @rule(name=f"{compare}_self")
    def reflexive(x: Bits) -> Equation:
        return equal(compare(x, x), int(compare in (eq, ule, sle)))

    return [negated, reflexive]


def _strict_bounds(loose: LaneOp) -> list[Rule]:
    strict = OPPOSITES[loose]

    @rule(name=f"{loose}_constant_is_strict")
    def at_most(x: Int, c: Const) -> Equation:
        return equal(loose(x, c), strict(x, c + 1), when=strict(c, c + 1))

    @rule(name=f"constant_{loose}_is_strict")
    def at_least(x: Int, c: Const) -> Equation:
        return equal(loose(c, x), strict(c - 1, x), when=strict(c - 1, c))

    return [at_most, at_least]


def _equalities(compare: LaneOp) -> list[Rule]:
    def of_difference(op: LaneOp) -> Rule:
        @rule(name=f"{op}_{compare}_zero")
        def difference(x: Int, y: Int) -> Equation:
            return equal(compare(op(x, y), 0), compare(x, y))

        return difference

    def of_offset(op: LaneOp, inverse: LaneOp) -> Rule:
        @rule(name=f"{op}_{compare}_constant")
        def offset(x: Int, c: Const, d: Const) -> Equation:
            return equal(compare(op(x, c), d), compare(x, inverse(d, c)))

        return offset

    def of_flag(extension: LaneOp) -> Rule:
        @rule(name=f"{extension}_flag_{compare}_zero")
        def flag(on: Bool, wide: Wider) -> Equation:
            return equal(compare(extension(on, wide), 0), on if compare is ne else ~on)

        return flag

    @rule(name=f"one_bit_{compare}_itself")
    def one_bit(x: Int, c: Const) -> Equation:
        return equal(compare(x & c, c), OPPOSITES[compare](x & c, 0), when=is_power_of_two(c))

    return [
        of_difference(sub),
        of_difference(xor),
        of_offset(add, sub),
        of_offset(xor, xor),
        of_flag(zext),
        of_flag(sext),
        one_bit,
    ]


COMPARISONS = [each for compare in OPPOSITES for each in _any_comparison(compare)]
STRICT_BOUNDS = [*_strict_bounds(ule), *_strict_bounds(sle)]
EQUALITIES = [*_equalities(eq), *_equalities(ne)]


@rule
def below_one(x: Int) -> Equation:
    return equal(ult(x, 1), eq(x, 0))


@rule
def above_zero(x: Int) -> Equation:
    return equal(ult(0, x), ne(x, 0))


@rule
def above_minus_one(x: Int) -> Equation:
    return equal(slt(-1, x), ~slt(x, 0))


@rule
def sign_of_extended_flag(on: Bool, wide: Wider) -> Equation:
    return equal(slt(sext(on, wide), 0), on)


@rule
def sum_below_an_addend(x: Int, y: Int) -> Equation:
    return equal(ult(x + y, x), uadd_overflow(x, y))


def _complements(less: LaneOp) -> Rule:
    @rule(name=f"{less}_of_complements")
    def complements(x: Int, y: Int) -> Equation:
        return equal(less(~x, ~y), less(y, x))

    return complements


def _both_zero(compare: LaneOp, logic: LaneOp) -> Rule:
    @rule(name=f"two_{compare}_zero_tests_are_one")
    def merged(x: Int, y: Int) -> Equation:
        return equal(logic(compare(x, 0), compare(y, 0)), compare(x | y, 0))

    return merged


COMPLEMENTS = [_complements(less) for less in (ult, slt, ule, sle)]
BOTH_ZERO = [_both_zero(eq, and_), _both_zero(ne, or_)]


@rule
def subset_has_nothing_outside(x: Int, y: Varying) -> Equation:
    return equal(eq(x & y, y), eq(~x & y, 0))


@rule
def top_bit_set_is_negative(x: Int) -> Equation:
    return equal(ne(x & x.type.min_signed, 0), slt(x, 0))


@rule
def top_bit_clear_is_not_negative(x: Int) -> Equation:
    return equal(eq(x & x.type.min_signed, 0), slt(-1, x))


@rule
def nothing_left_after_shifting(x: Int, c: Const) -> Equation:
    return equal(eq(lshr(x, c), 0), ult(x, 1 << c), when=ult(c, x.type.bits))
