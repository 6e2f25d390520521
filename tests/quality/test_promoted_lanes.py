"""Vector code as C's integer promotions leave it, which is how the loops of real libraries reach the selector."""

import pytest

from eqsel import *

from support.differential import assert_right
from support.programs import mnemonics

AMOUNT = var("amount", i32)


@pytest.mark.parametrize("profile", ["x86-64-v2", "x86-64-v3", "x86-64-v4", "aarch64"])
@pytest.mark.parametrize(("shift", "extension"), [(shl, zext), (lshr, zext), (ashr, sext)])
@pytest.mark.parametrize("element", [i8, i16])
def test_a_shift_by_one_amount_needs_no_wide_lanes(profile, shift, extension, element):
    wide = extension(var("v", vec(32, element)), i32)
    shifted = trunc(shift(wide, shift_amount(splat(AMOUNT, wide.type))), element)
    by_lane = trunc(shift(wide, shift_amount(var("amounts", wide.type))), element)
    in_range = trunc(shift(wide, splat(AMOUNT, wide.type)), element)
    program = optimize(shifted, profile, loop=True, invariant=[AMOUNT])
    assert program.cost.cycles < optimize(by_lane, profile).cost.cycles / 2
    assert_right([optimize(shifted, profile), optimize(in_range, profile)])


@pytest.mark.parametrize(("profile", "most_cycles"), [("x86-64-v3", 12), ("aarch64", 22)])
def test_masks_of_long_lanes_are_narrowed_together(profile, most_cycles):
    words = load(memory, var("p", ptr), vec(32, i64))
    program = optimize(bitcast(eq(words, 0), i32), profile)
    assert program.cost.cycles <= most_cycles
    assert_right([program])


@pytest.mark.parametrize("weights", [(6420, 33059, 16839), (7471, 38470, 19595), (20001, 45002, 533)])
def test_a_weight_of_17_bits_is_split_between_two_fields_of_a_dot(weights):
    pixels = var("pixels", vec(32, i32))
    fields = pixels, lshr(pixels, 8), lshr(pixels, 16)
    blue, green, red = ((field & 255) * weight for field, weight in zip(fields, weights, strict=True))
    program = optimize(trunc(lshr(blue + green + red, 16), i8), "x86-64-v3")
    assert "vpmulld" not in mnemonics(program)
    assert_right([program])


@pytest.mark.parametrize("profile", ["x86-64-v3", "x86-64-v4"])
def test_a_load_fills_both_blocks_for_a_shuffle(profile):
    loaded = load(memory, var("p", ptr), vec(16, i8))
    program = optimize(shuffle(loaded, mask=[7 * at % 16 ^ at // 16 for at in range(32)]), profile)
    assert mnemonics(program) == ["vbroadcasti128", "vpshufb"]
    assert_right([program])


@pytest.mark.parametrize(("element", "pixel"), [(i8, 4), (i8, 2), (i16, 1)])
def test_neighbours_are_combined_before_they_cross_blocks(element, pixel):
    row = load(memory, var("p", ptr), vec(512 // element.bits, element))
    places = range(row.type.lanes)
    left, right = (zext(shuffle(row, mask=[at for at in places if at // pixel % 2 == odd]), i32) for odd in (0, 1))
    program = optimize(trunc(lshr(left + right + 1, 1), element), "x86-64-v3")
    assert sum(name.startswith("vperm") for name in mnemonics(program)) == 1
    assert_right([program])


def test_a_float_is_scaled_in_the_block_that_its_byte_came_from():
    scaled = fptosi(uitofp(var("v", vec(32, i8)), f32) * 1.3, i32)
    program = optimize(trunc(smin(smax(scaled, 0), 255), i8), "x86-64-v3")
    assert not any(name.startswith(("vperm", "vextract")) for name in mnemonics(program))
    assert_right([program])


def test_a_field_of_the_top_byte_is_shifted_in_bytes():
    program = optimize(trunc(lshr(var("v", vec(16, i32)), 25), i8), "aarch64")
    assert len(program.instructions) == 4
    assert_right([program])


@pytest.mark.parametrize("profile", ["x86-64-v3", "aarch64"])
def test_a_sum_under_a_variable_ceiling_saturates_in_its_own_lanes(profile):
    total, ceiling = sext(var("a", vec(8, i16)), i32) + sext(var("b", vec(8, i16)), i32), var("ceiling", i16)
    high = sext(splat(ceiling & 0x7FFF, vec(8, i16)), i32)
    clamped = select(slt(total, 0), 0, trunc(smin(total, high), i16))
    program = optimize(clamped, profile, loop=True, invariant=[ceiling])
    assert sum(not line.is_invariant for line in program.instructions) == 3
    assert_right([optimize(clamped, profile)])
