import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import reduce

import pytest

from eqsel import (
    EqselError,
    Function,
    Parameter,
    f32,
    frem,
    i8,
    i16,
    i32,
    i64,
    i128,
    load,
    lshr,
    memory,
    optimize,
    ptr,
    ptradd,
    sdiv,
    select,
    sext,
    slt,
    smax,
    smin,
    srem,
    store,
    trunc,
    truncate_ssat_u,
    truncate_usat_u,
    uadd_overflow,
    udiv,
    umin,
    umulh,
    urem,
    var,
    vec,
    zext,
)
from eqsel.extract.allocation import Placed
from eqsel.rules import RULES, Int, equal, rule
from eqsel.rules.combine import saturate
from eqsel.targets import PROFILES

from support.differential import assert_right

x, y, p = var("x", i32), var("y", i32), var("p", ptr)
CLAMP = smin(smax(x, 0), 255)


def test_the_clamp_from_end_to_end():
    program = optimize(CLAMP, "sm_90")
    assert program.term == zext(truncate_ssat_u(x, i8), i32)
    assert [each.mnemonic for each in program.instructions] == ["cvt.sat.u8.s32"]
    assert program.cost.ops == 1
    assert ".func (.param .b32 func_retval0) f(" in program.assembly("f")
    assert [program.evaluate(x=each) for each in (-5, 7, 999)] == [0, 7, 255]
    assert "clamp_is_saturation_to_unsigned" in program.explain()
    assert "smin_of_non_negatives" not in program.explain()  # it fires, and leads nowhere
    assert program.verify().status == "proved"


def test_verify_refutes_a_program_that_computes_something_else():
    wrong = replace(optimize(zext(truncate_usat_u(x, i8), i32), "sm_90"), _source=(CLAMP,))
    verdict = wrong.verify()
    assert verdict.status == "refuted"
    assert verdict.counterexample["x"] < 0


def test_verify_sees_the_allocated_registers():
    program = optimize(x - y * y, "x86-64-v3")
    steps = [
        replace(each, sources=each.sources[::-1]) if isinstance(each, Placed) else each for each in program._code.steps
    ]
    assert program.verify().status == "proved"
    assert replace(program, _code=replace(program._code, steps=tuple(steps))).verify().status == "refuted"


def test_verify_does_not_claim_what_it_had_no_time_to_prove():
    assert optimize(udiv(x, 7), "x86-64-v3").verify(seconds=0).status == "unknown"


def test_verify_covers_memory():
    copy = store(memory, p, load(memory, ptradd(p, 16), i128) + 1)
    program = optimize(copy, "x86-64-v3")
    assert program.verify().status == "proved"
    assert program.evaluate(p=0, memory={0: bytes(16) + b"\xff" * 8 + bytes(8)})[8] == 1


def test_rules_can_be_taken_away_and_added():
    assert len(optimize(CLAMP, "sm_80", rules=RULES - saturate).instructions) == 2

    @rule
    def carries_are_twice_the_common_bits(x: Int, y: Int):
        return equal((x ^ y) + ((x & y) << 1), x + y)

    program = optimize((x ^ y) + ((x & y) << 1), "sm_90", rules=RULES + carries_are_twice_the_common_bits)
    assert program.term == x + y


def test_a_wrong_rule_is_refused_before_it_can_fire():
    @rule
    def halving_undoes_doubling(x: Int):
        return equal(lshr(x << 1, 1), x)

    with pytest.raises(EqselError, match=r"halving_undoes_doubling.*x = "):
        optimize(lshr(x << 1, 1), "sm_90", rules=RULES + halving_undoes_doubling)


def test_each_objective_wins_by_its_own_measure():
    term = var("v", vec(8, i32)) * 45, var("w", i64) * 45
    throughput, latency, size = (
        optimize(term, "x86-64-v3", objective=each) for each in ("throughput", "latency", "size")
    )
    assert len(size.instructions) < len(latency.instructions)
    assert latency.cost.latency < size.cost.latency
    assert throughput.cost.cycles <= min(size.cost.cycles, latency.cost.cycles)


def test_shared_work_is_done_once():
    wide = var("a", i64), var("b", i64)
    assert [each.mnemonic for each in optimize((udiv(x, y), urem(x, y)), "x86-64-v3").instructions].count("div") == 1
    assert (
        sum("mul" in each.mnemonic for each in optimize((umulh(*wide), wide[0] * wide[1]), "x86-64-v3").instructions)
        == 1
    )


@pytest.mark.parametrize("profile", PROFILES)
def test_more_live_values_than_registers(profile):
    programs = []
    for type_ in (i64, vec(8, i32), f32):
        values = [var(f"a{index:02}", type_) for index in range(12)]
        values += [a * b for a, b in zip(values * 3, values[1:] + values[2:] + values[3:], strict=False)]
        total = reduce(lambda a, b: a * b + a, values)
        programs.append(optimize(reduce(lambda a, b: a * total - b, values, total), profile, effort="quick"))
    assert_right(programs)
    if profile == "x86-64-v3":
        assert all(each._code.frame.spill_bytes for each in programs)
        assert programs[0]._code.frame.saved


