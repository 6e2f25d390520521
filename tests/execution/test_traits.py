"""Code keeps to what its function and module ask beyond the results: symbols, frames, hardening and float modes."""

import pickle
import re

import pytest

from eqsel import UnsupportedError, optimize, read_llvm
from eqsel import terms as t
from eqsel.cli import main
from eqsel.terms.floating import bits_of

from support.differential import assert_right
from support.machines import MACHINES
from support.tools import tool

CPUS = {"x86-64-v3": "x86_64", "aarch64": "aarch64", "aarch64-sve2": "aarch64", "riscv64": "riscv64"}
FLUSHING = '"denormal-fp-math-f32"="preserve-sign,preserve-sign"'
ORDINARY = """
inline int square(int a) { return a * a; }
extern "C" {
__attribute__((used)) static int kept(int a) { return square(a) + 1; }
extern const short table[4] = {1, 2, 3, 9};
int counter = 7, zeros[100];
__attribute__((visibility("hidden"), section(".text.hot"), aligned(64))) int hid(int a) { return a * 5 + table[a & 3]; }
int other(int) __attribute__((alias("hid")));
}
template <class T> T twice(T a) { return a + a; }
template int twice(int);
"""
USUAL_FLAGS = "-g -fPIC -ffunction-sections -fstack-clash-protection -fstack-protector-strong -fno-omit-frame-pointer"
OWN_FLAGS = {
    "x86-64-v3": "-fcf-protection -mno-red-zone -mgeneral-regs-only",
    "aarch64": "-mbranch-protection=pac-ret+leaf+bti -ffixed-x18 -ffixed-x9 -ffast-math",
    "riscv64": "-ffixed-x13 -ffast-math -flto",
}


def program(text, profile):
    return optimize(read_llvm(text)["f"], profile, effort="quick")


def binary(operation, type_, attributes=""):
    return (
        f"define {type_} @f({type_} %a, {type_} %b) {attributes} {{ %r = {operation} {type_} %a, %b\n ret {type_} %r }}"
    )


def crowded(type_, count, attributes):
    """Every load comes before the first store, so all the values are live at once."""
    lines = []
    for at in range(count):
        lines += [
            f"%p{at} = getelementptr {type_}, ptr %p, i64 {at % 3}",
            f"%l{at} = load {type_}, ptr %p{at}, align 8",
        ]
        lines.append(f"store i8 {at}, ptr %q")
    lines += [f"store {type_} %l{at}, ptr %r, align 8\n store i8 {at}, ptr %q" for at in range(count)]
    return f"define void @f(ptr %p, ptr %q, ptr %r) {attributes} {{\n" + "\n".join(lines) + "\n ret void }"


def built(profile, folder, caller, assembly):
    """Links with the GNU tools, and returns what the program prints."""
    (folder / "main.c").write_text(caller)
    (folder / "f.s").write_text(assembly)
    tool(
        f"{CPUS[profile]}-linux-gnu-gcc",
        "-O1",
        "-static",
        "-funwind-tables",
        folder / "main.c",
        folder / "f.s",
        "-o",
        folder / "main",
    )
    return tool(*MACHINES[profile].runners[-1][1], folder / "main").decode()


@pytest.mark.parametrize("profile", OWN_FLAGS)
def test_an_ordinary_build_keeps_its_symbols(profile, tmp_path):
    flags = f"--target={CPUS[profile]}-linux-gnu -O2 {USUAL_FLAGS} {OWN_FLAGS[profile]}".split()
    tool("clang-22", *flags, "-S", "-emit-llvm", "-xc++", "-", "-o", tmp_path / "f.ll", stdin=ORDINARY.encode())
    assert main(["compile", str(tmp_path / "f.ll"), "-t", profile, "-o", str(tmp_path / "f.s")]) == 0
    tool("clang-22", flags[0], "-c", tmp_path / "f.s", "-o", tmp_path / "ours.o")
    tool("clang-22", *flags, "-fno-lto", "-c", tmp_path / "f.ll", "-o", tmp_path / "theirs.o")

    def summary(name):
        listing = tool("llvm-readelf-22", "-sgnW", tmp_path / name).decode()
        symbols = re.findall(r"(FUNC|OBJECT) +(\w+) +(\w+) +\d+ (\w+)\n", listing)
        return sorted(symbols), re.findall(r"COMDAT.*(\[\w+\])", listing), re.findall(r"feature: .*", listing)

    assert summary("ours.o") == summary("theirs.o")
    assert re.search(r"\.text\.hot .* 64\n", tool("llvm-readelf-22", "-SW", tmp_path / "ours.o").decode())
    caller = """#include <stdio.h>
        extern int counter, zeros[100], other(int); extern const short table[4];
        int main(void) { zeros[99]++; printf("%d %d %d %d", other(7), counter++, table[3], zeros[99]); }"""
    assembly = (tmp_path / "f.s").read_text()
    assert built(profile, tmp_path, caller, assembly) == "44 7 9 1"
    assert {"x86-64-v3": "endbr64", "aarch64": "hint #25", "riscv64": "addi s0, sp"}[profile] in assembly


