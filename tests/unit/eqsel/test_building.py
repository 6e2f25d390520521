"""The plain IR that is written around a packed body means what its terms do."""

from eqsel import read_llvm
from eqsel.integrate.opt.building import Builder
from eqsel.terms import ZERO_LANE, evaluate, i32, shuffle, var, vec


def test_shuffle_may_have_zero_lanes():
    x, builder = var("x", vec(4, i32)), Builder("%t")
    builder.start("%entry")
    builder.bind(x, "%x")
    result = builder(shuffle(x, mask=[3, ZERO_LANE, 0, ZERO_LANE]))
    builder.emit_effect(f"ret <4 x i32> {result}")
    function = read_llvm(f"define <4 x i32> @f(<4 x i32> %x) {{\n{builder.blocks[0]}\n}}")["f"]
    assert list(evaluate(function.results[0], x=[1, 2, 3, 4])) == [4, 0, 1, 0]
