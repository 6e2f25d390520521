"""LLVM's flags and address spaces make code cheaper, and only where they promise enough."""

from itertools import product

import pytest

from eqsel import evaluate, optimize, read_llvm

from support.differential import assert_right


def read(signature, *lines):
    result = signature.partition(" @")[0]
    return read_llvm("\n".join([f"define {signature} {{", *lines, f"ret {result} %r", "}"]))["f"]


def mnemonics(function, profile):
    return [each.mnemonic for each in optimize(function, profile).instructions if "param" not in each.mnemonic]


def _extended(line, extension="sext", *more):
    return read("i16 @f(i8 %a, i8 %b)", f"%x = {line}", *more, f"%r = {extension} i8 {'%y' if more else '%x'} to i16")


@pytest.mark.parametrize(
    ("line", "extension", "exact"),
    [
        ("add nsw i8 %a, %b", "sext", lambda a, b: a + b),
        ("sub nsw i8 %a, %b", "sext", lambda a, b: a - b),
        ("mul nsw i8 %a, %b", "sext", lambda a, b: a * b),
        ("shl nsw i8 %a, 3", "sext", lambda a, b: a << 3),
        ("sub nuw i8 %a, %b", "zext", lambda a, b: a % 256 - b % 256),
        ("mul nuw i8 %a, %b", "zext", lambda a, b: a % 256 * (b % 256)),
    ],
)
def test_the_other_reading_agrees_wherever_nothing_wraps(line, extension, exact):
    function = _extended(line, extension)
    assert function.other_reading.results != function.results
    for a, b in product((-128, -9, -1, 0, 2, 13, 127), repeat=2):
        if exact(a, b) in (range(-128, 128) if extension == "sext" else range(256)):
            assert evaluate(function.other_reading.results, a=a, b=b) == (exact(a, b),)


@pytest.mark.parametrize(
    "function",
    [_extended("add nuw i8 %a, %b"), _extended("add nsw i8 %a, %b", "sext", "%y = freeze i8 %x")],
    ids=["another flag", "frozen"],
)
def test_a_flag_that_promises_too_little_is_dropped(function):
    assert function.other_reading.results == function.results


@pytest.mark.parametrize(("profile", "wanted"), [("sm_90", "mul.wide.s32"), ("aarch64", "smull")])
def test_a_product_that_cannot_wrap_is_widened(profile, wanted):
    assert mnemonics(read("i64 @f(i32 %a, i32 %b)", "%x = mul nsw i32 %a, %b", "%r = sext i32 %x to i64"), profile) == [
        wanted
    ]


@pytest.mark.parametrize(("poison", "wanted"), [("true", ["v_ffbh_u32"]), ("false", ["v_ffbh_u32", "v_min_u32"])])
def test_a_count_that_is_poison_at_zero_needs_no_fix_up(poison, wanted):
    assert mnemonics(read("i32 @f(i32 %a)", f"%r = call i32 @llvm.ctlz(i32 %a, i1 {poison})"), "gfx600") == wanted


def test_shifts_are_a_rotation_unless_one_is_frozen():
    def rotation(through):
        shifts = "%m = sub i32 32, %n", "%u = shl i32 %a, %m", "%d = lshr i32 %a, %n"
        return read("i32 @f(i32 %a, i32 %n)", *shifts, f"%v = {through}", "%r = add i32 %v, %d")

    assert mnemonics(rotation("bitcast i32 %u to i32"), "gfx1100") == ["v_alignbit_b32"]
    assert "v_alignbit_b32" not in mnemonics(rotation("freeze i32 %u"), "gfx1100")


def test_a_frozen_undef_is_one_value():
    lines = "%u = freeze i8 undef", "%s = select i1 %on, i8 %a, i8 %u", "%r = sub i8 %s, %u"
    assert evaluate(read("i8 @f(i8 %a, i1 %on)", *lines).results, a=5, on=0) == (0,)


@pytest.mark.parametrize(("first", "second"), [*product(("", "contract"), repeat=2)])
def test_a_product_is_fused_only_if_both_sides_allow(first, second):
    lines = f"%x = fmul {first} float %a, %b", f"%r = fsub {second} float %c, %x"
    wanted = ["fmsub"] if first and second else ["fmul", "fsub"]
    assert mnemonics(read("float @f(float %a, float %b, float %c)", *lines), "aarch64") == wanted


