import math
from dataclasses import replace
from random import Random

import pytest

from eqsel import Function, optimize
from eqsel.rules.legalise import enter
from eqsel.rules.summaries.checking import may_stand_for
from eqsel.rules.summaries.functions import summarised
from eqsel.rules.summaries.search import Mechanism
from eqsel.targets import find_target
from eqsel.terms import (
    add,
    bswap,
    concat,
    f32,
    fadd,
    fptosi,
    i8,
    i16,
    i32,
    i64,
    ieee,
    integer,
    load,
    maxnum,
    memory,
    reduce,
    select,
    shuffle,
    smax,
    smin,
    store,
    trunc,
    uadd_sat,
    ult,
    var,
    vec,
    zext,
)
from eqsel.terms.evaluator import evaluate_bits
from eqsel.terms.flags import fadd_in_any_order
from eqsel.terms.term import variables, walk
from eqsel.terms.vector import REDUCE, UNDEF_LANE

from support import kernel_families as families

PROFILES = ("x86-64-v3", "aarch64")
_FLOATS = (math.inf, -math.inf, math.nan, 0.0, -0.0, 0.5, -0.5, 1.0, 3e9, -3e9, 5e9, 1e30)


def offered(term, profile):
    target = find_target(profile)
    return list(summarised(Function.of(term), target.planner, target.dots, target.vector_bits(512), math.inf))


def forms(term, profile):
    return [form.function for form in offered(term, profile)]


def lane(type_, random):
    if type_.is_float:
        return ieee.encode(f32, random.choice((random.choice(_FLOATS), random.uniform(-2, 2), random.gauss(0, 300))))
    edges = (0, 1, type_.max_unsigned, type_.max_signed, type_.max_signed + 1, random.randrange(600))
    return random.choice((random.choice(edges), random.getrandbits(type_.bits))) & type_.max_unsigned


def values(term, inputs):
    (bits,) = evaluate_bits([term], inputs)
    return [repr(ieee.decode(f32, lane)) for lane in bits] if term.type.is_float else bits


def assert_same_values(term, other, random):
    for _ in range(12):
        inputs = {x: tuple(lane(x.type, random) for _ in range(x.type.count)) for x in variables([term])}
        assert values(other, inputs) == values(term, inputs)


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("family", families.FAMILIES, ids=lambda family: family.__name__)
def test_every_form_has_the_values_of_its_source(family, profile):
    for seed in range(3):
        random = Random(f"{family.__name__} {seed}")
        term = family(random)
        for form, is_proved in offered(term, profile):
            assert is_proved()
            # Open lanes get the machine's own junk, where the evaluator would give them zeros.
            (settled,) = enter(form.results, find_target(profile))
            assert_same_values(term, settled, random)


@pytest.mark.parametrize(
    "family",
    [
        *(families.big_endian_words, families.rotated_pairs, families.middle_channel, families.stereo_matrix),
        *(families.hadamard, families.row_reductions, families.unit_interval, families.unsigned_ratio),
        *(families.clamped_sum, families.weighted_planes, families.signed_fields),
    ],
    ids=lambda family: family.__name__,
)
def test_each_mechanism_gives_the_cheapest_code(family):
    random = Random(f"{family.__name__}_1")
    term = family(random)
    program = optimize(term, "x86-64-v3")
    assert program.cost.cycles <= min(optimize(form, "x86-64-v3").cost.cycles for form in forms(term, "x86-64-v3"))
    assert program.cost.cycles < optimize(term, "x86-64-v3", effort="quick").cost.cycles


@pytest.mark.parametrize("profile", PROFILES)
def test_a_long_window_is_looked_up(profile):
    x = families.vector("x", i8)
    term = x & 0
    for at, bound in enumerate((70, 75, 81, 88, 93, 99)):
        term = select(ult(x, bound), term, 7 * at + 3)
    mnemonics = [line.mnemonic for line in optimize(term, profile).instructions]
    assert mnemonics.count("vpshufb" if profile == "x86-64-v3" else "tbl") == 2


@pytest.mark.parametrize("profile", ["x86-64-v2", "aarch64"])
def test_a_sorting_network_drops_no_result(profile):
    program = optimize(families.sorting_network(Random(0)), profile)
    assert sum("min" in line.mnemonic for line in program.instructions) == 4


def test_a_stage_that_repeats_a_result_is_no_butterfly():
    x = families.vector("x", i32)
    for distance, mask in ((1, [0, 1, 10, 11, 4, 5, 14, 15]), (2, [0, 1, 10, 11, 4, 5, 14, 15])):
        partners = shuffle(x, mask=[at ^ distance for at in range(8)])
        x = shuffle(smin(x, partners), smax(x, partners), mask=mask)
    for form in forms(x, "aarch64"):
        assert_same_values(x, form.results[0], Random(0))


