"""A 64-bit integer as a pair of words, on a machine that has few instructions for the whole."""

from eqsel import terms as t
from eqsel.terms import Term, i32, i64, lshr, sext, uadd_overflow, ult, zext
from eqsel.terms.integers import sign_of
from eqsel.terms.op import COMPARISON, LaneOp, Signature, composite
from eqsel.terms.types import Kind

from ..conditions import fits, within
from ..language import Bool, Const, Equation, Int, Narrower, Rule, RuleSet, equal, rule, scalars
from ..lower import halves
from ..lower.halves import high, joined, low

of_words = rule(types=[i32], on=scalars)
of_pairs = rule(types=[i64], on=scalars)


def _at_64_bits(general: Rule) -> Rule:
    return Rule(general.name.replace("in_halves", "in_words"), general.function, [i64], scalars)


_GENERAL = {each.name: each for each in RuleSet.of(halves) if isinstance(each, Rule)}
_REUSED = ("and", "or", "xor", "add", "select", "bswap", "bitreverse", "ctpop")
_SHIFTS = [f"{reach}_{shift}" for reach in ("short", "long") for shift in ("shl", "lshr", "ashr")]
IN_WORDS = [_at_64_bits(_GENERAL[f"{name}_in_halves"]) for name in (*_REUSED, *_SHIFTS)]
SHIFTS = [each for each in IN_WORDS if each.name.startswith(("short", "long"))]


@composite(COMPARISON)
def borrows(a: Term, b: Term) -> Term:
    """The same as `ult`, but only a subtraction computes it, so the two are sure to be selected together."""
    return ult(a, b)


@composite(Signature(3, Kind.INT, compares=True))
def borrow_out(a: Term, b: Term, c: Term) -> Term:
    """Whether a - b - c borrows, where c is 0 or 1."""
    return ult(a, b) | t.eq(a, b) & t.ne(c, 0)


@rule(types=(i32, i64), on=scalars)
def less_or_tied_is_a_borrow(x: Int, y: Int, borrow: Bool) -> Equation:
    return equal(ult(x, y) | t.eq(x, y) & borrow, borrow_out(x, y, zext(borrow, x.type)))


def _extension(op: LaneOp) -> Rule:
    @rule(name=f"{op}_in_words", types=(t.i1, t.i8, t.i16, i32), on=scalars)
    def extension(x: Int) -> Equation:
        bottom = x if x.type is i32 else op(x, i32)
        return equal(op(x, i64), joined(bottom, 0 if op is zext else bottom if x.type is t.i1 else sign_of(bottom)))

    return extension


def _far_shift(shift: LaneOp) -> Rule:
    @rule(name=f"far_{shift}_in_words", types=[i64], on=scalars)
    def far(x: Int, amount: Int) -> Equation:
        moved = shift(low(x) if shift is t.shl else high(x), low(amount) & 31)
        fill = sign_of(high(x)) if shift is t.ashr else t.const(0, i32)
        words = joined(fill, moved) if shift is t.shl else joined(moved, fill)
        return equal(shift(x, amount), words, when=within(amount, 32, 63))

    return far


def _on_high_words(less: LaneOp) -> list[Rule]:
    @rule(name=f"{less}_whole_words", types=[i64], on=scalars)
    def below(x: Int, y: Int) -> Equation:
        return equal(less(x, y), less(high(x), high(y)), when=t.eq(low(y), 0))

    @rule(name=f"whole_words_{less}", types=[i64], on=scalars)
    def above(x: Int, y: Int) -> Equation:
        return equal(less(x, y), less(high(x), high(y)), when=t.eq(low(x), -1))

    return [below, above]


def _wide_product(extension: LaneOp) -> Rule:
    @rule(name=f"product_of_{extension}_words", types=[i64], on=scalars)
    def of_words(x: Int, y: Int) -> Equation:
        return equal(x * y, extension(low(x), i64) * extension(low(y), i64), when=fits(i32, extension, x, y))

    return of_words


def _funnel(high_word: Term, low_word: Term, amount: Term, funnel: LaneOp) -> Term:
    """Of the four words, the three that the result comes from are chosen first."""
    words, is_near = (low(low_word), high(low_word), low(high_word), high(high_word)), t.eq(low(amount) & 32, 0)
    is_low = is_near if funnel is t.fshr else ~is_near
    a, b, c = (t.select(is_low, *words[at : at + 2]) for at in range(3))
    return joined(funnel(b, a, low(amount)), funnel(c, b, low(amount)))