@pytest.mark.parametrize(
    ("language", "arch", "profile"), [("cuda", "--cuda-gpu-arch", "sm_80"), ("hip", "--offload-arch", "gfx1100")]
)
def test_device_functions_compile(language, arch, profile, tmp_path):
    source = b"#define D __attribute__((device))\nD int n = 3; D float f(float a, float b) { return a / b; }"
    flags = [
        "-O2",
        "-S",
        "-emit-llvm",
        "--cuda-device-only",
        "-nogpulib",
        "-nogpuinc",
        "-fgpu-rdc",
        "-fgpu-flush-denormals-to-zero",
    ]
    tool("clang-22", "-x", language, *flags, f"{arch}={profile}", "-", "-o", tmp_path / "f.ll", stdin=source)
    assert main(["compile", str(tmp_path / "f.ll"), "-t", profile, "-o", str(tmp_path / "f.s")]) == 0
    assembly = (tmp_path / "f.s").read_text()
    MACHINES[profile].assemble(assembly, tmp_path / "f.o")
    assert re.search(r"div\.rn\.ftz\.f32|(?s:s_denorm_mode 15.*v_fma.*s_denorm_mode 12.*v_div_fmas)", assembly)


def test_what_cannot_be_written_is_reported(tmp_path, capsys):
    (tmp_path / "f.ll").write_text("@own = thread_local global i32 0\n" + binary("add", "i32"))
    command = ["compile", str(tmp_path / "f.ll"), "-t", "aarch64"]
    for more, status, writes in (([], 1, False), (["--keep-going"], 1, True), (["--emit", "c"], 0, True)):
        assert main([*command, *more]) == status
        printed = capsys.readouterr()
        assert "@own" in printed.err and bool(printed.out) == writes


@pytest.mark.parametrize("profile", CPUS)
def test_frames_with_a_pointer_probes_and_reserved_registers_run(profile):
    attributes = '"frame-pointer"="all" "probe-stack"="inline-asm" "target-features"="+reserve-x9,+reserve-r9"'
    programs = [
        program(crowded(type_, count, attributes), profile) for type_, count in (("i64", 40), ("<4 x i32>", 100))
    ]
    assert_right(programs, trials=2)
    reserved = {"x86-64-v3": "r9", "riscv64": "s1"}.get(profile, "[wx]9")
    assert not re.search(rf"\b{reserved}\b", programs[0].assembly())
    assert re.search(r"mov qword ptr \[rsp \+ 0\], rax|str xzr, \[sp|sd zero, 0\(t5\)", programs[1].assembly())


@pytest.mark.parametrize("attributes", ["", '"frame-pointer"="all" "sign-return-address"="all"'])
@pytest.mark.parametrize("profile", CPUS)
def test_an_unwinder_gets_from_a_fault_to_the_caller(profile, attributes, tmp_path):
    caller = """#include <signal.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <unwind.h>
        void f(void *, void *, void *); int main(void);
        static _Unwind_Reason_Code step(struct _Unwind_Context *c, void *_) {
          if (_Unwind_GetRegionStart(c) == (_Unwind_Ptr)main) printf("main");
          return _URC_NO_REASON; }
        static void caught(int _) { _Unwind_Backtrace(step, 0); exit(0); }
        int main(void) { static long data[9]; signal(SIGSEGV, caught); f(data, data, 0); return 1; }"""
    assert built(profile, tmp_path, caller, program(crowded("i64", 40, attributes), profile).assembly()) == "main"


def test_a_frame_of_vector_registers_is_described_by_their_length(tmp_path):
    MACHINES["riscv64"].assemble(program(crowded("<4 x i32>", 40, ""), "riscv64").assembly(), tmp_path / "f.o")
    assert re.search(r"CFA=.*VLENB\+0, DW_OP_mul", tool("llvm-dwarfdump-22", "--eh-frame", tmp_path / "f.o").decode())


