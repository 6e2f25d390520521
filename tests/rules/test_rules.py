import pytest

from eqsel import i8, i32, lshr, ne, select, sext, smax, smin, trunc, truncate_ssat_s, udiv, ule, zext
from eqsel.catalogue import every_rule
from eqsel.rules import Bool, Const, Int, Narrower, RuleError, computed, equal, prove, rule, samples
from eqsel.rules.testing import check


@pytest.mark.parametrize("each", list(every_rule()), ids=lambda each: each.name)
def test_rule_holds_on_random_inputs(each):
    check(each, examples=60)


@rule
def bound_is_one_off(x: Int, narrow: Narrower):
    return equal(smin(smax(x, narrow.min_signed), narrow.max_signed - 1), sext(truncate_ssat_s(x, narrow), x.type))


@rule
def forgets_the_sign(x: Int, narrow: Narrower):
    return equal(sext(trunc(x, narrow), x.type), x, when=ule(x, narrow.max_unsigned))


@rule
def wrong_only_when_wide(x: Int):
    return equal(lshr(x, 100 if x.type.bits > 64 else 127), 0)


@rule
def divides_where_the_source_does_not(x: Int, y: Int, on: Bool):
    return equal(udiv(x, select(on, y, 1)), select(on, udiv(x, y), x))


@computed(udiv, samples=samples.by_constant(udiv))
def rounds_the_divisor_down(term, view):
    if divisor := term.args[1].value:
        yield lshr(term.args[0], divisor.bit_length() - 1)


WRONG = [
    bound_is_one_off,
    forgets_the_sign,
    wrong_only_when_wide,
    divides_where_the_source_does_not,
    rounds_the_divisor_down,
]


@pytest.mark.parametrize("wrong", WRONG, ids=lambda each: each.name)
def test_proof_refutes_a_wrong_rule(wrong):
    assert prove(wrong).status == "refuted"


@pytest.mark.parametrize("wrong", WRONG, ids=lambda each: each.name)
def test_random_inputs_reject_a_wrong_rule(wrong):
    with pytest.raises(RuleError, match=wrong.name):
        check(wrong, examples=500)


def test_counterexample_names_the_types_the_inputs_and_both_values():
    verdict = prove(bound_is_one_off)
    assert "x: i16" in verdict.reason
    assert "the left side is 126 and the right is 127" in verdict.reason
    assert verdict.counterexample["x"] == 127


def test_running_out_of_time_is_not_a_proof():
    @rule(types=[i32])
    def right(x: Int, y: Int):
        return equal((x | y) + (x & y), x + y)

    assert prove(right).status == "proved"
    assert prove(right, seconds=0).status == "unknown"


def test_rule_that_never_applies_fails_its_test():
    @rule
    def vacuous(x: Int, c: Const):
        return equal(x + c, x, when=ne(c, c))

    with pytest.raises(RuleError, match="none of"):
        check(vacuous)
    assert "can never hold" in prove(vacuous).reason


def test_badly_formed_rules_are_refused():
    @rule
    def invents_a_variable(x: Int, y: Int):
        return equal(x + 0, y)

    @rule
    def unannotated(x):
        return equal(x + 0, x)

    @rule(types=[i8])
    def has_no_types(x: Int, narrow: Narrower):
        return equal(zext(trunc(x, narrow), x.type), x)

    for each, reason in ((invents_a_variable, "y is not"), (unannotated, "annotate x"), (has_no_types, "at no type")):
        with pytest.raises(RuleError, match=reason):
            prove(each)