@of_pairs
def fshl_in_words(x: Int, y: Int, amount: Int) -> Equation:
    return equal(t.fshl(x, y, amount), _funnel(x, y, amount, t.fshl))


@of_pairs
def fshr_in_words(x: Int, y: Int, amount: Int) -> Equation:
    return equal(t.fshr(x, y, amount), _funnel(x, y, amount, t.fshr))


@of_pairs
def rotl_in_words(x: Int, amount: Int) -> Equation:
    return equal(t.rotl(x, amount), _funnel(x, x, amount, t.fshl))


@of_pairs
def right_rotation_in_words(x: Int, amount: Int) -> Equation:
    return equal(t.rotl(x, -amount), _funnel(x, x, amount, t.fshr))


FUNNELS = [fshl_in_words, fshr_in_words, rotl_in_words, right_rotation_in_words]
ON_HIGH_WORDS = [each for less in (ult, t.slt) for each in _on_high_words(less)]
WIDE_PRODUCTS = [_wide_product(zext), _wide_product(sext)]
FAMILIES = [
    *map(_extension, (zext, sext)),
    *map(_far_shift, (t.shl, lshr, t.ashr)),
    *ON_HIGH_WORDS,
]


def wide_product(a: Term, b: Term) -> Term:
    return zext(a, i64) * zext(b, i64)


@of_pairs
def sub_in_words(x: Int, y: Int) -> Equation:
    return equal(x - y, joined(low(x) - low(y), high(x) - high(y) - zext(borrows(low(x), low(y)), i32)))


@of_pairs
def mul_in_words(x: Int, y: Int) -> Equation:
    bottom = wide_product(low(x), low(y))
    return equal(x * y, joined(low(bottom), high(bottom) + low(x) * high(y) + high(x) * low(y)))


@of_pairs
def multiply_add_in_words(x: Int, y: Int, z: Int) -> Equation:
    bottom = wide_product(low(x), low(y)) + z
    return equal(x * y + z, joined(low(bottom), high(bottom) + low(x) * high(y) + high(x) * low(y)))


@of_pairs
def umulh_in_words(x: Int, y: Int) -> Equation:
    """The two carries are added first, which leaves them in a pair of registers."""
    first = wide_product(high(x), low(y)) + lshr(wide_product(low(x), low(y)), 32)
    second = wide_product(low(x), high(y)) + zext(low(first), i64)
    carried = joined(high(first) + high(second), zext(uadd_overflow(high(first), high(second)), i32))
    return equal(t.umulh(x, y), wide_product(high(x), high(y)) + carried)


@of_pairs
def carry_in_words(x: Int, y: Int) -> Equation:
    return equal(uadd_overflow(x, y), t.carry_out(high(x), high(y), zext(uadd_overflow(low(x), low(y)), i32)))


@of_pairs
def borrow_in_words(x: Int, y: Int) -> Equation:
    return equal(ult(x, y), borrow_out(high(x), high(y), zext(borrows(low(x), low(y)), i32)))


@of_pairs
def add_with_carry_in_words(x: Int, y: Int, carry: Bool) -> Equation:
    bit = zext(carry, i32)
    top = high(x) + high(y) + zext(t.carry_out(low(x), low(y), bit), i32)
    return equal(x + y + zext(carry, i64), joined(low(x) + low(y) + bit, top))


@of_pairs
def subtract_with_borrow_in_words(x: Int, y: Int, borrow: Bool) -> Equation:
    top = high(x) - high(y) - zext(borrow_out(low(x), low(y), zext(borrow, i32)), i32)
    return equal(x - y - zext(borrow, i64), joined(low(x) - low(y) - zext(borrow, i32), top))


@of_pairs
def narrow_by_the_low_word(x: Int, narrow: Narrower) -> Equation | None:
    return equal(t.trunc(x, narrow), t.trunc(low(x), narrow)) if narrow is not i32 else None


@of_pairs
def shifted_sign_in_words(x: Int, c: Const) -> Equation:
    return equal(x << c >> c, sext(low(x) << low(c) - 32 >> low(c) - 32, i64), when=within(c, 32, 63))


@of_words
def nothing_to_carry(x: Int, y: Int) -> Equation:
    return equal(uadd_overflow(x, y), 0, when=t.ule(x, ~y))


@of_words
def nothing_to_borrow(x: Int) -> Equation:
    return equal(borrows(x, 0), 0)
