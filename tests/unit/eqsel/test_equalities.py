"""The e-graph as a value, `simplify`, and rules that hold one way."""

from itertools import pairwise

import pytest
from hypothesis import given, settings

from eqsel import *
from eqsel.cli import main
from eqsel.rules import RULES, Float, Int, RuleSet, equal, prove, rule
from eqsel.rules.proof import prove_equivalent
from eqsel.rules.testing import check
from eqsel.terms import strategies
from eqsel.terms.term import walk

x, y, z = (var(name, i32) for name in "xyz")


@rule
def squares_differ(a: Int, b: Int):
    return equal(a * a - b * b, (a + b) * (a - b))


def test_equality_is_asked_of_terms_that_were_not_put_in():
    graph = saturate((x + y) - y)
    assert graph.equal((x + y) - y, x)
    assert graph.equal(((y + x) - y) * z, z * x)
    assert graph.equal(z ^ y ^ y, z)
    assert not graph.equal(x, y)
    assert not graph.equal(x, var("x", i8))


def test_graph_is_a_value():
    term, product = x * x - y * y, (x + y) * (x - y)
    graph = saturate(term, rules=RuleSet.of())
    before = graph.classes
    assert graph.add(rules=squares_differ).equal(term, product)
    assert len(graph.add(z + 1).classes) == len(before) + 3
    assert not graph.equal(term, product)
    assert graph.classes == before


def test_graph_says_why_it_stopped():
    term = ((x + 1) + y + 2) * 12
    stops = [saturate(term, **limits).stop.name for limits in ({}, {"iterations": 1}, {"nodes": 1})]
    assert stops == ["SATURATED", "ITERATIONS", "NODES"]


def test_classes_have_nodes_facts_and_rules():
    (found,) = (found for found in saturate(urem(x, 8)).classes if urem(x, 8) in found.nodes)
    assert found.facts.umax == 7
    assert found.rules[x & 7] == "urem_by_power_of_two"
    assert urem(x, 8) not in found.rules


def test_why_is_a_chain_of_named_rules():
    start = z * ((x + y) - y ^ 0)
    steps = saturate(start).why(start, x * z)
    assert (steps[0].before, steps[-1].after) == (start, x * z)
    assert {step.rule for step in steps} - {member.name for member in RULES} == {"commutativity"}
    assert "xor_identity" in {step.rule for step in steps}
    with pytest.raises(EqselError, match="do not show"):
        saturate(start).why(x, y)


@settings(max_examples=40)
@given(strategies.terms(size=6))
def test_each_step_to_the_smallest_term_follows_from_the_last(term):
    try:
        graph = saturate(term, nodes=200)
    except UnsupportedError:
        return  # It divides by zero on every input.
    smallest = graph.extract(term)
    steps = graph.why(term, smallest)
    assert [term, *(step.after for step in steps)][-1] is smallest
    assert all(first.after is second.before for first, second in pairwise(steps))
    assert all(prove_equivalent([step.before], [step.after], seconds=0.2).status != "refuted" for step in steps[:1])


def test_own_cost_chooses_the_term():
    graph = saturate(x * 9)
    assert graph.extract(x * 9) is x * 9
    assert mul not in {part.op for part in walk([graph.extract(x * 9, cost=lambda node: 5 if node.op is mul else 1)])}
    with pytest.raises(EqselError, match="a cost is a number"):
        graph.extract(x * 9, cost=lambda _: -1)


def test_shared_work_counts_once():
    terms = (x * x - y * y, (x + y) ^ (x - y))
    graph = saturate(terms, rules=squares_differ)

    def cost(node):
        return {mul: 1, add: 3, sub: 3}.get(node.op, 0)

    assert graph.extract(terms[0], cost=cost).op is sub
    assert graph.extract(terms, cost=cost)[0].op is mul


def test_simplify_needs_no_target(tmp_path):
    assert simplify(udiv((x + y) - y, 8)) is lshr(x, 3)
    assert main(["simplify", "-e", "x: i32; y: i32; x ^ y ^ y", "-o", str(tmp_path / "f.ll")]) == 0
    assert (tmp_path / "f.ll").read_text() == "define i32 @f(i32 %x, i32 %y) {\n  ret i32 %x\n}\n"


def test_graph_shows_the_rule_behind_each_node():
    assert "urem_by_power_of_two" in saturate(urem(x, 8))._repr_svg_()


def test_rule_that_may_change_a_nan_is_applied_one_way():
    @rule
    def times_one(a: Float):
        return equal(a * 1.0, a)

    f = var("f", f32)
    check(times_one)
    assert "from left to right only" in prove(times_one).reason
    assert not optimize(f * 1.0, "aarch64", rules=RULES + times_one).instructions
    assert "times_one" in optimize(f * 1.0 + f, "aarch64", rules=RULES + times_one).explain()
    assert simplify(f * 1.0, rules=RULES + times_one) is f
    assert not saturate(f * 1.0, rules=RULES + times_one).equal(f * 1.0, f)


def test_rule_may_not_make_a_nan_open():
    @rule
    def negation_is_a_product(a: Float):
        return equal(fneg(a), a * -1.0)

    assert prove(negation_is_a_product).status == "refuted"


def test_two_rotations_are_proved_to_be_one():
    @rule
    def rotations_add(a: Int, b: Int, c: Int):
        return equal(rotl(rotl(a, b), c), rotl(a, b + c))

    @rule(types=[i64])
    def shifts_add(a: Int, b: Int, c: Int):
        return equal(a << b << c, a << b + c)

    assert prove(rotations_add, seconds=30)
    assert prove(shifts_add, seconds=5).status == "refuted"
