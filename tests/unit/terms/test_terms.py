import math
import pickle
import struct
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eqsel import (
    EvaluationError,
    Function,
    ReadError,
    TermTypeError,
    UnsupportedError,
    bf16,
    const,
    evaluate,
    f16,
    f32,
    f64,
    from_text,
    i8,
    i16,
    i32,
    i64,
    i128,
    integer,
    memory,
    ptr,
    to_text,
    var,
    vec,
)
from eqsel import terms as t
from eqsel.rules.proof import prove_equivalent
from eqsel.terms import strategies
from eqsel.terms.evaluator import evaluate_bits
from eqsel.terms.term import from_bits, variables

x, y = var("x", i32), var("y", i32)


def test_equal_terms_are_equal_and_hash_alike():
    assert x + 1 == t.add(var("x", i32), const(1, i32))
    assert len({x + 1, x + 1, x + 2, 1 + x, var("x", i64) + 1}) == 4
    assert const(-1, i8) == const(255, i8)
    assert const([3, 3], vec(2, i8)) == const(3, vec(2, i8))
    assert const(0.0, f32) != const(-0.0, f32)


def test_terms_are_immutable():
    with pytest.raises(AttributeError):
        x.type = i64


def test_threads_build_the_same_terms():
    built = []
    threads = [threading.Thread(target=lambda: built.append([x * n + y for n in range(2000)])) for _ in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert all(each == built[0] for each in built)


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: x + var("w", i64), ["add", "i32", "i64"]),
        (lambda: t.smin(var("f", f32), 0), ["smin", "f32"]),
        (lambda: t.zext(x, i16), ["zext", "i32", "i16"]),
        (lambda: t.trunc(var("v", vec(4, i32)), vec(8, i8)), ["trunc", "<4 x i32>", "<8 x i8>"]),
        (lambda: t.select(x, x, y), ["select", "i1", "i32"]),
        (lambda: t.bitcast(x, i64), ["bitcast", "i32", "i64"]),
        (
            lambda: t.shuffle(var("v", vec(4, i32)), var("w", vec(4, i8)), mask=[0]),
            ["shuffle", "<4 x i32>", "<4 x i8>"],
        ),
        (lambda: t.store(memory, x, y), ["store", "i64", "i32"]),
        (lambda: var("b", i8) + 256, ["add", "256", "i8"]),
        (lambda: x + 0.5, ["add", "0.5", "i32"]),
        (lambda: x < y, ["slt"]),
        (lambda: bool(x), ["select"]),
        (lambda: integer(129), ["128", "129"]),
    ],
)
def test_type_error_is_raised_where_the_term_is_built(build, words):
    with pytest.raises(TermTypeError) as raised:
        build()
    assert all(word in str(raised.value) for word in words)


def test_nothing_recurses_on_a_long_chain():
    chain = x
    for step in range(20_000):
        chain = chain + y if step % 2 else chain ^ 0
    assert evaluate(chain, x=1, y=2) == 20_001
    assert pickle.loads(pickle.dumps(chain)) is chain
    assert from_text(to_text(chain)) == (chain,)
    assert repr(chain).count("add") == 10_000


@given(st.lists(strategies.types(scalable=True).flatmap(strategies.terms), min_size=1, max_size=3))
def test_terms_read_back_and_pickle(terms):
    assert from_text(to_text(*terms)) == tuple(terms)
    assert pickle.loads(pickle.dumps(terms)) == terms


def test_any_name_and_any_constant_read_back():
    names = ["add", "t1", "a b", 'q"\n', "class", "é", "i32"]
    odd = [var(name, f32) + from_bits(0x7FC00001, f32) for name in names]
    state = t.masked_store(memory, var("p", ptr), x, t.eq(x, y), align=4)
    roots = (*odd, state, t.lookup(t.zext(x, i64), i8, table=b"\0'\xff"), t.undef(vec(2, i8, scalable=True)))
    assert from_text(to_text(*roots)) == roots


@pytest.mark.parametrize(
    "text",
    ["add(x, 1)", "__import__('os')", "x = var('x', i32)\nx.type", "var('x', i32) +", "(" * 5000, "add(1, 2)", "7"],
)
def test_bad_text_is_refused(text):
    with pytest.raises(ReadError):
        from_text(text)


@pytest.mark.parametrize(
    ("op", "type_", "operands", "result"),
    [
        (t.sdiv, i8, (-7, 2), -3),
        (t.srem, i8, (-7, 2), -1),
        (t.shl, i8, (1, 8), 0),
        (t.ashr, i8, (-2, 200), -1),
        (t.sadd_sat, i8, (100, 100), 127),
        (t.ssub_sat, i8, (-100, 100), -128),
        (t.uadd_sat, i8, (200, 100), -1),
        (t.usub_sat, i8, (1, 2), 0),
        (t.sshl_sat, i8, (-65, 1), -128),
        (t.umulh, i128, (1 << 127, 6), 3),
        (t.smulh, i8, (-128, 127), -64),
        (t.fixed_mul_round, i16, (16384, 3), 2),
        (t.uavg_round, i8, (254, 1), -128),
        (t.fshl, i8, (0x12, 0x34, 12), 0x23),
        (t.fshr, integer(24), (0x000001, 0, 28), 0x100000),
        (t.ctlz, integer(5), (0,), 5),
        (t.cttz, i64, (1 << 40,), 40),
        (t.ctpop, i128, (-1,), 128),
        (t.bswap, integer(48), (0x010203040506,), 0x060504030201),
        (t.bitreverse, integer(7), (0b1100000,), 0b11),
        (t.round_, f32, (-2.5,), -3.0),
        (t.round_, f64, (0.49999999999999994,), 0.0),
        (t.roundeven, f16, (2.5,), 2.0),
        (t.minimumnum, f32, (math.nan, 1.0), 1.0),
        (t.fma, f64, (1 + 2**-52, 1 - 2**-52, -1.0), -(2**-104)),
        (t.fadd, bf16, (256.0, 1.0), 256.0),
        (t.fmul, f16, (65504.0, 2.0), math.inf),
        (t.fdiv, f32, (-1.0, 0.0), -math.inf),
        (t.frem, f64, (-7.5, 2.0), -1.5),
    ],
)
def test_evaluator_on_known_values(op, type_, operands, result):
    assert evaluate(op(*[const(each, type_) for each in operands])) == result


