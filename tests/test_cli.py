import ctypes
import platform
from pathlib import Path

import pytest
from machines import MACHINES
from tools import tool

from eqsel import catalogue
from eqsel.cli import main
from eqsel.rules import Int, RuleSet, equal, rule
from eqsel.targets import PROFILES

EXAMPLE = Path(__file__).parents[1] / "examples" / "pixels.ll"
LOOP = "define void @spin() {\n  br label %again\nagain:\n  br label %again\n}\n"


@pytest.mark.parametrize("profile", PROFILES)
def test_compile_writes_one_file_that_assembles(profile, tmp_path):
    assert main(["compile", str(EXAMPLE), "--target", profile, "-o", str(tmp_path / "out.s")]) == 0
    assembly = (tmp_path / "out.s").read_text()
    assert "clamp_to_byte" in assembly
    assert "apply_gain" in assembly
    MACHINES[profile].assemble(assembly, tmp_path / "out.o")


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