def test_plain_work_has_no_other_form():
    a, b = (families.vector(name, i16) for name in "ab")
    assert not forms(shuffle(a * b + a, mask=range(15, -1, -1)), "x86-64-v3")


def test_a_sum_that_may_wrap_is_not_saturated():
    a, b = (zext(families.vector(name, i8), i16) for name in "ab")
    assert not forms(trunc(smin(a + b, 300), i8), "x86-64-v3")


def test_a_reduction_is_not_joined_with_one_that_it_depends_on():
    p, type_ = var("p", i64), vec(8, i32)
    written = store(memory, p, reduce(load(memory, p, type_), by=add))
    results = (reduce(load(written, p, type_), by=add), written)
    for form in forms(results, "x86-64-v3"):
        assert sum(term.op is REDUCE for term in walk(form.results)) == 2
    assert optimize(results, "x86-64-v3").instructions


def test_an_open_value_that_is_used_twice_keeps_one_value():
    x = families.vector("x", f32)
    converted = fptosi(maxnum(x, 0.0), i32)
    results = (trunc(smin(converted, 255), i8), converted)
    assert not forms(results, "x86-64-v3")


def test_verify_refutes_the_code_for_a_wrong_summary(monkeypatch):
    x, y = var("x", vec(8, i32)), var("y", vec(8, i32))
    wrong = lambda function, *_: [(replace(function, results=(x + y,)), lambda: True)]  # noqa: E731
    monkeypatch.setattr("eqsel.forms.summarised", wrong)
    program = optimize((x * y - x) * y + x, "x86-64-v3")
    assert len(program.instructions) == 1
    assert program.verify().status == "refuted"


def test_lanes_of_an_odd_width_still_compile():
    even, odd = families.channels(zext(families.vector("x", i8, 64), integer(24)), 2)
    assert optimize(trunc(families.woven([even * 3, odd * 5]), i16), "aarch64").instructions


def test_a_byte_swap_of_lanes_under_a_byte_still_compiles():
    flags = var("flags", vec(16, integer(1)))
    assert optimize(bswap(flags) ^ 0, "aarch64").verify()


def _claims():
    a, b = (families.vector(name, i8, 32) for name in "ab")
    f, g = (families.vector(name, f32, 64) for name in "fg")
    wide = zext(a, i16) + zext(b, i16)
    with_junk = shuffle(a, mask=[0, 1, UNDEF_LANE, 3])
    yield "a sum that saturates", trunc(smin(wide, 255), i8), uadd_sat(a, b), True
    yield "a bound that is one off", trunc(smin(wide, 254), i8), uadd_sat(a, b), False
    yield "operands in another order", (a ^ b) ^ (a + b), (b + a) ^ (b ^ a), True
    yield "an operand twice in a xor", a ^ b, a ^ b ^ b, False
    yield "a lane for an open one", with_junk, a, True
    yield "an open lane for a real one", a, with_junk, False
    yield "work on an open lane", a * 2, with_junk * 2, False
    yield "a difference as a sum", f - g, -g + f, True
    yield "floats that are regrouped", (f + g) + f, (f + f) + g, False
    yield "a sum in the source's order", reduce(concat(f, g), by=fadd), reduce(f + g, by=fadd), False
    yield "a sum in any order", reduce(concat(f, g), by=fadd_in_any_order), reduce(f + g, by=fadd), True


@pytest.mark.parametrize(("source", "built", "holds"), [pytest.param(*claim, id=name) for name, *claim in _claims()])
def test_the_check_tells_right_claims_from_wrong_ones(source, built, holds):
    assert may_stand_for(source, built) == holds


def test_a_form_that_is_not_proved_is_not_used(monkeypatch):
    x, y = var("x", vec(8, i32)), var("y", vec(8, i32))
    drops_the_product = Mechanism(lambda term, _: [x + y] if term.op is add else [])
    monkeypatch.setattr("eqsel.rules.summaries.functions._MECHANISMS", [drops_the_product])
    assert forms((x * y - x) * y + x, "x86-64-v3")
    assert "vpmulld" in [line.mnemonic for line in optimize((x * y - x) * y + x, "x86-64-v3").instructions]


def test_narrowed_channels_are_interleaved_without_a_byte_shuffle():
    x = var("x", vec(16, i16))
    channels = [trunc((x >> shift & 31) * 8, i8) for shift in (0, 5, 10, 11)]
    assert "vpshufb" not in [line.mnemonic for line in optimize(families.woven(channels), "x86-64-v3").instructions]