@pytest.mark.parametrize("profile", PROFILES)
def test_flags_and_fixed_registers_under_pressure(profile):
    a, b, c, d = (var(name, i64) for name in "abcd")
    carry = uadd_overflow(a, b)
    chosen = select(carry, sdiv(c & 0xFFFF, d | 1), srem(a + b >> 1, c | 1)) * select(
        carry, umulh(c, d), urem(d, a | 1)
    )
    assert_right([optimize((select(carry, chosen, a + b), udiv(c | 1, c | 1), b), profile)], trials=60)


@pytest.mark.parametrize("profile", PROFILES)
def test_loads_stay_on_their_side_of_each_store(profile):
    q = var("q", ptr)
    before = load(memory, p, i32, align=4)
    stored = store(memory, q, x, align=4)
    after = load(stored, p, i32, align=4)
    results = select(slt(after, before), before + after, after * before), store(stored, q, before ^ after, align=4)
    assert_right([optimize(results, profile)], trials=40)


@pytest.mark.parametrize("profile", PROFILES)
def test_extended_arguments_and_results(profile):
    byte, short = var("b", i8), var("s", i16)
    functions = [
        Function("f", (Parameter(byte, first), Parameter(short, second)), (result,), extension)
        for first, second in (("zeroext", "signext"), ("signext", "zeroext"), (None, None))
        for result, extension in (
            (zext(byte, i64) * sext(short, i64), None),
            (lshr(trunc(short, i8), 1) + byte, "zeroext"),
        )
    ]
    assert_right([optimize(each, profile) for each in functions])


def test_results_that_do_not_fit_the_registers_go_through_memory():
    results = tuple(x + step for step in range(6))
    program = optimize(results, "x86-64-v3")
    assert program.evaluate(x=10) == (10, 11, 12, 13, 14, 15)
    assert_right([program])


def blend(a, b, weight):
    a, b, weight = (zext(each, i32) for each in (a, b, umin(weight, 64)))
    return trunc(lshr(a * weight + b * (64 - weight) + 32, 6), i8)


def test_wide_arithmetic_is_done_in_the_lanes_that_its_range_needs():
    program = optimize(blend(*(var(name, vec(32, i8)) for name in "abw")), "x86-64-v3")
    assert not [each for each in program.instructions if each.mnemonic in ("vpmulld", "vpaddd", "vpsrld")]
    assert program.cost.cycles <= 7
    assert_right([program])


@pytest.mark.parametrize("wide", [i32, i64])
@pytest.mark.parametrize("lanes", [8, 16, 32])
def test_rounded_q15_product_is_lifted_at_any_width(wide, lanes):
    a, b = (sext(var(name, vec(lanes, i16)), wide) for name in "ab")
    program = optimize(trunc(smax(smin(16384 + b * a >> 15, 32767), -32768), i16), "x86-64-v3")
    assert [each.mnemonic for each in program.instructions].count("vpmulhrsw") == max(lanes // 16, 1)
    assert_right([program])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: optimize(x, "sm90"), "did you mean sm_90"),
        (lambda: optimize(x, "sm_90", objective="speed"), "throughput, latency, size"),
        (lambda: optimize("x + 1", "sm_90"), "expected a term"),
        (lambda: optimize(frem(var("f", f32), 3.0), "x86-64-v3"), "frem of f32"),
        (lambda: optimize(var("v", vec(4, i32, scalable=True)) + 1, "x86-64-v3"), "scalable"),
        (lambda: optimize(x, "x86-64-v3").assembly('a"\n.globl b'), "name"),
        (lambda: optimize(x, "sm_90").assembly("a(b"), "name"),
        (lambda: optimize(x, "sm_90").evaluate(x=1, z=2), "no parameter z"),
    ],
)
def test_refusals_say_why(call, message):
    with pytest.raises(EqselError, match=message):
        call()


def test_threads_get_the_same_code():
    def compiled(divisor):
        return optimize(udiv(x, divisor) + CLAMP, "x86-64-v3").assembly()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(compiled, range(3, 15))) == list(map(compiled, range(3, 15)))


def test_output_depends_on_neither_hash_seed_nor_earlier_calls():
    script = """
import sys
from eqsel import *
v, w = var("v", vec(8, i64)), var("w", i128)
terms = [trunc(smin(smax(v, 0), 255), i8), udiv(trunc(v, i16), 7), w * w + (w >> 70), truncate_usat_u(v, i16)]
code = {index: optimize(terms[index], "x86-64-v3").assembly() for index in map(int, sys.argv[1])}
print(sorted(code.items()))
"""
    runs = [
        subprocess.run(
            [sys.executable, "-c", script, order],
            env=os.environ | {"PYTHONHASHSEED": seed},
            capture_output=True,
            check=True,
        )
        for seed, order in (("1", "0123"), ("2", "3210"))
    ]
    assert runs[0].stdout == runs[1].stdout
