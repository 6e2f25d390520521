"""Lowerings for SVE. Some rely on its vectors being no longer than 2048 bits."""

from collections.abc import Iterator

from eqsel import terms as T
from eqsel.rules import samples
from eqsel.rules.language import computed
from eqsel.rules.matching import View
from eqsel.rules.ruleset import RuleSet
from eqsel.terms import Term, i16, i32
from eqsel.terms.access import MASKED_LOAD
from eqsel.terms.vector import EXTRACT_ELEMENT, PERMUTE, REDUCE

from .registers import LONGEST, container


def _products(draw: samples.Draws) -> Term:
    return T.reduce(T.var("a", T.i64.with_lanes(draw.one_of((1, 2)), True)), by=T.mul)


@computed(REDUCE, samples=_products)
def multiply_lanes_in_rounds(term: Term, _: View) -> Iterator[Term]:
    """Each round halves the lanes that are not ones, and there are enough for the longest vector that SVE allows."""
    vector, t = term.args[0], term.args[0].type
    if term.attrs[0] is T.mul and len(term.args) == 1 and t.scalable and t.bits > 1:
        for _round in range((t.count_at(LONGEST) - 1).bit_length()):
            padded = T.concat(vector, T.const(1, t))
            vector = T.deinterleave(padded, odd=0) * T.deinterleave(padded, odd=1)
        yield T.extract_element(vector, 0)


def _permutes(draw: samples.Draws) -> Term:
    source = T.var("a", i16.with_lanes(draw.one_of((1, 2, 4)), True))
    return T.permute(source, T.var("i", i32.with_lanes(4, True)) & draw.one_of((7, 0x10003)))


@computed(PERMUTE, samples=_permutes)
def permute_within_one_register(term: Term, _: View) -> Iterator[Term]:
    """`tbl` takes as many indices as lanes, and none that is wider than a lane's container."""
    vector, indices = term.args
    if not (vector.type.scalable and indices.type.scalable):
        return
    if vector.type.lanes < max(indices.type.lanes, 2):
        yield T.permute(T.concat(vector, T.from_bits(0, vector.type)), indices)
    elif indices.type.bits > (bits := container(indices.type)) >= 8 and vector.type.count_at(LONGEST) <= 1 << bits:
        inside = T.permute(vector, T.trunc(indices, T.integer(bits)))
        yield T.select(T.ult(indices, 1 << bits), inside, T.from_bits(0, term.type))


def _single_lanes(draw: samples.Draws) -> Term:
    return T.extract_element(T.var("a", T.i64.with_lanes(1, True)), T.var("i", T.i64) & draw.one_of((1, 3)))


@computed(EXTRACT_ELEMENT, samples=_single_lanes)
def extract_from_a_whole_register(term: Term, _: View) -> Iterator[Term]:
    vector, index = term.args
    if vector.type.scalable and vector.type.lanes == 1:
        yield T.extract_element(T.concat(vector, T.from_bits(0, vector.type)), index)


@computed(MASKED_LOAD, samples=samples.accesses)
def masked_load_then_select(term: Term, _: View) -> Iterator[Term]:
    state, address, mask, otherwise = term.args
    if term.type.lanes and otherwise.value != 0:
        yield T.select(mask, term.with_args((state, address, mask, T.from_bits(0, term.type))), otherwise)


LOWERINGS = RuleSet.of(
    multiply_lanes_in_rounds, permute_within_one_register, extract_from_a_whole_register, masked_load_then_select
)
