"""`eqsel compare`, and the costs that it gives LLVM's code."""

import json
import re
from statistics import geometric_mean

import pytest

from eqsel import read_llvm
from eqsel.cli import main
from eqsel.integrate.ir.module import Module
from eqsel.integrate.llvm_baseline.comparison import best_of_llvm, for_target
from eqsel.targets import PROFILES, find_target

from support.paths import ROOT
from support.tools import tool

EXAMPLE = ROOT / "examples" / "pixels.ll"


def compare(capsys, *arguments, status=0):
    assert main(["compare", *map(str, arguments), "--json"]) == status
    printed = capsys.readouterr()
    return json.loads(printed.out), printed.err


@pytest.mark.parametrize("profile", PROFILES)
def test_same_code_costs_the_same_and_needs_no_tool(profile, capsys, monkeypatch, tmp_path):
    (tmp_path / "in.ll").write_text("define i32 @f(i32 %x, i32 %y) {\n%z = mul i32 %x, %y\nret i32 %z\n}")
    monkeypatch.setenv("PATH", "")
    (found,) = compare(capsys, tmp_path / "in.ll", "-t", profile)[0]["functions"]
    assert found["llvm"]["cost"] == found["eqsel"]["cost"]
    assert found["gain"] == 1 and any("mul" in each for each in found["llvm"]["instructions"])


def test_greatest_gain_comes_first(capsys):
    assert main(["compare", str(EXAMPLE), "-t", "x86-64-v3"]) == 0
    text = capsys.readouterr().out
    assert re.findall(r"@(\w+):", text) == ["apply_gain", "clamp_to_byte"]
    assert re.search(r"vpmulhrsw .*  vpmovsxwd ", text)


def test_what_the_module_says_of_its_own_processor_does_not_count(capsys, tmp_path):
    settings = '"target-cpu"="x86-64" "target-features"="-avx" optnone noinline'
    (tmp_path / "in.ll").write_text(
        EXAMPLE.read_text().replace(") {", f") {settings} {{").replace("define", "define internal")
    )
    assert compare(capsys, tmp_path / "in.ll", "-t", "x86-64-v3") == compare(capsys, EXAMPLE, "-t", "x86-64-v3")


def test_refused_function_does_not_stop_the_rest(capsys, tmp_path):
    (tmp_path / "in.ll").write_text(EXAMPLE.read_text() + "define void @spin() {\nbr label %a\na:\nbr label %a\n}")
    found, errors = compare(capsys, tmp_path / "in.ll", "-t", "aarch64", status=1)
    assert (len(found["functions"]), found["refused"]) == (2, ["spin"]) and "loop" in errors


def test_llvm_may_abort_on_one_function():
    halves = "define <vscale x 4 x half> @h(<vscale x 4 x half> %x) {\n%y = fadd <vscale x 4 x half> %x, %x\n"
    module = read_llvm(EXAMPLE.read_text() + halves + "ret <vscale x 4 x half> %y\n}")
    *others, last = best_of_llvm(Module.parse(module.text), find_target("riscv64"), list(module))
    assert all(isinstance(each, list) for each in others) and "LLVM cannot compile it" in str(last)


@pytest.mark.parametrize("profile", ["x86-64-v2", "x86-64-v3", "icelake-server", "aarch64", "riscv64"])
def test_llvms_code_has_the_operations_that_llvm_mca_counts(profile):
    target = find_target(profile)
    module = read_llvm((ROOT / "benchmarks" / "kernels" / "simd" / "image.ll").read_text())
    listings = list(best_of_llvm(for_target(module.text, target), target, list(module)))
    source = "".join(
        "\n".join(["# LLVM-MCA-BEGIN", *(each.text for each in lines), "# LLVM-MCA-END\n"]) for lines in listings
    )
    source = re.sub(r"%pcrel_\w+\(.*?\)", "0", source)
    command = ["llvm-mca-22", f"-mcpu={target.costs.cpu}", *target.costs.mca_options, "--iterations=1", "--json"]
    regions = json.loads(tool(*command, stdin=source.encode()))["CodeRegions"]
    ratios = [
        sum(each.usage.ops for each in lines) / region["SummaryView"]["TotaluOps"]
        for lines, region in zip(listings, regions, strict=True)
    ]
    assert geometric_mean(ratios) == pytest.approx(1, abs=0.02) and max(ratios) < 1.2
