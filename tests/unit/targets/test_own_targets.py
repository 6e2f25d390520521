"""Targets that a user extends or defines, and the names of those that are shipped."""

import pkgutil
import runpy
from functools import reduce

import pytest

from eqsel import EqselError, add, bswap, f32, i8, i32, i64, i128, optimize, slt, smax, smin, udiv, var, vec, xor
from eqsel import terms as t
from eqsel.rules import Int, RuleError, equal, rule
from eqsel.targets import find_target
from eqsel.targets.aarch64.registers import define as aarch64_define
from eqsel.targets.custom import Registers, Timing, extend, operands, small_target
from eqsel.targets.riscv.registers import define

from support.paths import ROOT
from support.tools import tool

EXAMPLES = ROOT / "examples"
a, b = var("a", i64), var("b", i64)


def example(name, **options):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"), **options)["TARGET"]


def mnemonics(term, target):
    return [each.mnemonic for each in optimize(term, target).instructions]


@pytest.mark.parametrize(
    ("name", "printed"), [("own_instruction", "pack a0"), ("own_target", "proved"), ("own_32_bit_target", "proved")]
)
def test_examples_run(name, printed, capsys):
    example(name, run_name="__main__")
    assert printed in capsys.readouterr().out


def test_added_instruction_is_selected_verified_and_assembled(tmp_path):
    program = optimize(b << 32 | a & 0xFFFFFFFF, example("own_instruction"))
    assert [each.mnemonic for each in program.instructions] == ["pack"]
    assert program.verify()
    tool("llvm-mc-22", "-triple=riscv64", stdin=program.assembly().encode())


def test_other_costs_change_the_choice():
    assert "mul" not in mnemonics(a * 100, "riscv64")
    assert "mul" in mnemonics(a * 100, example("own_instruction"))


def test_instruction_that_is_taken_away_is_worked_around():
    lesser = extend("riscv64", "lesser", without=["min*", "max*"])
    assert mnemonics(smin(a, b), "riscv64") == ["min"]
    assert "min" not in mnemonics(smin(a, b), lesser)
    assert optimize(smin(a, b), lesser).verify()


_MANY = [a * (b + each) ^ each for each in range(1, 14)]


@pytest.mark.parametrize(
    "term",
    [
        *(smin(smax(a, 0), 255), udiv(a, 10), bswap(a), var("v", vec(2, i64)) + 1),
        *(slt(var("x", i128), var("y", i128)), var("x", i128) * var("y", i128)),
        reduce(add, _MANY) * reduce(xor, _MANY),  # it spills
    ],
    ids=lambda term: term.op.name,
)
def test_small_target_builds_what_it_lacks(term):
    assert optimize(term, example("own_target")).verify()


@rule
def doubling_is_squaring(x: Int):
    return equal(x + x, x * x)


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda: extend("riscv64", "x", instructions=[define("new $d, $a", -a)]), "no cost for `new"),
        (lambda: extend("riscv64", "x", instructions=[define("neg $d, $z", -a)]), "z is neither"),
        (lambda: extend("riscv64", "x", instructions=["neg"]), "expected an instruction"),
        (
            lambda: extend("riscv64", "x", instructions=[define("n $d", -var("a", i128))], costs={"n": Timing()}),
            "holds i128",
        ),
        (lambda: optimize(var("x", i8) + 1, example("own_target")), "gives i8"),
        (lambda: optimize(var("x", f32) + 1, example("own_target")), "gives f32"),
        (lambda: optimize(udiv(a, b), example("own_target")), "no instructions for udiv"),
    ],
)
def test_slips_are_named(slip, message):
    with pytest.raises(EqselError, match=message):
        slip()


def test_own_lowerings_are_proved():
    with pytest.raises(RuleError, match="refuted"):
        extend("riscv64", "x", lowerings=[doubling_is_squaring])


@pytest.mark.parametrize(
    ("name", "profile"),
    {
        "X86": "x86-64-v2",
        "x86_64-unknown-linux-gnu": "x86-64-v2",
        "x86+GFNI": "x86-64-v2+gfni",
        "X86-64-V3-fma": "x86-64-v3-fma",
        "aarch64-none-elf": "armv8-a",
        "SVE": "aarch64-sve2",
        "riscv": "riscv64",
        "riscv64-linux-gnu+zvbb": "riscv64+zvbb",
        "NVPTX": "sm_75",
        "nvptx64-nvidia-cuda": "sm_75",
        "amdgcn-amd-amdhsa": "gfx1100",
        "AMDGPU": "gfx1100",
    }.items(),
)
def test_aliases(name, profile):
    assert find_target(name) is find_target(profile)