@pytest.mark.parametrize(
    ("text", "profile", "reason"),
    [
        (binary("add", "<4 x i32>", '"target-features"="-sse2"'), "x86-64-v2", "without sse2"),
        (binary("add", "<8 x i32>", '"target-features"="+sse2"'), "x86-64-v3", "in several registers"),
        (binary("fadd", "float", "noimplicitfloat"), "riscv64", "noimplicitfloat"),
        (binary("fadd", "float", '"target-features"="-fp-armv8"'), "aarch64", "without fp-armv8"),
        (binary("add", "i64", '"target-features"="+reserve-x1"'), "aarch64", "reserves x1"),
        (binary("add", "<8 x i32>", "vscale_range(4,4)"), "riscv64", "other vector registers"),
        (binary("add", "i32", '"target-features"="+wavefrontsize64"'), "gfx1100", "waves of 64"),
        (binary("fdiv", "float", '"denormal-fp-math"="dynamic"'), "gfx1100", "denormal mode"),
        (binary("fadd", "double", '"denormal-fp-math"="preserve-sign"'), "sm_90", "not f64"),
        (binary("fadd", "bfloat", FLUSHING), "aarch64", "computed as float"),
        (crowded("i64", 1, '"target-features"="+strict-align"'), "aarch64", "-mstrict-align"),
        (
            "define i8 @f(<16 x i8> %v, i32 %i) noredzone { %r = extractelement <16 x i8> %v, i32 %i\n ret i8 %r }",
            "x86-64-v2",
            "red zone",
        ),
    ],
)
def test_code_that_would_break_a_trait_is_refused(text, profile, reason):
    with pytest.raises(UnsupportedError, match=reason):
        program(text, profile).assembly()


def test_a_flushed_division_is_not_turned_into_a_product_with_a_denormal():
    text = f"define float @f(float %a) {FLUSHING} {{ %r = fdiv float %a, 0x47E0000000000000\n ret float %r }}"
    flushing = optimize(read_llvm(text)["f"], "x86-64-v3")
    assert "vdivss" in flushing.assembly() and flushing.verify().status == "unknown"


def test_a_name_does_not_earn_a_vzeroupper():
    text = (
        "define <4 x i32> @f(<4 x i32> %a) { %r = add <4 x i32> %a, <i32 1, i32 20, i32 3, i32 4>\n ret <4 x i32> %r }"
    )
    assert "vzeroupper" not in program(text, "x86-64-v2").assembly("symmetric")
    assert "vzeroupper" in program(crowded("<8 x i32>", 1, ""), "x86-64-v3").assembly()


def test_a_bare_triple_promises_no_extension_and_a_profile_declares_its_own():
    halves = binary("fadd", "<8 x half>")
    assert_right([program(halves, "aarch64-linux-gnu")], trials=2)
    for profile in ("aarch64", "aarch64-sve2"):
        assembly = program(halves, profile).assembly()
        assert "fadd v0.8h" in assembly
        tool("llvm-mc-22", "-triple=aarch64", stdin=assembly.encode())


def test_fastcc_has_more_registers_on_riscv():
    parameters = ", ".join(f"i64 %a{at}" for at in range(9))
    assert "mv a0, t3" in program(f"define fastcc i64 @f({parameters}) {{ ret i64 %a8 }}", "riscv64").assembly()
    triple = "define fastcc [3 x i64] @f() { ret [3 x i64] [i64 1, i64 2, i64 3] }"
    assert "li a2, 3" in program(triple, "riscv64").assembly()


@pytest.mark.parametrize(
    ("profile", "align", "offset", "opcode"),
    [
        ("riscv64", 1, 0, "vle8"),
        ("riscv64", 2, 6, "vle8"),
        ("riscv64", 4, 4, "vle32"),
        ("riscv64+zicclsm", 1, 1, "vle32"),
    ],
)
def test_a_vector_access_is_aligned_to_its_elements_on_riscv(profile, align, offset, opcode):
    body = f"%q = getelementptr i8, ptr %p, i64 {offset}\n %v = load <3 x i32>, ptr %q, align {align}"
    chosen = optimize(read_llvm(f"define <3 x i32> @f(ptr %p) {{ {body}\n ret <3 x i32> %v }}")["f"], profile)
    assert re.findall(r"vle\d+", chosen.assembly()) == [opcode]
    if profile in MACHINES:
        assert_right([chosen], trials=2)


