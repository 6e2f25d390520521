"""AMDGPU's own optional rules."""

from collections.abc import Callable, Iterator

from eqsel import terms as T
from eqsel.rules.equation import Equation, equal
from eqsel.rules.language import Rule, rule, scalars
from eqsel.rules.lower.packed32 import arithmetic, counts, division, dot_products, permutes
from eqsel.rules.lower.packed32 import vectors as packed
from eqsel.rules.parameters import AnyFloat, Float, Int
from eqsel.rules.ruleset import RuleSet
from eqsel.terms import Term, i32, i64, select
from eqsel.terms.op import LaneOp

from .floats import FLOATS, ROUNDINGS, ieee_max, ieee_min, quieted
from .lowerings import IN_WORDS


def _already_quiet(op: LaneOp) -> Rule:
    @rule(name=f"{op}_is_quiet", types=FLOATS)
    def quiet(x: Float, y: Float, z: Float) -> Equation:
        result = op(*(x, y, z)[: op.signature.arity])
        return equal(quieted(result), result)

    return quiet


@rule(types=[i32])
def word_to_float_is_quiet(x: Int, to: AnyFloat) -> Equation:
    return equal(quieted(T.sitofp(x, to)), T.sitofp(x, to))


@rule(types=[i64], on=scalars)
def usub_sat_by_its_borrow(x: Int, y: Int) -> Equation:
    return equal(T.usub_sat(x, y), select(T.ult(x, y), 0, x - y))


def _either_compares(less: LaneOp) -> Iterator[Rule]:
    """The hardware's extremes skip a NaN, which fails a comparison just the same."""

    def merged(name: str, test: Callable[[Term, Term], Term], extreme: LaneOp) -> Iterator[Rule]:
        @rule(name=f"either_{name}_{less}", types=FLOATS, on=scalars)
        def either(x: Float, y: Float, bound: Float) -> Equation:
            return equal(test(x, bound) | test(y, bound), test(extreme(quieted(x), quieted(y)), bound))

        @rule(name=f"neither_{name}_{less}", types=FLOATS, on=scalars)
        def neither(x: Float, y: Float, bound: Float) -> Equation:
            return equal(~test(x, bound) & ~test(y, bound), ~test(extreme(quieted(x), quieted(y)), bound))

        yield from (either, neither)

    yield from (*merged("below", less, ieee_min), *merged("above", lambda x, bound: less(bound, x), ieee_max))


_QUIET = (T.fadd, T.fsub, T.fmul, T.fdiv, T.fma, T.sqrt, *ROUNDINGS.values(), ieee_min, ieee_max, quieted)

RULES = RuleSet.of(
    *(IN_WORDS, packed.RULES, arithmetic.RULES, division.divide_small_by_float, word_to_float_is_quiet),
    *(list(map(_already_quiet, _QUIET)), counts.RULES, counts.zeros_after_the_sign_are_its_copies),
    *(usub_sat_by_its_borrow, *_either_compares(T.flt), *_either_compares(T.fle)),
)
RDNA_RULES = RuleSet.of(permutes, dot_products)
