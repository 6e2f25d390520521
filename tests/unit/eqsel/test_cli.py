import ctypes
import io
import json
import os
import platform
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import version

import pytest

from eqsel import catalogue
from eqsel.cli import main, workers
from eqsel.rules import Int, RuleSet, equal, rule
from eqsel.targets import PROFILES

from support.machines import MACHINES
from support.paths import ROOT
from support.tools import tool

EXAMPLE = ROOT / "examples" / "pixels.ll"
LOOP = "define void @spin() {\n  br label %again\nagain:\n  br label %again\n}\n"


@pytest.mark.parametrize("profile", PROFILES)
def test_compile_writes_one_file_that_assembles(profile, tmp_path):
    assert main(["compile", str(EXAMPLE), "--target", profile, "-o", str(tmp_path / "out.s")]) == 0
    assembly = (tmp_path / "out.s").read_text()
    assert "clamp_to_byte" in assembly
    assert "apply_gain" in assembly
    MACHINES[profile].assemble(assembly, tmp_path / "out.o")


def test_misspelt_option_gets_a_suggestion(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["compile", "-t", "x86", "--efort", "quick", "-e", "x: i32; x"])
    assert "did you mean --effort?" in capsys.readouterr().err


def test_a_refusal_leaves_no_output_unless_asked_to_keep_going(tmp_path, capsys):
    source, output = tmp_path / "in.ll", tmp_path / "out.s"
    source.write_text(LOOP + EXAMPLE.read_text())
    command = ["compile", str(source), "-t", "sm_90", "-o", str(output)]
    assert main(command) == 1
    assert not output.exists()
    assert main([*command, "--keep-going"]) == 1
    assert "clamp_to_byte" in output.read_text()
    assert capsys.readouterr().err.count("@spin: `br label %again`") == 2


def test_bad_usage_is_one_line_and_loses_nothing(tmp_path, capsys):
    source = tmp_path / "in.ll"
    source.write_text(LOOP)
    assert main(["compile", str(tmp_path / "absent.ll"), "-t", "sm_90"]) == 2
    assert main(["compile", str(source), "-t", "z80"]) == 2
    assert main(["compile", str(source), "-t", "sm_90", "--keep-going", "-o", str(source)]) == 2
    assert source.read_text() == LOOP
    assert len(capsys.readouterr().err.splitlines()) == 3


def test_code_is_position_independent_and_names_stay_names(tmp_path):
    source, assembly, library = tmp_path / "in.ll", tmp_path / "out.s", tmp_path / "out.so"
    names = ["rax", "offset", "a b.é"]
    body = "(double %x) {\n  %r = fmul double %x, 1.5\n  ret double %r\n}\n"
    source.write_text("".join(f'define double @"{name}"{body}' for name in names), encoding="utf-8")
    assert main(["compile", str(source), "-t", "x86-64-v3", "-o", str(assembly)]) == 0
    code = MACHINES["x86-64-v3"].assemble(assembly.read_text(encoding="utf-8"), tmp_path / "out.o")
    tool("ld.lld-22", "-shared", "-z", "text", code, "-o", library)
    if platform.machine() != "x86_64" or MACHINES["x86-64-v3"].runners[0][1]:
        pytest.skip("this processor cannot run x86-64-v3")
    for name in names:
        assert ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)((name, ctypes.CDLL(str(library))))(4) == 6


def test_prove_reports_each_named_rule(capsys):
    assert main(["prove", "clamp_is_*"]) == 0
    assert "clamp_is_signed_saturation: proved" in capsys.readouterr().out
    assert main(["prove", "no_such_rule"]) == 2


def test_prove_prints_a_counterexample_to_a_wrong_rule(monkeypatch, capsys):
    @rule
    def doubling_is_squaring(x: Int):
        return equal(x + x, x * x)

    monkeypatch.setattr(catalogue, "every_rule", lambda: RuleSet.of(doubling_is_squaring))
    assert main(["prove"]) == 1
    printed = capsys.readouterr().out
    assert "doubling_is_squaring: refuted" in printed
    assert "on x = " in printed


def output_of(capsys, *words, status=0):
    assert main([str(each) for each in words]) == status
    captured = capsys.readouterr()
    return captured.err if status else captured.out


def test_standard_input_one_function_and_json(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(EXAMPLE.read_bytes())))
    report = json.loads(output_of(capsys, "compile", "-t", "NVPTX", "--function", "@clamp_to_byte", "--json"))
    assert list(report["functions"]) == ["clamp_to_byte"]
    assert report["functions"]["clamp_to_byte"]["instructions"][0] in report["file"]


