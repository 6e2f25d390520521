"""An analysis may say less than is true, but never excludes a value that a term can have."""

from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eqsel import i1, i8, i16, i32, integer, lshr, sext, smin, umin, var, zext
from eqsel.rules.analysis.facts import exactly, join, meet
from eqsel.rules.analysis.transfer import transfer
from eqsel.rules.matching import PlainView
from eqsel.terms import strategies
from eqsel.terms.evaluator import evaluate_bits
from eqsel.terms.numbers import function_of, template
from eqsel.terms.term import variables, walk
from eqsel.terms.types import Kind


@pytest.mark.parametrize(
    "op", [each for each in strategies.TOTAL if each.signature.kind is Kind.INT or each.signature.conditional], ids=str
)
@settings(max_examples=40)
@given(data=st.data())
def test_facts_admit_every_result_of_the_values_that_they_admit(op, data):
    operands, signature = data.draw(st.sampled_from((integer(4), i8, i16))), op.signature
    results = [
        each
        for each in (i1, integer(2), integer(4), i8, i16, i32, strategies.FLOATS[0])
        if signature.converts and signature.converts(operands, each)
    ]
    term = template(op, operands, data.draw(st.sampled_from(results or [i1 if signature.compares else operands])))
    drawn = [data.draw(st.lists(strategies.lane_bits(arg.type), min_size=1, max_size=3)) for arg in term.args]
    known = [
        meet(arg.type, join(*[exactly(each, arg.type) for each in bits]))
        for arg, bits in zip(term.args, drawn, strict=True)
    ]
    nearby = [
        [
            *bits,
            *[each for each in range(min(256, arg.type.max_unsigned + 1)) if facts.admits(each, arg.type)][
                :: 3 * signature.arity - 2
            ][:20],
        ]
        for arg, bits, facts in zip(term.args, drawn, known, strict=True)
    ]
    facts = transfer(term, known)
    assert all(facts.admits(function_of(term)(*lanes), term.type) for lanes in product(*nearby))


@given(strategies.terms(size=12), st.data())
def test_facts_admit_the_value_of_every_part_of_a_term(term, data):
    parts, view = walk([term]), PlainView()
    values = evaluate_bits(parts, {each: data.draw(strategies.bits(each.type)) for each in variables([term])})
    for part, lanes in zip(parts, values, strict=True):
        assert all(view.facts(part).admits(lane, part.type) for lane in lanes), part


def test_known_bits_sign_bits_and_ranges():
    view, byte = PlainView(), var("b", i8)
    assert view.facts(zext(byte, i32) << 4 | 1)[:2] == (0xFFFFF00E, 1)
    assert view.facts(sext(byte, i32) * sext(byte, i32)).sign_bits(i32) == 17
    assert view.facts(lshr(zext(umin(byte, 64), i32) * 255 + 32, 6))[2:4] == (0, 255)
    assert view.facts(smin(sext(byte, i32), -3))[4:] == (-128, -3)
