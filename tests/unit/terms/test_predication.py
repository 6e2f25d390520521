"""Calls are laid out by the public table. LLVM's verifier checks the layout, and plain operations the results."""

import pytest

from eqsel import PREDICATED, evaluate, optimize, read_llvm
from eqsel.terms.evaluator import evaluate_bits

from support.differential import assert_right
from support.tools import tool

BINARY = sorted(name for name, row in PREDICATED.items() if row.is_binary)
REDUCTIONS = sorted(name for name, row in PREDICATED.items() if row.vector is not None)
INTRINSICS = ("min", "max", "copysign")


def _element(name):
    is_float = name.rpartition(".")[2].startswith(("f", "copysign", "minnum", "maxnum", "minimum", "maximum"))
    return "float" if is_float else "i32"


def _call(name, result, arguments):
    row = PREDICATED[name]
    placed = arguments | {row.mask: "<4 x i1> %on", row.length: "i32 %length"}
    return f"call {result} @{name}({', '.join(placed[at] for at in range(len(placed)))})"


def _function(parameters, result, *body):
    head = f"define {result} @f({parameters}, <4 x i1> %on, i32 %n) {{"
    text = "\n".join([head, "%length = and i32 %n, 3", *body, f"ret {result} %r", "}"])
    tool("llvm-as-22", "-disable-output", stdin=text.encode())
    return read_llvm(text)["f"]


def _merged(name):
    t = f"<4 x {_element(name)}>"
    merge = f"%r = call {t} @llvm.vp.merge(<4 x i1> %on, {t} %v, {t} %a, i32 %length)"
    return _function(f"{t} %a, {t} %b", t, f"%v = {_call(name, t, {0: f'{t} %a', 1: f'{t} %b'})}", merge)


def _reduced(name):
    row, e = PREDICATED[name], _element(name)
    call = _call(name, e, {row.start: f"{e} %start", row.vector: f"<4 x {e}> %a"})
    return _function(f"{e} %start, <4 x {e}> %a", e, f"%r = {call}")


@pytest.mark.parametrize("name", BINARY)
def test_a_lane_that_is_on_is_the_plain_operation(name):
    plain, e = PREDICATED[name].plain, _element(name)
    is_intrinsic = any(each in plain for each in INTRINSICS)
    line = f"%r = call {e} @llvm.{plain}({e} %a, {e} %b)" if is_intrinsic else f"%r = {plain} {e} %a, %b"
    (wanted,) = evaluate(_function(f"{e} %a, {e} %b", e, line).results, a=22, b=3)
    got = evaluate(_merged(name).results, a=(22, 22, 22, 22), b=(3, 0, 3, 0), on=(1, 0, 1, 1), n=3)
    assert got == ((wanted, 22, wanted, 22),)


@pytest.mark.parametrize("name", REDUCTIONS)
def test_a_reduction_of_no_lanes_is_its_start_to_the_bit(name):
    function, signalling_nan = _reduced(name), 0x7FA0_0001
    values = ((signalling_nan,), (1, 2, 3, 4), (0, 0, 1, 1), (2,))
    inputs = {each.variable: bits for each, bits in zip(function.parameters, values, strict=True)}
    assert evaluate_bits(function.results, inputs, 1) == ((signalling_nan,),)


@pytest.mark.parametrize("profile", ["riscv64", "aarch64", "aarch64-sve2", "x86-64-v4"])
def test_predicated_code_compiles_to_right_code(profile):
    functions = [*(_merged(name) for name in BINARY if name != "llvm.vp.frem"), *map(_reduced, REDUCTIONS)]
    assert_right([optimize(each, profile) for each in functions])