def test_inline_term_with_own_rules_and_target(capsys):
    command = "compile", "-e", "x: i64; y: i64; (x ^ y) + ((x & y) << 1)", "-t", EXAMPLE.with_name("own_target.py")
    rules = "--rules", EXAMPLE.with_name("own_rules") / "carry_rules.py"
    assert "sum:\n\tadd r0," in output_of(capsys, *command, *rules, "-f", "sum")
    assert "xor" in output_of(capsys, *command, *rules, "--without", "carries_*", "--effort", "quick")


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["compil"], "did you mean compile?"),
        (["compile", EXAMPLE, "-t", "riscv46"], "did you mean riscv64?"),
        (["compile", EXAMPLE, "-t", "x86", "-f", "aply_gain"], "did you mean apply_gain?"),
        (["compile", "-e", "x: i32; smim(x, 1)", "-t", "x86"], "did you mean sm"),
        (["compile", "-e", "x + 1", "-t", "x86"], "`x: i32`"),
        (["compile", "-e", "x: i32; x + (1 << 10**9)", "-t", "x86"], "not an operator"),
        (["compile", "-e", "x: i32", "-t", "x86"], "only declarations"),
        (["compile", EXAMPLE, "-t", "x86", "--rules", "absent.py"], "no file absent.py"),
        (["compile", EXAMPLE, "-t", "x86", "--rules", EXAMPLE], "SyntaxError"),
        (["rules", "trunc_of_sxet"], "did you mean trunc_of_sext?"),
        (["draw", EXAMPLE, "-t", "x86", "--format", "svg"], "--function"),
    ],
)
def test_slips_are_named(words, complaint, capsys):
    assert complaint in output_of(capsys, *words, status=2)


@pytest.mark.parametrize(("suffix", "start"), [("html", "<!doctype html>"), ("svg", "<svg"), ("dot", "digraph")])
def test_draw_goes_by_the_suffix(suffix, start, tmp_path, capsys):
    output_of(capsys, "draw", EXAMPLE, "-t", "sm_90", "-f", "clamp_to_byte", "-o", tmp_path / f"out.{suffix}")
    picture = (tmp_path / f"out.{suffix}").read_text(encoding="utf-8")
    assert picture.startswith(start)
    assert "truncate_ssat_u" in picture


def test_catalogues(capsys):
    (entry,) = json.loads(output_of(capsys, "rules", "trunc_of_sext", "--json"))
    assert entry["equation"].startswith("trunc(sext(x, ")
    assert "i32" in entry["checked"]
    assert "pmulhrsw $d, $b  =  fixed_mul_round(" in output_of(capsys, "targets", "x86")
    assert [each["name"] for each in json.loads(output_of(capsys, "targets", "--json"))] == list(PROFILES)


@pytest.mark.parametrize("command", ["rules", "targets"])
def test_reference_page_is_what_the_command_writes(command, capsys):
    page = EXAMPLE.parents[1] / "docs" / "reference" / f"{command}.md"
    is_current = page.read_text(encoding="utf-8") == output_of(capsys, command, "--markdown")
    assert is_current, f"run: eqsel {command} --markdown > {page}"


def test_workers_write_the_same_file_and_little_work_starts_none(monkeypatch, tmp_path, capsys):
    source, started, start = tmp_path / "in.ll", [], workers._in_workers
    body = "(i32 %x) {{\n  %r = udiv i32 %x, {}\n  ret i32 %r\n}}\n"
    source.write_text("".join(f"define i32 @f{n}{body.format(n)}" for n in range(3, 9)) + LOOP)
    monkeypatch.setattr(workers, "_in_workers", lambda *given: started.append(given[-1]) or start(*given))

    def compiled(jobs, worth):
        monkeypatch.setattr(workers, "_WARM_UP", 0)
        monkeypatch.setattr(workers, "_WORTH_A_WORKER", worth)
        monkeypatch.setenv("EQSEL_JOBS", jobs)
        return main(["compile", str(source), "-t", "aarch64", "--keep-going"]), capsys.readouterr()

    assert compiled("1", 1e-9) == compiled("2", 1e9) == compiled("2", 1e-9)
    assert started == [2]


def test_colour_and_progress_only_on_a_terminal():
    command = [sys.executable, "-m", "eqsel", "explain", EXAMPLE, "-t", "sm_90"]
    environment = {name: value for name, value in os.environ.items() if "COLOR" not in name} | {"TERM": "xterm"}
    piped = subprocess.run(command, capture_output=True, env=environment | {"FORCE_COLOR": "1"}, check=True)
    assert b"\x1b" not in piped.stdout
    assert not piped.stderr
    screen, terminal = os.openpty()
    with subprocess.Popen(command, stdout=terminal, stderr=terminal, env=environment):
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # the far end has closed
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert b"selecting" in shown
    assert b"\x1b[1mcost:" in shown


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"eqsel {version('eqsel')}\n"