@pytest.mark.parametrize(
    "name", ["arm64-apple-darwin", "x86_64-pc-windows-msvc", "x86_64-linux-gnux32", "i686-linux-gnu", "x86-64-v5"]
)
def test_name_of_another_machine_or_convention_is_refused(name):
    with pytest.raises(EqselError):
        optimize(var("x", i32), name)


def test_target_without_scalars_selects_or_refuses():
    registers = Registers(["v0", "v1", "v2"], arguments=["v0", "v1"], move="copy $to, $source", ret="return")
    a, b = (t.var(name, t.vec(16, t.i8)) for name in "ab")
    target = small_target("bytes", registers, [registers.define("mean $d, $a, $b", t.uavg_round(a, b))])
    mean = t.trunc(t.lshr(t.zext(a, t.i16) + t.zext(b, t.i16) + 1, 1), t.i8)
    assert [line.mnemonic for line in optimize(mean, target).instructions] == ["mean"]
    with pytest.raises(t.UnsupportedError):
        optimize(a * b, target)


def test_an_instruction_written_as_an_assignment_gets_its_cost():
    x, y = var("a", i64), var("b", i64)
    registers = Registers(["r0", "r1"], arguments=["r0", "r1"], move="$to = $source", ret="ret")
    listed = [registers.define("$d = mpyi($a,$b)", x * y)]
    target = small_target("assigning", registers, listed, costs={"mpyi": Timing(latency=7)})
    assert optimize(x * y, target).cost.latency == 7


ON_32_BITS = [
    "x: i8; y: i8; smin(x + y, 100) * 3",
    "x: i16; y: i16; uadd_sat(x, y)",
    "x: i16; y: i8; lshr(x, 3) ^ sext(y, i16)",
    "x: i64; y: i64; x + y - 5",
    "x: i64; y: i64; select(slt(x, y), x << 7, y)",
    "x: i32; y: i32; sext(x, i64) * sext(y, i64)",
    "x: i64; y: i64; x << (y & 63)",
    "v: vec(4, i16); v + const([1, 2, 3, 4], vec(4, i16))",
    "const([1, -2, 300000], vec(3, i32))",
    "p: ptr; load(memory, p, i64)",
    "p: ptr; q: ptr; store(memory, q, load(memory, p, i8))",
    "p: ptr; store(memory, p, load(memory, p, vec(4, i8)) + const([1, 2, 3, 4], vec(4, i8)))",
    "p: ptr; x: i64; store(memory, p, x + 1)",
]


@pytest.fixture(scope="module")
def tiny32():
    return example("own_32_bit_target")


@pytest.mark.parametrize("text", ON_32_BITS)
def test_a_32_bit_machine_has_other_widths_and_memory(text, tiny32):
    verdict = optimize(t.from_text(text), tiny32).verify(seconds=3)
    assert verdict.status == "proved" or (verdict.status == "unknown" and verdict.trials)


def test_an_offset_goes_into_a_32_bit_address(tiny32):
    (term,) = t.from_text("p: ptr; load(memory, reinterpret(p, i64) + 8, i32)")
    assert [str(line) for line in optimize(term, tiny32).instructions] == ["r0 = memw(r0+#8)"]


@pytest.mark.parametrize(
    "text", ["select(slt(a, b), b - a, a - b)", "smax(a, b) - smin(a, b)", "select(sle(b, a), a - b, b - a)"]
)
def test_an_instruction_is_found_however_its_meaning_is_written(text):
    distance = define("absdiff $d, $a, $b", t.select(slt(b, a), a - b, b - a))
    core = extend("riscv64", "core", instructions=[distance], costs={"absdiff": Timing()})
    assert mnemonics(t.from_text(f"a: i64; b: i64; {text}"), core) == ["absdiff"]


@pytest.mark.parametrize("type_", [vec(16, i8), vec(8, t.i16), vec(4, i32), vec(2, i64)], ids=str)
def test_added_bitwise_instruction_serves_every_lane_type(type_):
    x, y, z = operands(vec(16, i8), "abc")
    eor3 = aarch64_define("eor3 $d, $a, $b, $c", x ^ y ^ z)
    core = extend("aarch64", "sha3", instructions=[eor3], costs={"eor3": Timing(2)}, directive=".arch_extension sha3")
    x, y, z = operands(type_, "xyz")
    program = optimize(x ^ (y ^ z), core)
    (line,) = program.instructions
    assert line.mnemonic == "eor3"
    assert str(line).count(".16b") == 4
    assert program.verify()


@pytest.mark.parametrize("name", ["x86:plain", "x86:flagged", "aarch64:define", "riscv:define", "nvptx:define"])
def test_each_definer_that_the_docs_name_exists(name):
    folder, definer = name.split(":")
    assert pkgutil.resolve_name(f"eqsel.targets.{folder}.registers:{definer}")("add $d, $a, $b", a + b).operands
