"""Small functions in which the calling convention, a mask or an unused lane decides the cost."""

import pytest

from eqsel import const, i8, i16, i32, lshr, memory, optimize, ptr, read_llvm, store, trunc, var
from eqsel.terms import from_text
from eqsel.terms.floating import bits_of

from support.differential import assert_right
from support.programs import mnemonics

V3, NEON = "x86-64-v3", "aarch64"
NAMES = "x: i32; y: i32; a: i8; b: i8; c: i16; d: i16; on: i1; f: f32; p: ptr; v: vec(4, i32); w: vec(4, i32); "


def compiled(text, target):
    return optimize(from_text(NAMES + text), target)


def from_llvm(result, parameters, body, target):
    return optimize(read_llvm(f"define {result} @f({parameters}) {{\n{body.replace(';', chr(10))}\n}}")["f"], target)


def test_narrow_integers_are_divided_at_their_own_width():
    programs = [compiled(text, V3) for text in ("udiv(a, b)", "srem(a, b)", "urem(c, d)", "sdiv(c, d)")]
    assert max(len(program.instructions) for program in programs) <= 4
    assert_right(programs)


def test_a_branch_skips_each_lane_that_is_off():
    names = "m: vec(4, i1); s: vec(4, i16); "
    programs = [
        compiled(names + text, V3) for text in ("masked_store(memory, p, s, m)", "masked_load(memory, p, m, s)")
    ]
    assert not [program for program in programs if "cmov" in program.assembly()]
    assert_right(programs)


def test_code_with_branches_and_narrow_divisions_is_verified():
    for text in ("select(on, v, w)", "udiv(a, b)", "sdiv(c, d)", "masked_store(memory, p, x, on)"):
        assert compiled(text, V3).verify(text=True), text


@pytest.mark.parametrize("target", [V3, NEON])
def test_logic_on_mask_arguments_needs_no_true_masks(target):
    program = from_llvm("<4 x i1>", "<4 x i1> %m, <4 x i1> %n", "%r = xor <4 x i1> %m, %n; ret <4 x i1> %r", target)
    assert len(program.instructions) == 1
    assert_right([program])


@pytest.mark.parametrize("target", [V3, NEON])
def test_open_lanes_of_a_result_are_not_filled(target):
    mask = "<4 x i32> <i32 0, i32 1, i32 poison, i32 poison>"
    body = f"%r = shufflevector <2 x i32> %v, <2 x i32> poison, {mask}; ret <4 x i32> %r"
    program = from_llvm("<4 x i32>", "<2 x i32> %v", body, target)
    assert not program.instructions
    assert_right([program])


@pytest.mark.parametrize("target", [V3, NEON])
def test_one_lane_of_vector_work_is_computed_on_scalars(target):
    program = compiled("extract_element(splat(x, vec(4, i32)) * splat(y, vec(4, i32)) + 7, 2)", target)
    assert len(program.instructions) <= 2
    assert_right([program])


@pytest.mark.parametrize("target", [V3, NEON, "riscv64"])
def test_a_bound_that_is_taken_twice_is_taken_once(target):
    once = "%r = call float @llvm.minnum.f32(float %x, float 1.0); ret float %r"
    twice = "%a = call float @llvm.minnum.f32(float %x, float 2.0); " + once.replace("%x", "%a")
    programs = [from_llvm("float", "float %x", body, target) for body in (once, twice)]
    assert mnemonics(programs[0]) == mnemonics(programs[1])
    assert_right(programs)


@pytest.mark.parametrize("target", ["x86-64-v2", V3])
def test_accesses_lane_by_lane_move_the_mask_once(target):
    names = "m: vec(2, i1); s: vec(2, i64); "
    texts = "masked_store(memory, p, s, m)", "masked_load(memory, p, m, s)"
    programs = [compiled(names + text, target) for text in texts]
    assert all(program.assembly().count("movmsk") <= 1 for program in programs)
    assert programs[0].verify(text=True)
    assert_right(programs)


def test_a_mask_of_two_registers_is_narrowed_once():
    program = compiled("s: vec(4, i64); t: vec(4, i64); masked_store(memory, p, s, slt(t, 0))", "x86-64-v2")
    assert "packsswb" not in mnemonics(program)
    assert_right([program])


@pytest.mark.parametrize("order", ["0, 4, 5, 6", "4, 0, 1, 2"])
def test_a_permutation_overwrites_the_table_that_is_in_the_result_register(order):
    program = compiled(f"s: vec(4, i64); t: vec(4, i64); shuffle(s, t, mask=({order}))", "x86-64-v4")
    assert len(program.instructions) <= 2
    assert_right([program])


