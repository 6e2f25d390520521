"""What the shared tests do not reach on AArch64: scalable types, frames, and the pass over the listing."""

import contextlib
from functools import reduce

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from eqsel import UnsupportedError, f16, f32, f64, i1, i8, i16, i32, i64, memory, optimize, ptr, var, vec
from eqsel import terms as t
from eqsel.targets.aarch64.peephole import peephole
from eqsel.targets.aarch64.registers import GENERAL, VECTOR
from eqsel.terms import strategies
from eqsel.terms.function import Traits

from support.differential import assert_right
from support.written import instructions

SVE = "aarch64-sve2"
p = var("p", ptr)


def scalable(lanes, element):
    return vec(lanes, element, scalable=True)


@pytest.mark.parametrize("elements", [(i1, i8, i16, i32, i64), (i1, i32, f16, f32, f64)], ids=["integers", "floats"])
def test_random_scalable_terms_are_right_at_each_length(elements):
    terms, programs = {}, []
    types = st.builds(scalable, st.sampled_from((2, 4, 8, 16)), st.sampled_from(elements))

    @settings(phases=[Phase.generate], max_examples=60)
    @given(types.flatmap(lambda type_: strategies.terms(type_, elements=elements)))
    def collect(term):
        terms[term] = None

    collect()
    for term in terms:
        with contextlib.suppress(UnsupportedError):  # such as a result that fills more than eight registers
            programs.append(optimize(term, SVE))
    assert len(programs) > 0.7 * len(terms)
    assert_right(programs)


def _moves(a, b):
    lanes, index = a.type.lanes, var("i", i8) & 63
    yield from (t.extract_element(a, index), t.insert_element(a, var("x", a.type.element), index))
    yield from (t.reduce(a, by=t.add), t.reduce(a, by=t.umax), t.reduce(a, by=t.mul))
    if lanes > 1:
        yield t.concat(
            t.extract_subvector(b, scalable(1, a.type.element), index=lanes - 1),
            t.extract_subvector(a, scalable(lanes - 1, a.type.element), index=0),
        )
    if lanes in (2, 4, 8):
        yield from (t.reverse(a), t.splice(a, b, offset=1), t.splice(a, b, offset=-2), t.interleave(a, b))
        yield from (t.deinterleave(a, odd=1), t.extract_subvector(a, vec(2, a.type.element), index=2))


@pytest.mark.parametrize(
    "type_", [scalable(*each) for each in ((1, i32), (2, i16), (3, i32), (7, i8), (8, i32))], ids=str
)
def test_moves_of_unpacked_partial_and_wide_vectors(type_):
    """They come from memory and go back there, as LLVM cannot pass every such type."""
    a, b = (t.load(memory, t.ptradd(p, offset), type_) for offset in (0, 64))
    assert_right([optimize(t.store(memory, p, each), SVE) for each in _moves(a, b)], trials=4)


def _crowd(type_, count):
    """More values alive at once than there are registers."""
    x = var("x", type_)
    values = [t.umulh(x, x + (3 * each + 1)) for each in range(count)]
    total = reduce(t.xor, values)
    return reduce(t.add, [t.umulh(each, total) for each in values])


@pytest.mark.parametrize(
    ("profile", "type_"), [("aarch64", i64), ("aarch64", vec(8, i16)), (SVE, i64), (SVE, scalable(4, i32))], ids=str
)
def test_spills_and_saved_registers(profile, type_):
    program = optimize(_crowd(type_, 40), profile, effort="quick")
    assert any("sp" in each.text for each in program.instructions)
    assert_right([program], trials=3)


def test_scalable_arguments_beyond_the_registers_come_by_pointer():
    values, masks = (
        [var(f"{name}{at:02}", scalable(16, element)) for at in range(count)]
        for name, element, count in (("x", i8, 18), ("on", i1, 6))
    )
    assert_right([optimize(t.select(reduce(t.xor, masks), reduce(t.sub, values), 1), SVE)], trials=3)


def test_a_load_between_two_stores_keeps_them_apart():
    a, b = (var(name, vec(4, i32)) for name in "ab")
    first = t.store(memory, p, t.shuffle(a, b, mask=[0, 4, 1, 5]))
    second = t.store(first, t.ptradd(p, 16), t.shuffle(a, b, mask=[2, 6, 3, 7]))
    assert_right([optimize((second, t.load(first, t.ptradd(p, 12), i64)), "aarch64")])


