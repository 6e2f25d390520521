"""`eqsel opt`: what it cuts out, what it leaves, and that whole programs print the same."""

import json
import re
import sys

import pytest

from eqsel import read_llvm
from eqsel.cli import main
from eqsel.integrate.ir.module import Module
from eqsel.integrate.opt.arithmetic import regions

from support.embedding import OPTIONS
from support.machines import MACHINES
from support.paths import ROOT
from support.tools import need, tool

PROGRAMS = ROOT / "examples" / "programs"
CASES = ROOT / "tests" / "execution" / "opt_cases"
SCALE = """
void scale(short *restrict out, const short *in, short gain, int count) {
  for (int i = 0; i < count; i++) {
    int x = (in[i] * gain + 16384) >> 15;
    out[i] = x < -32768 ? -32768 : x > 32767 ? 32767 : x;
  }
}
"""
OTHERS = """
int distance(const unsigned char *a, const unsigned char *b, int count) {
  int sum = 0;
  for (int i = 0; i < count; i++) sum += __builtin_abs(a[i] - b[i]);
  return sum;
}
int jumps(int at) {
  static void *places[] = {&&one, &&two};
  goto *places[at];
  one: __asm__ volatile("nop"); return 1;
  two: return 2;
}
"""


def module_of(source, *options):
    return tool("clang-22", "-O2", "-S", "-emit-llvm", "-o-", *options, "-xc", "-", stdin=source.encode()).decode()


def definitions(text):
    return {name: str(function) for name, function in Module.parse(text).definitions.items()}


@pytest.fixture
def opt(tmp_path, capsys):
    def run(module, target, *options):
        (tmp_path / "in.ll").write_text(module)
        files = [str(tmp_path / "in.ll"), "-o", str(tmp_path / "out.ll")]
        assert main(["opt", *files, *(["-t", target] if target else []), "--json", "-j1", *options]) == 0
        tool("opt-22", "-passes=verify", "-disable-output", tmp_path / "out.ll")
        return (tmp_path / "out.ll").read_text(), json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize(
    ("name", "profile", "options"),
    [
        ("mixer.c", "x86-64-v3", ["-march=x86-64-v3", "-g"]),
        ("mixer.c", "x86-64-v2", ["-march=x86-64-v2"]),
        ("mixer.c", "x86-64-v4", ["-march=x86-64-v4", "-fno-discard-value-names"]),
        ("decoder.c", "x86-64-v3", ["-march=x86-64-v3"]),
        ("compositor.cpp", "x86-64-v3", ["-march=x86-64-v3"]),
        ("mixer.c", "aarch64", OPTIONS["aarch64"]),
        ("mixer.c", "riscv64", OPTIONS["riscv64"]),
    ],
)
def test_program_prints_the_same(name, profile, options, opt, tmp_path):
    machine = MACHINES[profile]
    clang = ["clang++-22" if name.endswith("pp") else "clang-22", f"--target={machine.triple}", "-O2", *options]
    module = tool(*clang, "-S", "-emit-llvm", "-o-", PROGRAMS / name).decode()
    improved, report = opt(module, None)
    assert any(row["in_loop"] for row in report["replacements"])
    assert all(row["eqsel"]["cycles"] < row["llvm"]["cycles"] for row in report["replacements"])
    for program, text in {"before": module, "after": improved}.items():
        tool(*clang, "-static", "-xir", "-", "-o", tmp_path / program, stdin=text.encode())
    for _, runner in machine.runners:
        assert tool(*runner, tmp_path / "after", 40) == tool(*runner, tmp_path / "before", 40)


def test_the_rest_stays_as_it_was(opt):
    """By itself the sum's region looks dear for LLVM, which in its loop makes it one instruction."""
    module = module_of(SCALE + OTHERS, "--target=x86_64-linux-gnu", "-march=x86-64-v3")
    improved, report = opt(module, "x86-64-v3")
    before, after = definitions(read_llvm(module).text), definitions(improved)
    assert [name for name in before if before[name] != after[name]] == ["scale"]
    assert {row["function"] for row in report["replacements"]} == {"scale"}
    assert "vpmulhrsw" in improved
    assert opt(module, "x86-64-v3", "-f", "jumps")[0] == read_llvm(module).text
    assert not opt(improved, "x86-64-v3", "-f", "distance")[1]["replacements"]


@pytest.mark.parametrize(
    ("source", "options", "target", "reason"),
    [
        (SCALE, ["-O0"], "x86-64-v3", "-O0"),
        (SCALE, ["-march=x86-64-v3"], "x86-64-v2", "built with avx"),
        (SCALE, [], "x86-64-v3", "build it with -march=x86-64-v2"),
        (SCALE, ["-march=sandybridge"], None, "built with avx"),
        (SCALE, ["-march=x86-64-v3", "-mno-popcnt"], None, "without popcnt"),
        (SCALE, ["-march=x86-64-v3"], "x86-64-v3-fma", "round differently"),
        (SCALE, ["-march=x86-64-v3", "-fsanitize=address"], None, "sanitize"),
    ],
)
def test_function_that_cannot_take_the_instructions_is_left(source, options, target, reason, opt):
    module = module_of(source, "--target=x86_64-linux-gnu", *options)
    improved, report = opt(module, target)
    assert reason in report["skipped"]["scale"]
    assert improved == read_llvm(module).text