def test_the_bits_above_an_odd_result_are_not_cleared():
    body = "%a = trunc i32 %x to i5; %b = trunc i32 %y to i5; %r = add i5 %a, %b; ret i5 %r"
    program = from_llvm("i5", "i32 %x, i32 %y", body, NEON)
    assert mnemonics(program) == ["add"]
    assert_right([program])


def test_a_register_whose_lanes_are_all_open_is_not_written():
    mask = ", ".join(["i32 0", "i32 1", "i32 2", "i32 3", *["i32 poison"] * 4])
    body = f"%r = shufflevector <4 x i32> %v, <4 x i32> poison, <8 x i32> <{mask}>; ret <8 x i32> %r"
    program = from_llvm("<8 x i32>", "<4 x i32> %v", body, NEON)
    assert not program.instructions
    assert program.verify(text=True)
    assert_right([program])


@pytest.mark.parametrize("lanes", [2, 8])
def test_a_narrower_result_overwrites_its_source(lanes):
    program = compiled(f"s: vec({lanes}, i64); sitofp(s, f32)", "riscv64")
    assert not [name for name in mnemonics(program) if name.startswith("vmv")]
    assert program.verify(text=True)
    assert_right([program])


def test_a_move_clears_the_upper_half_even_from_unaligned_memory():
    mask = [0, 1, 2, 3, -2, -2, -2, -2]
    programs = [compiled(f"shuffle({low}, mask={mask})", V3) for low in ("v", "load(memory, p, vec(4, i32))")]
    assert [len(program.instructions) for program in programs] == [1, 1]
    assert all(program.verify(text=True) for program in programs)
    assert_right(programs)


def test_a_shift_left_undoes_an_exact_shift_right():
    body = "%a = ashr exact <2 x i32> %v, <i32 3, i32 4>; %r = shl <2 x i32> %a, <i32 5, i32 7>; ret <2 x i32> %r"
    program = from_llvm("<2 x i32>", "<2 x i32> %v", body, V3)
    assert len(program.instructions) == 1
    assert list(program.evaluate(v=[24, 48])) == [96, 384]


@pytest.mark.parametrize("target", [V3, NEON])
def test_the_bytes_of_several_fields_are_stored_as_those_fields(target):
    state, p, c, x = memory, bits_of(var("p", ptr)), var("c", i16), var("x", i32)
    pieces = [trunc(lshr(field, shift), i8) for field in (c, x) for shift in range(field.type.bits - 8, -1, -8)]
    for at, piece in enumerate([const(7, i8), *pieces]):
        state = store(state, p + at, piece)
    program = optimize(state, target)
    assert sum("[" in line.text for line in program.instructions) == 3
    assert_right([program])


@pytest.mark.parametrize("target", [V3, "riscv64"])
def test_a_difference_of_products_needs_no_negation(target):
    program = compiled("g: f32; h: f32; k: f32; fma(f, g, h * fneg(k))", target)
    assert len(program.instructions) == 2
    assert_right([program])


def test_a_soft_threshold_takes_away_a_clamp():
    program = compiled("s: vec(8, i16); m = umax(abs_(s), 20); select(slt(s, 0), 20 - m, m + -20)", NEON)
    assert [name for name in mnemonics(program) if name not in ("movi", "mvni", "ldr")] == ["smax", "smin", "sub"]
    assert_right([program])


def test_masks_that_are_counted_are_narrowed_once():
    counts = " + ".join(f"zext(ult({bound}, s), i8)" for bound in (9, 99, 999, 9999))
    program = compiled(f"s: vec(8, i16); 1 + {counts}", V3)
    assert mnemonics(program).count("vpacksswb") == 1
    assert_right([program])


@pytest.mark.parametrize("target", [V3, NEON])
def test_one_condition_guards_a_whole_vector(target):
    names = "s: vec(16, i8); all = splat(slt(x, y), vec(16, i1)); "
    stored, loaded = (
        compiled(names + text, target) for text in ("masked_store(memory, p, s, all)", "masked_load(memory, p, all, s)")
    )
    assert len(stored.instructions) <= 4
    assert len(loaded.instructions) <= 12
    assert_right([stored, loaded], 12)


def test_a_long_function_widens_its_stride_once():
    rows = [
        f"%o{at} = mul nsw i32 %stride, {at}; %w{at} = sext i32 %o{at} to i64; "
        f"%p{at} = getelementptr i8, ptr %p, i64 %w{at}; store <4 x i32> %v, ptr %p{at}, align 1; "
        for at in range(1, 17)
    ]
    program = from_llvm("void", "ptr %p, i32 %stride, <4 x i32> %v", "".join(rows) + "ret void", V3)
    assert mnemonics(program).count("movsxd") == 1