@pytest.mark.parametrize("flag", ["nnan", ""])
def test_a_median_of_numbers_is_one_instruction(flag):
    steps = {"x": ("min", "a", "b"), "y": ("max", "a", "b"), "z": ("min", "y", "c"), "r": ("max", "x", "z")}
    lines = [f"%{to} = call {flag} float @llvm.{op}num(float %{a}, float %{b})" for to, (op, a, b) in steps.items()]
    function = read("float @f(float %a, float %b, float %c)", *lines)
    assert (mnemonics(function, "gfx1100") == ["v_med3_f32"]) == bool(flag)
    for profile in ("gfx1100", "aarch64"):
        program = optimize(function, profile)
        for a, b, c in product((-1.0, 2.0, 3.0), repeat=3):
            assert program.evaluate(a=a, b=b, c=c) == sorted((a, b, c))[1]


@pytest.mark.parametrize("flag", ["fast", "contract"])
def test_two_products_of_halves_are_a_dot_product_only_if_they_may_be_inexact(flag):
    lines = [f"%w{x} = fpext <2 x half> %{x} to <2 x float>" for x in "ab"]
    lines += [f"%{x}{at} = extractelement <2 x float> %w{x}, i32 {at}" for x in "ab" for at in (0, 1)]
    lines += [f"%m{at} = fmul {flag} float %a{at}, %b{at}" for at in (0, 1)]
    lines += [f"%s = fadd {flag} float %m0, %c", f"%r = fadd {flag} float %s, %m1"]
    function = read("float @f(<2 x half> %a, <2 x half> %b, float %c)", *lines)
    assert (mnemonics(function, "gfx1100") == ["v_dot2_f32_f16"]) == (flag == "fast")
    program = optimize(function, "gfx1100")
    assert program.evaluate(a=(2, 3), b=(5, 7), c=1) == 32
    assert (program.verify(seconds=1).status == "approximate") == (flag == "fast")


@pytest.mark.parametrize(
    ("profile", "shape", "wanted"),
    [
        ("riscv64", "8", "vfredusum.vs"),
        ("riscv64", "vscale x 32", "vfredusum.vs"),
        ("aarch64-sve2", "vscale x 8", "faddv"),
        ("aarch64", "8", "faddp"),
        ("x86-64-v3", "11", "vaddps"),
    ],
)
def test_a_reassociating_sum_need_not_go_in_order(profile, shape, wanted):
    lines = (
        f"%v = sitofp <{shape} x i8> %a to <{shape} x float>",  # whose sum is exact in any order
        f"%r = call reassoc float @llvm.vector.reduce.fadd(float 3.0, <{shape} x float> %v)",
    )
    function = read(f"float @f(<{shape} x i8> %a)", *lines)
    assert wanted in mnemonics(function, profile)
    program, lanes = optimize(function, profile), range(int(shape.split()[-1]))
    assert program.evaluate(a=list(lanes)) == 3 + sum(lanes)
    assert_right([program])


@pytest.mark.parametrize(("profile", "wanted"), [("gfx1100", "global_"), ("sm_90", ".global."), ("gfx600", "buffer_")])
def test_global_pointers_use_global_accesses(profile, wanted):
    lines = ["%at = getelementptr i8, ptr addrspace(1) %p, i64 32", "%v = load <8 x i32>, ptr addrspace(1) %at"]
    lines += ["store <8 x i32> %v, ptr addrspace(1) %p", "%r = load i32, ptr %q"]
    function = read("i32 @f(ptr addrspace(1) %p, ptr %q)", *lines)
    assert sum(wanted in each for each in mnemonics(function, profile)) == 4 + (profile == "gfx600")
    assert_right([optimize(function, profile)])


@pytest.mark.parametrize(("align", "count"), [(16, 1), (4, 2)])
@pytest.mark.parametrize("profile", ["gfx600", "x86-64-v3"])
def test_three_lanes_are_loaded_as_four_only_if_aligned(profile, align, count):
    function = read("<3 x i32> @f(ptr %p)", f"%r = load <3 x i32>, ptr %p, align {align}")
    program = optimize(function, profile)
    assert sum("[rdi" in each.text or "_load" in each.text for each in program.instructions) == count
    assert_right([program])