@pytest.mark.parametrize("type_", [t.vec(2, t.f32), t.vec(8, t.i16), t.vec(2, t.i32, scalable=True)], ids=str)
def test_a_misaligned_access_with_a_mask_or_an_index_moves_bytes_on_riscv(type_):
    p, x, on = t.var("p", t.ptr), t.var("x", type_), t.var("on", type_.with_bits(1))
    offsets = t.zext(t.var("i", type_.with_bits(8)) & 7, type_.with_bits(64))  # The lanes overlap in part.
    places = [t.splat(bits_of(p), offsets.type) + distance for distance in (offsets, offsets << 3)]
    terms = [
        t.masked_load(t.memory, p, on, x),
        t.masked_store(t.memory, p, x, on),
        t.gather(t.memory, places[0], on, x),
    ]
    programs = [optimize(term, "riscv64") for term in (*terms, *(t.scatter(t.memory, at, x, on) for at in places))]
    assert not re.search(r"v[ls](s?e|[uo]xei)\d+\.v .*\(a\d\).* # e(16|32)", "".join(map(str, programs)))
    assert_right(programs, trials=4)


def test_a_flat_access_takes_an_offset_only_from_an_address_that_is_accessed():
    loads = "%q = getelementptr i32, ptr %p, i64 1\n %r = getelementptr i32, ptr %p, i64 9\n %a = load i32, ptr %q"
    text = f"define i32 @f(ptr %p) {{ {loads}\n %b = load i32, ptr %r\n %c = add i32 %a, %b\n ret i32 %c }}"
    assert re.findall(r"offset:\d+", optimize(read_llvm(text)["f"], "gfx1100").assembly()) == ["offset:32"]


def test_a_negative_offset_comes_last_on_amdgpu(tmp_path):
    body = "%q = getelementptr i32, ptr addrspace(1) %p, i64 -4\n store i32 5, ptr addrspace(1) %q\n ret void"
    assembly = program(f"define void @f(ptr addrspace(1) %p) {{ {body} }}", "gfx1100").assembly()
    assert "off offset:-16" in assembly
    MACHINES["gfx1100"].assemble(assembly, tmp_path / "f.o")


def test_a_double_whose_high_word_is_small_is_no_literal_on_amdgpu():
    text = "define double @f(double %a) { %r = fmul double %a, 0x0000000100000000\n ret double %r }"
    assert not re.search(r"v_mul_f64.*0x1\b", program(text, "gfx1100").assembly())


def test_amdgpu_takes_low_registers_and_exports_how_many():
    assembly = program("define [33 x i32] @f() { ret [33 x i32] zeroinitializer }", "gfx1100").assembly()
    highest = max(map(int, re.findall(r"\bv(\d+)", assembly)))
    assert highest < 40 and f'.set "f.num_vgpr", {highest + 1}\n' in assembly


def test_wide_integers_lie_as_amdgpu_has_them(tmp_path, capsys):
    body = (
        "%q = getelementptr { i64, i128, i64 }, ptr addrspace(1) %p, i64 0, i32 2\n %r = load i64, ptr addrspace(1) %q"
    )
    (tmp_path / "f.ll").write_text(f"define i64 @f(ptr addrspace(1) %p) {{ {body}\n ret i64 %r }}")
    assert main(["compile", str(tmp_path / "f.ll"), "-t", "gfx1100"]) == 0
    assert "offset:24" in capsys.readouterr().out


def test_a_program_that_was_chosen_again_for_alignment_can_be_pickled():
    chosen = optimize(t.load(t.memory, t.var("p", t.ptr), t.vec(3, t.i32)), "riscv64")
    assert "vle8.v" in pickle.loads(pickle.dumps(chosen)).assembly("other")


def test_the_first_generation_aligns_bytes_only_by_a_count_below_four():
    a, b, n = (t.var(name, t.i32) for name in "abn")
    for profile, is_used in (("gfx1100", True), ("gfx600", False)):
        assert ("v_alignbyte_b32" in optimize(t.fshr(a, b, n << 3), profile).assembly()) == is_used


def test_zen_2_does_without_its_slow_deposits():
    x = t.var("x", t.i32)
    gathered = x & 1 | t.lshr(x, 3) & 6 | t.lshr(x, 9) & 8 | t.lshr(x, 20) & 48
    for profile, is_used in (("znver3", True), ("znver2", False)):
        assert ("pext" in optimize(gathered, profile).assembly()) == is_used
