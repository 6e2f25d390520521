"""A clamp to a narrower integer's range is one saturating truncation, however it is spelled."""

from itertools import product

import pytest

from eqsel import i8, i16, i32, i64, optimize, select, sge, sgt, sle, slt, smax, smin, trunc, ugt, ult, umin, var, vec

from support.differential import assert_right
from support.programs import mnemonics

VARIANTS = {
    "floor first": lambda x, low, high: smin(smax(x, low), high),
    "ceiling first": lambda x, low, high: smax(smin(x, high), low),
    "commuted": lambda x, low, high: smin(high, smax(low, x)),
    "selects on x": lambda x, low, high: select(sgt(x, high), high, select(slt(x, low), low, x)),
    "selects on x, floor last": lambda x, low, high: select(slt(x, low), low, select(sgt(x, high), high, x)),
    "loose selects": lambda x, low, high: select(sle(x, high), select(sge(x, low), x, low), high),
    "selects in turn": lambda x, low, high: select(slt(y := select(sgt(x, low), x, low), high), y, high),
}
RANGES = {"s": lambda t: (t.min_signed, t.max_signed), "u": lambda t: (0, t.max_unsigned)}
WIDTHS = [(i16, i8), (i32, i8), (i32, i16), (i64, i8), (i64, i16)]


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_signed_clamp_is_one_cvt_sat_with_the_signed_source(variant):
    for (wide, narrow), sign in product(WIDTHS, RANGES):
        clamp = VARIANTS[variant](var("x", wide), *RANGES[sign](narrow))
        for term in (clamp, trunc(clamp, narrow)):
            assert mnemonics(optimize(term, "sm_90")) == [f"cvt.sat.{sign}{narrow.bits}.s{wide.bits}"]


def test_an_unsigned_clamp_reads_its_source_unsigned():
    x = var("x", i32)
    for clamp in (umin(x, 255), select(ugt(x, 255), 255, x), select(ult(x, 256), x, 255)):
        assert mnemonics(optimize(trunc(clamp, i8), "sm_90")) == ["cvt.sat.u8.u32"]


@pytest.mark.parametrize("bounds", [(-128, 126), (-127, 127), (-129, 127), (1, 255), (0, 256), (-1, 255)])
def test_a_bound_that_is_one_off_is_not_saturation(bounds):
    for variant in VARIANTS.values():
        program = optimize(variant(var("x", i32), *bounds), "sm_90")
        assert [program.evaluate(x=each) for each in (-1000, 1000)] == list(bounds)
        assert len(program.instructions) == 2 or "sat" not in str(program.term)


@pytest.mark.parametrize("variant", VARIANTS)
def test_vector_clamps_that_truncate_are_packs(variant):
    programs = []
    for (wide, narrow), sign, size in product(WIDTHS[:3], RANGES, (128, 256, 512)):
        clamp = VARIANTS[variant](var("x", vec(size // wide.bits, wide)), *RANGES[sign](narrow))
        programs.append(optimize(trunc(clamp, narrow), "x86-64-v3", objective="size"))
        names = mnemonics(programs[-1])
        assert any(each.startswith(f"vpack{sign}s") for each in names), programs[-1]
        assert not any(each.startswith(("vpmin", "vpmax", "vpcmp")) for each in names), programs[-1]
    assert_right(programs)
