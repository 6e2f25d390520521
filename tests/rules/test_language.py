"""Rules about whole vectors and memory match in an e-graph, and families get their names."""

import pytest

from eqsel import *
from eqsel.catalogue import every_rule
from eqsel.rules import *
from eqsel.rules.egraph.engine import borrow_engine
from eqsel.rules.egraph.graph import EGraph
from eqsel.rules.egraph.saturation import Budget, Saturation
from eqsel.rules.language import Computed
from eqsel.rules.matching import PlainView
from eqsel.rules.proof.decide import decide
from eqsel.rules.proof.equivalence import up_to_renaming
from eqsel.rules.proof.normal_form import ASSOCIATIVE
from eqsel.terms.floating import bits_of
from eqsel.terms.term import node
from eqsel.terms.types import Kind

WORDS, LONG = vec(6, i16), vec(4, i32, scalable=True)
a, b, p = var("a", WORDS), var("b", WORDS), var("p", i64)
MASK = [5, 0, 0, 2, 1]


@rule(for_each=[add, umin], name="{op}_is_done_first")
def shuffle_is_done_last(op, v: IntVector, w: IntVector, mask: Mask):
    return equal(op(shuffle(v, mask=mask), shuffle(w, mask=mask)), shuffle(op(v, w), mask=mask))


@rule
def masks_compose(v: Vector, inner: Mask, outer: Mask):
    return equal(shuffle(shuffle(v, mask=inner), mask=outer), shuffle(v, mask=shuffle(inner, mask=outer)))


@rule
def reversed_twice(v: Vector):
    return equal(reverse(reverse(v)), v)


@rule
def sum_of_copies(x: Int, vector: VectorType):
    return None if vector.scalable else equal(reduce(splat(x, vector), by=add), x * vector.lanes)


@rule(types=[i32], lanes=(1, 2))
def load_after_store(value: Vector, state: Memory, address: Address, align: Alignment):
    return equal(load(store(state, address, value, align=align), address, value.type, align=align), value)


def are_joined(rules, left, right):
    with borrow_engine() as engine:
        graph = EGraph(engine)
        graph.add(left), graph.add(right)
        Saturation(graph).run([RuleSet.of(rules)], Budget(3, 100, 1))
        return graph.find(left) is graph.find(right)


long = var("v", LONG)
CASES = [
    (shuffle_is_done_last, shuffle(a, mask=MASK) + shuffle(b, mask=MASK), shuffle(a + b, mask=MASK)),
    (masks_compose, shuffle(shuffle(a, mask=MASK), mask=[4, 0]), shuffle(a, mask=[1, 5])),
    (reversed_twice, reverse(reverse(a)), a),
    (reversed_twice, reverse(reverse(long)), long),
    (sum_of_copies, reduce(splat(var("x", i16), WORDS), by=add), var("x", i16) * 6),
    (load_after_store, load(store(memory, p, long, align=64), p, LONG, align=64), long),
]


@pytest.mark.parametrize(("rules", "left", "right"), CASES)
def test_structural_rule_fires_at_any_length(rules, left, right):
    assert are_joined(rules, left, right)
    assert right in [result for member in RuleSet.of(rules) for result in member.rewrite(left, PlainView())]


@pytest.mark.parametrize("other", [[5, 0, 0, 2, 2], [5, 0, 0, 2, ZERO_LANE]])
def test_a_mask_is_one_list_of_indices(other):
    left = shuffle(a, mask=other) + shuffle(b, mask=MASK if ZERO_LANE not in other else other)
    assert not are_joined(shuffle_is_done_last, left, shuffle(a + b, mask=other))


def test_verdict_names_the_lengths_that_it_covers():
    reason = prove(reversed_twice).reason
    assert reason.endswith("for 1, 2, 3, 4 and 8 lanes, for 1, 2 and 3 lanes times a vscale of 1, 2 and 3")


def test_family_is_a_set_of_named_rules():
    assert [member.name for member in shuffle_is_done_last] == ["add_is_done_first", "umin_is_done_first"]


def test_own_shuffle_rule_reaches_the_code():
    v, w, mask = var("v", vec(4, i32)), var("w", vec(4, i32)), [2, 0, 3, 1]
    term = umin(shuffle(v, mask=mask), shuffle(w, mask=mask))
    before, after = (optimize(term, "x86-64-v3", rules=rules) for rules in (RuleSet.of(), shuffle_is_done_last))
    assert (len(before.instructions), len(after.instructions)) == (3, 2)


def test_shuffle_by_a_variable_mask_compiles():
    v, mask = var("v", vec(4, i32)), var("mask", vec(4, i32))
    assert optimize(shuffle(v, v + 1, mask=mask), "aarch64").evaluate(v=[1, 2, 3, 4], mask=[7, 0, 9, 4]) == (5, 1, 0, 2)


def test_badly_typed_rule_is_refused_with_the_reason():
    @rule
    def mixes_lengths(v: IntVector, x: Int):
        return equal(v + x, v)

    with pytest.raises(RuleError, match="at no type: add takes operands of one type"):
        prove(mixes_lengths)


def test_computed_rule_takes_the_function_that_builds_its_terms():
    assert computed(shuffle, samples=lambda _: a)(lambda *_: ()).ops == (shuffle(a, mask=MASK).op,)
    with pytest.raises(RuleError, match="no term has 'ugt'"):
        computed(ugt, samples=lambda _: a)


def test_no_two_rules_have_the_same_sides():
    """Only rules that each need another operand to be constant may share their sides, as neither covers the other."""
    owners = {}
    for member in every_rule():
        if isinstance(member, Rule):
            for equation in member.equations if member.example.is_lanewise else [member.example]:
                sides = up_to_renaming(node(eq, i1, (equation.left, equation.right)))
                constants = {place for place, term in enumerate(equation.inputs) if term in equation.constants}
                owners.setdefault(sides, {})[member.name] = constants
    assert not {(a, b) for rules in owners.values() for a in rules for b in rules if a != b and rules[a] <= rules[b]}


def test_each_computed_rule_states_its_equation():
    for member in every_rule():
        if isinstance(member, Computed):
            function = getattr(member.function, "func", member.function)
            assert "=" in (function.__doc__ or "").split("\n\n")[0], member.name


@pytest.mark.parametrize("type_", [i32, f32], ids=str)
def test_a_rule_fires_on_integers_and_floats_though_its_operations_differ(type_):
    @rule
    def negated_choice(x: Value, y: Value, on: Bool):
        return equal(-select(on, x, y), select(on, -x, -y))

    x, y, on = var("x", type_), var("y", type_), var("on", i1)
    assert saturate(-select(on, x, y), rules=[negated_choice]).equal(-select(on, x, y), select(on, -x, -y))


@pytest.mark.parametrize("op", ASSOCIATIVE, ids=str)
def test_the_prover_regroups_only_what_may_be_regrouped(op):
    for type_ in (f16, f32) if op.signature.kind is Kind.FLOAT else (i8, i32):
        x, y, z = (var(name, type_) for name in "xyz")
        for a, b in ((op(x, y), op(y, x)), (op(op(x, y), z), op(x, op(y, z)))):
            assert decide(ne(bits_of(a), bits_of(b)), 120).answer == "unsat"
