"""Indexed and converting accesses: as terms, under their rules, and in the code that comes out."""

from itertools import product

import pytest

from eqsel import TermTypeError, const, evaluate, i8, i16, i32, i64, memory, optimize, ptr, var, vec
from eqsel import terms as t
from eqsel.terms.converting import INDEXED_SCATTER, Access
from eqsel.terms.floating import bits_of
from eqsel.terms.term import walk

from support.differential import assert_right

WORDS = vec(4, i32, scalable=True)
base, value, index, mask = var("p", ptr), var("x", WORDS), var("i", WORDS), var("on", WORDS.with_bits(1))


def _scatter(**attributes):
    return t.indexed_scatter(memory, base, value, mask, index, **attributes)


def test_scatters_that_differ_in_one_attribute_are_different_terms():
    choices = product((i8, i16, i32), (1, 2), (True, False))
    assert len({_scatter(element=element, scale=scale, signed=signed) for element, scale, signed in choices}) == 12


@pytest.mark.parametrize(
    ("term", "words"),
    [
        (_scatter(element=i16, scale=2), "trunc to <vscale x 4 x i16>, signed scaled offset"),
        (_scatter(signed=False), "unsigned unscaled offset"),
        (
            t.indexed_gather(memory, base, mask, value, index, element=i8, sign_extends=True) + 1,
            "sext from <vscale x 4 x i8>, signed unscaled offset",
        ),
        (t.truncating_store(memory, base, var("f", vec(2, t.f64)), element=t.f32), "fptrunc to <2 x f32>"),
    ],
)
def test_attributes_print_and_read_back(term, words):
    assert f"  # {words}\n" in t.to_text(term)
    assert t.from_text(t.to_text(term)) == (term,)


@pytest.mark.parametrize("attributes", [{"element": i64}, {"element": t.f16}, {"scale": 0}, {"align": 3}])
def test_impossible_attributes_are_refused(attributes):
    with pytest.raises(TermTypeError):
        _scatter(**attributes)


def test_the_later_lane_wins_and_only_the_memory_type_is_written():
    inputs = {"p": 104, "x": [0x1111, 0x2222, 0x13333, 0x4444], "i": [-2, 1, -2, 1], "on": [1, 1, 1, 0]}
    after = evaluate(_scatter(element=i16, scale=2), memory={100: bytes(10)}, **inputs)
    assert bytes(after[at] for at in range(100, 110)) == bytes.fromhex("3333 0000 0000 2222 0000")


def test_an_off_lane_of_an_extending_gather_holds_the_extended_pass_through():
    narrow = t.gather(memory, t.zext(index, i64), mask, var("old", WORDS.with_element(i8)))
    program = optimize(t.sext(narrow, i32), "aarch64-sve2")
    assert program.evaluate(memory={8: b"\xfe"}, i=[8, 0, 0, 8], on=[1, 0, 0, 1], old=[1, -3, 5, 7]) == (-2, -3, 5, -2)


def _addresses(narrow_index, extension, scale):
    """Eight places, so lanes collide. An unsigned index has its top bit set, which the base makes up for."""
    top = -narrow_index.type.min_signed
    offsets = narrow_index & 7 | top if extension is t.zext else (narrow_index & 7) - 4
    start = bits_of(base) + const(64 - (top * scale if extension is t.zext else 0), i64)
    wide = t.integers.resize(offsets, i64, extension)
    return t.splat(start, wide.type) + wide * scale


def _plain_scatter(type_, element, index_element, extension, scale):
    x, on = var("x", type_), var("on", type_.with_bits(1))
    addresses = _addresses(var("i", type_.with_element(index_element)), extension, scale)
    return t.scatter(memory, addresses, t.integers.resize(x, element), on)


@pytest.mark.parametrize("type_", [WORDS, vec(2, i64, scalable=True)], ids=str)
def test_every_sve_addressing_form_is_one_store(type_):
    programs = []
    for (element, letter), extension, scaled in product(
        zip((i8, i16, i32, i64), "bhwd", strict=True), (t.sext, t.zext), (0, 1)
    ):
        if element.bits <= type_.bits:
            scale = element.bits // 8 if scaled else 1
            programs.append(optimize(_plain_scatter(type_, element, i32, extension, scale), "aarch64-sve2"))
            assert [each.mnemonic for each in programs[-1].instructions if each.mnemonic[:2] == "st"] == [
                f"st1{letter}"
            ]
    assert_right(programs)


@pytest.mark.parametrize(
    ("profile", "type_"),
    [
        *(("aarch64-sve2", vec(lanes, element, scalable=True)) for lanes, element in ((8, i32), (4, i64), (3, i32))),
        *((profile, vec(lanes, i32)) for profile in ("aarch64", "aarch64-sve2", "x86-64-v3") for lanes in (8, 3)),
    ],
    ids=str,
)
def test_split_and_widened_scatters_keep_their_order_and_memory_type(profile, type_):
    assert_right([optimize(_plain_scatter(type_, i16, i8, extension, 2), profile) for extension in (t.sext, t.zext)])


@pytest.mark.parametrize("profile", ["aarch64-sve2", "x86-64-v4"])
def test_rewriting_the_address_keeps_the_truncation(profile):
    program = optimize(_plain_scatter(vec(4, i64), i32, i32, t.sext, 4), profile)
    written = [each for each in walk([program.term]) if each.op is INDEXED_SCATTER]
    assert written
    assert {Access.of(each).element for each in written} == {i32}