@pytest.mark.parametrize(
    ("op", "results"),
    [
        (t.truncate_ssat_s, (-128, -5, 127, 127)),
        (t.truncate_ssat_u, (0, 0, 200, 255)),
        (t.truncate_usat_u, (255, 255, 200, 255)),
    ],
)
def test_saturating_truncations(op, results):
    lanes = evaluate(op(var("v", vec(4, i32)), i8), v=(-1000, -5, 200, 1000))
    assert [each % 256 for each in lanes] == [each % 256 for each in results]


@given(st.floats(allow_nan=False, min_value=-65000, max_value=65000) | st.floats(-1e-4, 1e-4))
def test_rounding_agrees_with_the_c_library(number):
    for type_, code in ((f16, "e"), (f32, "f"), (f64, "d")):
        assert const(number, type_).value == int.from_bytes(struct.pack(f"<{code}", number), "little")


@given(st.data())
def test_solver_and_evaluator_agree_on_each_operation(data):
    op = data.draw(st.sampled_from(strategies.TOTAL))
    term = data.draw(strategies.terms(size=1, ops=[op, t.select]))
    inputs = {each: data.draw(strategies.bits(each.type)) for each in variables([term])}
    (wanted,) = evaluate_bits([term], inputs)
    # The inputs are pinned by an assumption, not folded in, so that the solver does the computing.
    pinned = const(1, t.i1)
    for variable, bits in inputs.items():
        same = t.eq(
            t.bitcast(variable, variable.type.with_bits(variable.type.bits)),
            from_bits(bits, variable.type.with_bits(variable.type.bits)),
        )
        pinned &= t.reduce(same, by=t.and_) if same.type.lanes else same
    assert prove_equivalent([term], [from_bits(wanted, term.type)], given=pinned).status == "proved"


def test_memory_is_a_value():
    p, on = var("p", ptr), var("on", vec(4, t.i1))
    stored = t.masked_store(memory, p, const([1, 2, 3, 4], vec(4, i8)), on)
    before, after, final = evaluate(
        (t.load(memory, p, i16), t.load(stored, p, i16), stored), p=16, on=(1, 0, 1, 0), memory={16: b"abc"}
    )
    assert (before, after, dict(final)) == (0x6261, 0x6201, {16: 1, 17: 0x62, 18: 3})
    with pytest.raises(EvaluationError, match="0x13 is not mapped"):
        evaluate(stored, p=16, on=1, memory={16: b"abc"})


def test_scalable_vectors_have_a_value_at_each_length():
    steps = t.reverse(t.step_vector(vec(2, i8, scalable=True)))
    assert [evaluate(steps, vscale=scale) for scale in (1, 3)] == [(1, 0), (5, 4, 3, 2, 1, 0)]


@pytest.mark.parametrize(
    ("values", "message"),
    [({"x": 1}, "no value is given for y"), ({"x": 1, "y": 0}, "divide by zero"), ({"x": 1 << 40, "y": 1}, "x: ")],
)
def test_evaluation_says_why_there_is_no_value(values, message):
    with pytest.raises(EvaluationError, match=message):
        evaluate(t.udiv(x, y), **values)


def test_function_has_one_chain_of_writes():
    p = var("p", ptr)
    first, second = t.store(memory, p, x), t.store(memory, p, y)
    pointer = t.load(first, p, ptr)
    for results in ((first, second), (t.load(first, p, i32),), (t.load(memory, pointer, i32), first)):
        with pytest.raises(UnsupportedError):
            Function.of(results)
    with pytest.raises(TermTypeError, match="i32 and i64"):
        Function.of((x, var("x", i64)))


@pytest.mark.parametrize("build", [lambda x: t.select(x == 0, 1, x), lambda x: x * (x != 7)])
def test_python_comparison_is_refused_as_an_operand(build):
    with pytest.raises(t.TermTypeError, match="with eq or ne"):
        build(t.var("x", t.i32))


@pytest.mark.parametrize(("op", "number"), [(t.smin, 255), (t.slt, 128), (t.sgt, 200), (t.ult, -1), (t.lshr, -1)])
def test_number_outside_the_range_that_an_operation_reads_is_refused(op, number):
    with pytest.raises(t.TermTypeError, match="is outside that"):
        op(t.var("b", t.i8), number)


def test_stored_text_with_signed_numbers_still_opens():
    (term,) = t.from_text("b = var('b', i8)\numin(lshr(b, 1), -56)\n")
    assert term is t.umin(t.lshr(t.var("b", t.i8), 1), 200)
    assert t.from_text(t.to_text(term)) == (term,)