@pytest.mark.parametrize(
    ("lines", "finished"),
    [
        ("ldr x1, [x0, #8]; add x4, x1, x1; ldr x2, [x0]", "ldp x2, x1, [x0, #0]; add x4, x1, x1"),
        ("str q0, [x0]; neg v1.4s, v2.4s; str q1, [x0, #16]", "neg v1.4s, v2.4s; stp q0, q1, [x0, #0]"),
        ("mov z1.d, z0.d; smax z1.s, p0/m, z1.s, z2.s", "movprfx z1, z0; smax z1.s, p0/m, z1.s, z2.s"),
        ("ldr x0, [x0]; ldr x1, [x0, #8]", None),
        ("ldr x1, [x0]; str x3, [x4]; ldr x2, [x0, #8]", None),
        ("ldr x1, [x0]; add x4, x2, x2; ldr x2, [x0, #8]", None),
        ("ldr x1, [x0]; ldr x0, [x5]; ldr x2, [x0, #8]", None),
        ("str x1, [x0]; ldr x3, [x4]; str x2, [x0, #8]", None),
        ("str q0, [x0]; neg v0.4s, v2.4s; str q0, [x0, #16]", None),
        ("tbz w3, #0, .+8; ldr x1, [x0]; ldr x2, [x0, #8]", None),
        ("mov z1.d, z0.d; smax z1.s, p0/m, z1.s, z1.s", None),
    ],
)
def test_lines_are_joined_only_where_that_changes_nothing(lines, finished):
    code = instructions(lines, dict.fromkeys("wx", GENERAL) | dict.fromkeys("qvz", VECTOR))
    assert "; ".join(map(str, peephole(code, Traits()))) == (finished or lines)


def test_a_structure_load_reads_no_more_than_the_source():
    first, second = (t.load(memory, t.ptradd(p, offset), vec(2, i64)) for offset in (0, 16))
    program = optimize(t.shuffle(first, second, mask=[0, 3]), "aarch64")
    assert "ld3" not in [each.mnemonic for each in program.instructions]


def test_scalable_pairs_are_structure_accesses():
    whole = t.load(memory, var("p", ptr), vec(8, i32, scalable=True))
    even, odd = (t.deinterleave(whole, odd=at) for at in (0, 1))
    program = optimize(
        t.store(memory, var("q", ptr), t.interleave(even + odd, even - odd)), "aarch64-sve2", objective="size"
    )
    assert {"ld2w", "st2w"} <= {each.mnemonic for each in program.instructions}
    assert_right([program])


def test_whole_fixed_accesses_convert_under_sve():
    bytes_ = t.load(memory, var("p", ptr), vec(4, i8))
    program = optimize(
        t.store(memory, var("q", ptr), t.trunc(t.sext(bytes_, i32) * var("a", vec(4, i32)) >> 9, i8)), "aarch64-sve2"
    )
    assert {"ld1sb", "st1b"} <= {each.mnemonic for each in program.instructions}
    assert_right([program])


def test_a_fixed_vector_is_extended_as_it_is_loaded_and_cut_as_it_is_stored():
    p, wide = var("p", ptr), var("a", t.vec(4, i32))
    loaded, stored = t.sext(t.load(memory, p, t.vec(4, i8)), i32), t.store(memory, p, t.trunc(wide, i8))
    programs = [optimize(each, SVE) for each in (loaded, stored)]
    assert [each.instructions[-1].mnemonic for each in programs] == ["ld1sb", "st1b"]
    assert_right(programs)


def test_a_lane_of_16_bits_multiplies_from_one_of_the_first_registers():
    factors = [t.load(memory, t.ptradd(var("p", ptr), 16 * at), t.vec(8, i16)) for at in range(12)]
    total = var("a", t.vec(8, i16))
    for each in (*factors, *factors):
        total = total * t.shuffle(each, mask=[5] * 8) ^ each
    program = optimize(total, "aarch64")
    assert ".h[5]" in next(each.text for each in program.instructions if each.mnemonic == "mul")
    assert_right([program])


@pytest.mark.parametrize("by", [t.minnum, t.maxnum])
@pytest.mark.parametrize(("type_", "length"), [(vec(4, f32), 1), (vec(16, f32), 4), (vec(8, f64), 4)])
def test_an_extreme_of_floats_takes_one_instruction_for_each_register(by, type_, length):
    program = optimize(t.reduce(var("v", type_), by=by), "aarch64")
    assert len(program.instructions) == length
    assert_right([program], 200)
