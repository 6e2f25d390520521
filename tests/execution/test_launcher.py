"""`eqsel cc` in real builds: it takes what clang takes, and never leaves a worse result than clang's."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from eqsel.cache import Cache
from eqsel.cli import main
from eqsel.integrate.cc import launching, stages
from eqsel.integrate.cc.jobs import jobs
from eqsel.integrate.opt import vectorising

from support.paths import ROOT
from support.tools import need, tool

CLANG = ["clang-22", "-O2", "-march=x86-64-v3"]
DIGITS = """#include "digits.h"
void to_hex(char *text, const unsigned char *bytes, int count) {
  for (int i = 0; i < count; i++)
    text[2 * i] = DIGITS[bytes[i] >> 4], text[2 * i + 1] = DIGITS[bytes[i] & 15];
}
unsigned mix(const unsigned *words, int count) {
  unsigned state = 1;
  for (int i = 0; i < count; i++) state = (state >> 3) ^ (state + words[i]);
  return state;
}
"""
MAIN = """#include <stdio.h>
void to_hex(char *, const unsigned char *, int);
int main(void) {
  char text[101] = "";
  to_hex(text, (const unsigned char *)"The quick brown fox jumps over the lazy dog, twice", 50);
  puts(text);
}
"""
PRINTED = b"The quick brown fox jumps over the lazy dog, twice".hex().encode() + b"\n"


@pytest.fixture(autouse=True)
def sources(tmp_path, monkeypatch):
    need("clang-22", "opt-22")
    monkeypatch.chdir(tmp_path)
    for name, text in {"digits.c": DIGITS, "main.c": MAIN, "digits.h": '#define DIGITS "0123456789abcdef"\n'}.items():
        Path(name).write_text(text)


def cc(*command):
    """Returns the report."""
    Path("report").write_text("")
    assert main(["cc", "--report", "report", *command]) == 0
    return Path("report").read_text()


def disassembly(path, function):
    return tool("llvm-objdump-22", "--no-leading-addr", f"--disassemble-symbols={function}", path).partition(b">:")[2]


def test_object_has_clangs_code_except_where_eqsel_gains(capfd):
    options = ["-g", "-ffunction-sections", "-MD", "-c", "digits.c"]
    tool(*CLANG, *options, "-o", "plain.o")
    report = cc(*CLANG, *options, "-o", "ours.o")
    assert "digits.c:3: @to_hex: vectorised the loop" in report
    assert "digits.c:8: @mix: left the loop, as each iteration needs the result of the one before" in report
    assert disassembly("ours.o", "mix") == disassembly("plain.o", "mix")
    assert b"vpshufb" in disassembly("ours.o", "to_hex")
    assert Path("ours.d").read_text() == Path("plain.d").read_text().replace("plain.o", "ours.o")
    tool("llvm-dwarfdump-22", "--verify", "ours.o")
    assert capfd.readouterr().err == ""


def test_optimiser_in_two_parts_gives_clangs_own_object(tmp_path):
    """Some of these loops are vectorised only if the second part is given what the first knows of the globals."""
    command = [*CLANG, "-O3", "-c", str(ROOT / "benchmarks/libraries/more_loops/loops.c"), "-o", "loops.o"]
    (job,), _ = jobs(command, tmp_path)
    tool(*command, *stages.dumping(tmp_path, is_recorded=False))
    whole, module = Path("loops.o").read_bytes(), stages.dumped(tmp_path, job, stages.LAST_EARLY_PASS)
    os.remove("loops.o")
    stages.generate_code(job, stages.LatePasses(job, tmp_path).bitcode(module), tmp_path)
    assert Path("loops.o").read_bytes() == whole


def test_report_has_source_lines_without_debug_information():
    assert "digits.c:3: @to_hex: vectorised the loop" in cc(*CLANG, "-c", "digits.c")
    assert b".debug" not in tool("llvm-objdump-22", "-h", "digits.o")


def test_report_has_the_whole_path_of_a_source_in_another_folder(tmp_path, monkeypatch):
    Path("build").mkdir()
    monkeypatch.chdir("build")
    assert f"{tmp_path}/digits.c:3: @to_hex" in cc(*CLANG, "-c", str(tmp_path / "digits.c"))


@pytest.mark.parametrize(("option", "processor"), [("-march=znver2", "znver2"), ("-mtune=znver3", "znver3")])
def test_costs_follow_the_processor(option, processor, monkeypatch):
    machines = []
    monkeypatch.setattr(vectorising, "vectorised", lambda _, machine, *rest: machines.append(machine) or ([], [], []))
    cc(*CLANG, option, "-c", "digits.c")
    assert [model.name.partition("+")[0].partition("-")[0] for model in machines[0].models] == [processor]


def test_several_sources_are_compiled_and_linked_from_a_response_file():
    shutil.move("digits.c", 'odd $name "here".c')
    Path("arguments").write_text("""main.c 'odd $name "here".c' -o program""")
    assert "vectorised the loop" in cc(*CLANG, "@arguments")
    assert tool(Path("program").absolute()) == PRINTED
    assert b"vpshufb" in disassembly("program", "to_hex")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["-O1"], "build it with -O2"),
        (["-flto"], "link-time"),
        (["-fsanitize=address"], "sanitizer"),
        (["-march=x86-64"], "-march=x86-64-v2"),
        (["-E"], "no machine code"),
    ],
)
def test_what_cannot_be_handled_is_left_to_the_compiler(options, reason):
    tool(*CLANG, *options, "-c", "digits.c", "-o", "plain")
    assert reason in cc(*CLANG, *options, "-c", "digits.c", "-o", "ours")
    assert Path("ours").read_bytes() == Path("plain").read_bytes()


def test_load_under_an_invariant_condition_waits_for_it():
    Path("rows.c").write_text("""
    __attribute__((noinline)) void spread(char *out, char *other, const unsigned char *in, const char *bias, int n) {
      for (int i = 0; i < n; i++) {
        out[i] = "0123456789abcdef"[in[i] & 15];
        if (other) other[i] = "0123456789abcdef"[in[i] >> 4] + *bias;
      }
    }
    char out[99], in[99], *volatile none;
    int main(int count, char **words) { spread(out, none, (void *)in, none, 98 + count); return out[98] != '0'; }""")
    assert "vectorised the loop" in cc(*CLANG, "rows.c")
    tool(Path("a.out").absolute())


def test_each_kind_of_packing_is_used_and_right(capfd):
    options = ["-O3", "-g", "-fno-strict-aliasing", str(ROOT / "tests/execution/opt_cases/kinds.c")]
    report = cc(*CLANG, *options, "-o", "ours")
    names = "through_a_scan_order with_alike_variables with_a_guessed_factor transposing with_a_sum_in_memory"
    names += " with_a_guessed_ceiling with_a_guessed_offset"
    for name in names.split():
        assert f"@{name}: vectorised the loop" in report
    assert capfd.readouterr().err == ""
    tool(*CLANG, *options, "-o", "plain")
    assert tool(Path("ours").absolute()) == tool(Path("plain").absolute())


def test_another_compiler_is_just_run():
    need("gcc")
    assert "gcc is not clang" in cc("gcc", "-O2", "-c", "digits.c")
    assert Path("digits.o").exists()


def test_errors_are_the_compilers_own(capfd):
    Path("bad.c").write_text("int f(void) { return missing; }")
    assert main(["cc", *CLANG, "-c", "bad.c"]) == 1
    assert capfd.readouterr().err.count("undeclared identifier") == 1
    assert not Path("bad.o").exists()
    assert main(["cc", "no-such-compiler"]) == main(["cc"]) == 2


def test_failure_in_eqsel_warns_and_keeps_clangs_object(monkeypatch, capfd):
    def broken(*_):
        raise stages.ToolFailed("out of luck")

    monkeypatch.setattr(stages, "generate_code", broken)
    tool(*CLANG, "-c", "digits.c", "-o", "plain.o")
    cc(*CLANG, "-c", "digits.c")
    assert "digits.c has only clang's code, as eqsel failed: out of luck" in capfd.readouterr().err
    assert Path("digits.o").read_bytes() == Path("plain.o").read_bytes()


def test_cache_serves_the_same_source_but_not_a_changed_header(monkeypatch):
    first = cc(*CLANG, "main.c", "digits.c")
    with monkeypatch.context() as patch:
        patch.delattr(stages, "LatePasses")
        assert cc(*CLANG, "main.c", "digits.c") == first
    Path("digits.h").write_text('#define DIGITS "0123456789ABCDEF"\n')
    cc(*CLANG, "main.c", "digits.c")
    assert tool(Path("a.out").absolute()) == PRINTED.upper()


def test_rebuild_runs_only_the_front_end_until_something_changes(monkeypatch):
    command = [*CLANG, "-g", "-Wall", "-MD", "-c", "digits.c"]
    first, made = cc(*command), {name: Path(name).read_bytes() for name in ("digits.o", "digits.d")}
    for name in made:
        os.remove(name)
    with monkeypatch.context() as patch:
        patch.delattr(launching, "_status")
        assert cc(*command) == first
    assert made == {name: Path(name).read_bytes() for name in made}
    Path("digits.h").write_text('#define DIGITS "0123456789ABCDEF"\n')
    cc(*command)
    assert b"ABCDEF" in Path("digits.o").read_bytes()


@pytest.mark.parametrize(
    ("source", "option", "message"),
    [
        ("int f(void) { int unused; return 0; }", "-Wall", "unused variable"),
        ("void g(char *); void f(void) { char big[999]; g(big); }", "-Wframe-larger-than=99", "stack frame size"),
        ("int f(void) { return 0; }", "-lm", "input unused"),
    ],
    ids=["front end", "back end", "driver"],
)
def test_rebuild_repeats_warnings(source, option, message, capfd):
    Path("one.c").write_text(source)
    for _ in range(2):
        cc(*CLANG, option, "-c", "one.c")
        assert capfd.readouterr().err.count(message) == 1


def test_rebuild_reads_and_writes_the_back_ends_own_files():
    Path("data.c").write_text('__asm__(".incbin \\"data\\"");')
    for content in (b"first data", b"other data"):
        Path("data").write_bytes(content)
        cc(*CLANG, "-c", "data.c")
        assert content in Path("data.o").read_bytes()
        cc(*CLANG, "-fstack-usage", "-c", "main.c")
        os.remove("main.su")


def test_cache_is_bounded_and_ignores_damage(tmp_path):
    cache = Cache(tmp_path / "cache", 64_000)
    keys = [cache.key(str(number)) for number in range(200)]
    for key in keys:
        cache.put(key, bytes(1000))
    assert sum(path.stat().st_size for path in cache.folder.glob("*/*")) <= 64_000
    cache.put(keys[0], b"entry")
    assert cache.get(keys[0]) == b"entry"
    path = next(cache.folder.glob(f"*/{keys[0]}"))
    path.write_bytes(path.read_bytes()[:-1])
    assert cache.get(keys[0]) is None


def test_cmake_project_builds_in_parallel():
    """It has C and C++, a library and a program, and the compiler checks that CMake makes first."""
    need("cmake", "make", "clang++-22")
    project, launcher = ROOT / "examples" / "cmake", f"{sys.executable};-m;eqsel;cc"
    settings = {"C_COMPILER": "clang-22", "CXX_COMPILER": "clang++-22", "BUILD_TYPE": "RelWithDebInfo"}
    printed = []
    for build, own in {"plain": "", "ours": launcher}.items():
        chosen = settings | {"C_COMPILER_LAUNCHER": own, "CXX_COMPILER_LAUNCHER": own}
        tool("cmake", "-S", project, "-B", build, *(f"-DCMAKE_{name}={value}" for name, value in chosen.items()))
        environment = os.environ | {"EQSEL_REPORT": str(Path("report").absolute())}
        subprocess.run(["cmake", "--build", build, "-j2"], env=environment, check=True, capture_output=True)
        printed.append(tool(Path(build, "thumbnail").absolute()))
    assert printed[0] == printed[1]
    vectorised = [line for line in Path("report").read_text().splitlines() if "vectorised the loop" in line]
    assert {Path(line.partition(":")[0]).name for line in vectorised} >= {"pixels.c", "thumbnail.cpp"}


def test_what_other_files_left_in_the_cache_changes_no_output(monkeypatch):
    shutil.copy("digits.c", "same.c")
    Path("wider.c").write_text(DIGITS.replace("char *text", "short *text"))
    objects = []
    for earlier in ([], ["wider.c"], ["same.c"]):
        monkeypatch.setenv("EQSEL_CACHE", f"cache{len(objects)}")
        for name in (*earlier, "digits.c"):
            tool(sys.executable, "-m", "eqsel", "cc", *CLANG, "-c", name)
        objects.append(Path("digits.o").read_bytes())
    assert len(set(objects)) == 1
    assert b"vpshufb" in disassembly("digits.o", "to_hex")