@pytest.mark.parametrize(
    ("options", "target", "wanted", "unwanted"),
    [
        (["-march=x86-64-v2"], "x86-64-v4", "pmulhrsw", "vpmulhrsw"),
        (["-march=x86-64-v4", "-mprefer-vector-width=512"], "x86-64-v3", "vpmulhrsw", ":g}"),
        (["-march=znver2"], None, "vpmulhrsw", ":g}"),
    ],
)
def test_function_gets_only_features_that_it_and_the_target_have(options, target, wanted, unwanted, opt):
    module = module_of(SCALE, "--target=x86_64-linux-gnu", *options)
    improved, _ = opt(module, target)
    assert wanted in improved and unwanted not in improved
    assert re.findall(r'"target-.*', improved) == re.findall(r'"target-.*', module)


RISCV = "--target=riscv64-linux-gnu -march=rv64gcv_zba_zbb_zbs -mno-relax -mrvv-vector-bits=256"


@pytest.mark.parametrize(
    ("name", "options", "function", "reason"),
    [
        ("clones.c", "--target=x86_64-linux-gnu", "q15.default.1", "-march=x86-64-v2"),
        ("lto_a.c", "--target=x86_64-linux-gnu", "q15", "-march=x86-64-v2"),
        ("fenv.c", "--target=x86_64-linux-gnu -march=x86-64-v3", "quot", "strictfp"),
        ("streaming.c", "--target=aarch64-linux-gnu -march=armv9-a+sme", "q15", "aarch64_pstate_sm_body"),
        ("rvv_bits.c", RISCV, "q15", "-mrvv-vector-bits"),
    ],
)
def test_function_whose_needs_or_rounding_would_change_is_left(name, options, function, reason, opt):
    module = tool("clang-22", "-w", "-O2", *options.split(), "-S", "-emit-llvm", "-o-", CASES / name).decode()
    improved, report = opt(module, None)
    assert reason in report["skipped"][function]
    assert definitions(improved)[function] == definitions(read_llvm(module).text)[function]


@pytest.mark.parametrize("target", ["sm_90", "gfx1100"])
def test_gpu_function_that_flushes_denormals_is_left(target, opt):
    module = (CASES / "flush_to_zero.ll").read_text()
    assert "denormal" in opt(module, target)[1]["skipped"]["f"]
    assert opt(re.sub(r'"denormal.*"', "", module), target)[1]["replacements"]


def test_constants_are_in_reach_in_a_large_section(opt, tmp_path):
    clang = ["clang-22", "-w", "-O2", "--target=aarch64-linux-gnu", "-mcpu=neoverse-n1"]
    improved, _ = opt(tool(*clang, "-S", "-emit-llvm", "-o-", CASES / "large_text.c").decode(), None)
    assert ".4byte" in improved
    tool(*clang, "-c", "-xir", "-", "-o", tmp_path / "large.o", stdin=improved.encode())


def test_module_for_another_machine_is_refused(tmp_path, capsys):
    for triple, message in [("aarch64-linux-gnu", "is for aarch64"), ("x86_64-pc-windows-msvc", "calling convention")]:
        (tmp_path / "in.ll").write_text(f'target triple = "{triple}"')
        assert main(["opt", str(tmp_path / "in.ll"), "-t", "x86-64-v3"]) == 2
        assert message in capsys.readouterr().err


def cut(text):
    module = Module.parse(read_llvm(text).text)
    found = regions(module, module.definitions["f"])
    return [([member.name for member in region.members], region.inputs, region.outputs) for region in found]


def test_region_ends_where_memory_needs_it_and_takes_along_what_is_ready():
    assert cut("""
define void @f(ptr %p, <4 x i32> %x) {
  %a = add <4 x i32> %x, %x
  store <4 x i32> %a, ptr %p
  call void @may_exit()
  %ready = mul <4 x i32> %a, %a
  %traps = udiv <4 x i32> %x, %a
  %loaded = load <4 x i32>, ptr %p
  %late = sub <4 x i32> %ready, %loaded
  %last = xor <4 x i32> %late, %traps
  store <4 x i32> %last, ptr %p
  ret void
}
declare void @may_exit()""") == [
        (["%a", "%ready"], ["%x"], ["%a", "%ready"]),
        (["%traps", "%late", "%last"], ["%x", "%a", "%ready", "%loaded"], ["%last"]),
    ]


def test_region_in_a_loop_sees_how_its_invariants_were_made():
    assert cut("""
define void @f(ptr %p, i8 %k, i1 %again) {
  %wide = zext i8 %k to i32
  %first = insertelement <4 x i32> poison, i32 %wide, i64 0
  %all = shufflevector <4 x i32> %first, <4 x i32> poison, <4 x i32> zeroinitializer
  br label %loop
loop:
  %x = load <4 x i32>, ptr %p
  %y = mul <4 x i32> %x, %all
  store <4 x i32> %y, ptr %p
  br i1 %again, label %loop, label %end
end:
  ret void
never:
  %own = add <4 x i32> %own, %own
  br label %never
}""")[-1] == (["%y"], ["%k", "%x"], ["%y"])


def test_benchmark_compares_results_and_times_kernels():
    need("clang-22")
    script = PROGRAMS.parents[1] / "benchmarks" / "processor.py"
    table = tool(sys.executable, script, "x86-64-v2", "mix3_saturate", "transpose4x4_f32").decode()
    assert re.search(r"`mix3_saturate`( \| \d+\.\d\d){4}", table) and "Geometric mean of 2" in table
