"""Synthesis: what it finds, what it must leave alone, and the evaluator that it searches with."""

from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eqsel import Function, optimize, read_llvm, simplify
from eqsel.rules import RuleSet
from eqsel.rules.proof.equivalence import prove_equivalent
from eqsel.rules.synthesis import shortening
from eqsel.rules.synthesis.functions import shortened_function
from eqsel.terms import from_text, i1, i8, i32, i64
from eqsel.terms import primitives as p
from eqsel.terms.arrays import array, array_function
from eqsel.terms.edges import edges
from eqsel.terms.numbers import lane_function
from eqsel.terms.op import LaneOp
from eqsel.terms.operations import OPERATIONS
from eqsel.terms.term import walk
from eqsel.terms.types import Kind, f16, f32, f64

NAMES = "x: i32; y: i32; z: i32; a: f32; b: f32; v: vec(4, i16); w: vec(2, i8); "


def operations(term):
    return sum(bool(part.args) for part in walk([term]))


def term_of(text):
    (term,) = from_text(NAMES + text)
    return term


def llvm(body, parameters="i8 %x, i8 %y", result="i8"):
    return read_llvm(f"define {result} @f({parameters}) {{\n{body.replace(';', chr(10))}\n}}")["f"]


@pytest.mark.parametrize(
    ("text", "most"),
    [
        ("umin(umin(x, z), umax(x, y))", 1),
        ("ule(8, uadd_sat(x, 4))", 1),
        ("eq(x, 0) & ule(x, y)", 1),
        ("eq(x & 7, 7) & eq(x & 48, 48)", 2),
        ("(x | y) - (x & y)", 1),
        ("umax(x, 31) & -32", 1),
        ("slt(ucmp(x, y, i8), 0)", 1),
        ("cttz(abs_(x))", 1),
        ("fle(a, b) & flt(a, b)", 1),
        ("select(eq(v, 0), 0, v & 12)", 1),
        ("ult(usub_sat(w, const([5, 9], vec(2, i8))), 2)", 1),
    ],
)
def test_a_shorter_term_is_found_and_is_equal(text, most):
    term = term_of(text)
    (found,) = shortened_function(Function.of(term)).results
    assert operations(found) <= most
    assert prove_equivalent([term], [found])


def test_a_term_that_differs_on_one_input_in_billions_is_not_taken():
    term = term_of("select(eq(x * 12345, 987654321), y, z) + x - x")
    found = shortened_function(Function.of(term))
    assert found is None or prove_equivalent([term], found.results)


@pytest.mark.parametrize(("flag", "is_dropped"), [("nuw", True), ("", False), ("nsw", False)])
def test_a_flag_frees_only_the_inputs_that_it_makes_poison(flag, is_dropped):
    function = llvm(f"%s = shl {flag} i8 %x, %y; %r = lshr i8 %s, %y; ret i8 %r")
    found = shortened_function(function) or function
    assert (operations(found.results[0]) == 0) == is_dropped


def test_freeze_ends_what_a_flag_allows():
    body = "%s = add nuw i8 %x, 9; %f = {} ; %c = icmp ult i8 %f, 9; %r = select i1 %c, i8 %f, i8 9; ret i8 %r"
    assert llvm(body.format("or i8 %s, 0")).poison
    assert not llvm(body.format("freeze i8 %s")).poison


def test_poison_in_an_arm_that_is_not_chosen_frees_nothing():
    function = llvm("%s = add nuw i8 %x, 200; %c = icmp ult i8 %x, 56; %r = select i1 %c, i8 %s, i8 7; ret i8 %r")
    program = optimize(function, "aarch64")
    assert [program.evaluate(x=x, y=0) for x in (0, 55, 56, -1)] == [-56, -1, 7, 7]


def test_a_frozen_shift_keeps_one_value_for_all_its_users():
    body = (
        "%s = shl i8 %x, %y; %f = freeze i8 %s; store i8 %f, ptr %p; %a = add i8 %f, %x; %r = sub i8 %a, %x; ret i8 %r"
    )
    assert shortened_function(llvm(body, "i8 %x, i8 %y, ptr %p")) is None


def test_optimize_and_simplify_use_it_and_no_rules_means_none():
    term = term_of("umin(umin(x, z), umax(x, y))")
    assert operations(simplify(term)) == 1
    assert "synthesise" in optimize(term, "riscv64").explain()
    assert len(optimize(term, "riscv64").instructions) < len(optimize(term, "riscv64", rules=RuleSet.of()).instructions)


def test_nothing_is_proved_of_a_guess_that_is_not_wanted(monkeypatch):
    monkeypatch.setattr(shortening, "_verdict", lambda *_: pytest.fail("it sought a proof"))
    guesses = []
    assert shortened_function(Function.of(term_of("umax(x, 63) & -64")), guesses.append) is None
    assert [operations(guess.results[0]) for guess in guesses] == [1]


def test_a_guess_that_fits_every_example_is_refuted_before_it_is_used():
    term = term_of("select(eq(x * 12345, 987654321), y, y + z) + y")
    guesses = []
    found = shortened_function(Function.of(term), lambda guess: not guesses.append(guess))
    assert not prove_equivalent([term], guesses[0].results)
    assert found is None or prove_equivalent([term], found.results)


PLAIN = [op for op in OPERATIONS.values() if isinstance(op, LaneOp) and op.definition is None]


def agree_with_the_evaluator(op, types, result, data):
    lanes = [data.draw(st.sampled_from(edges(t)) | st.integers(0, t.max_unsigned)) for t in types]
    with np.errstate(all="ignore"):
        (found,) = array_function(op, types[-1], result)(*map(array, lanes, types))
    return found == lane_function(op, types[-1], result)(*lanes)


@given(st.sampled_from([op for op in PLAIN if not op.signature.converts]), st.data())
def test_arrays_agree_with_the_evaluator(op, data):
    signature = op.signature
    type_ = data.draw(st.sampled_from([f16, f32, f64] if signature.kind is Kind.FLOAT else [i1, i8, i32, i64]))
    types = [i1] * signature.conditional + [type_] * (signature.arity - signature.conditional)
    assert agree_with_the_evaluator(op, types, i1 if signature.compares else type_, data)


CONVERSIONS = [
    *product((p.sitofp, p.uitofp), (i1, i8, i32, i64), (f16, f32, f64)),
    *((p.fpext, narrow, wide) for narrow, wide in combinations((f16, f32, f64), 2)),
    *((p.fptrunc, wide, narrow) for narrow, wide in combinations((f16, f32, f64), 2)),
    *((op, narrow, wide) for op in (p.zext, p.sext) for narrow, wide in combinations((i1, i8, i64), 2)),
    *((p.trunc, wide, narrow) for narrow, wide in combinations((i1, i8, i64), 2)),
]


@given(st.sampled_from(CONVERSIONS), st.data())
def test_conversions_of_arrays_agree_with_the_evaluator(conversion, data):
    op, source, result = conversion
    assert agree_with_the_evaluator(op, [source], result, data)
