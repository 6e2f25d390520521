"""Converting and indexed accesses by ones that a target has: unfolded, promoted, split and widened."""

from collections.abc import Iterator

from eqsel.terms import Term, concat, from_bits, i64, select, sext, trunc, zext
from eqsel.terms.access import LOAD, STORE, accessed_type, advance, alignment_at
from eqsel.terms.converting import CONVERTING, EXTENDING_LOAD, TRUNCATING_STORE, Access, unfolded
from eqsel.terms.floating import bits_of, with_type
from eqsel.terms.integers import resize
from eqsel.terms.types import power_of_two_above

from ..access_rules import INDICES, SCALES, access_rule, any_access, colliding, generic
from ..analysis.lanes import take
from ..analysis.scalable import length, middle
from ..combine.indexing import (
    INDEXED,
    READS,
    addresses_are_an_index,
    extension_folds_into_load,
    truncation_folds_into_store,
)
from ..language import Equation, RuleSet, computed
from ..matching import View
from ..samples import Draws


def _samples(draw: Draws) -> Term:
    return colliding(any_access(draw).term, draw)


@computed(*CONVERTING, samples=_samples)
def unfold_access(term: Term, _: View) -> Iterator[Term]:
    """This is the access's definition."""
    yield unfolded(term)


@computed(*CONVERTING, samples=_samples)
def unfold_irregular_access(term: Term, _: View) -> Iterator[Term]:
    """The other indexed accesses must stay folded, or `addresses_are_an_index` would lead round in a circle."""
    if term.op not in INDEXED or Access.of(term).scale not in SCALES:
        yield unfolded(term)


@access_rule(*INDEXED)
def conversion_unfolds(access: Access) -> Iterator[Equation]:
    """Instructions round no floats, and take no value that is wider than its index."""
    assert access.index is not None
    if access.converts and (access.element.is_float or access.value.type.bits > max(access.index.type.bits, 32)):
        if access.writes:
            yield Equation(access.term, access.but(value=access.conversion(access.value, access.element)).term)
        else:
            narrow = access.but(value=from_bits(0, access.memory_type)).term
            zeroing = access.but(value=from_bits(0, access.value.type))
            yield Equation(zeroing.term, access.conversion(narrow, access.value.type))


@access_rule(*READS)
def pass_through_by_select(access: Access) -> Iterator[Equation]:
    zeroing = access.but(value=from_bits(0, access.value.type))
    yield Equation(access.term, select(access.mask, zeroing.term, access.value))


@access_rule(*INDEXED)
def promote_accessed_value(access: Access) -> Iterator[Equation]:
    """The memory type stays, so a scatter becomes truncating and a gather extending."""
    assert access.index is not None
    type_, wide = access.value.type, access.index.type.element
    if type_.is_int and type_.bits < wide.bits >= 32:
        promoted = access.but(value=zext(access.value, wide)).term
        yield Equation(access.term, promoted if access.writes else trunc(promoted, type_))


@access_rule(*INDEXED)
def promote_index(access: Access) -> Iterator[Equation]:
    """Once it is extended by its own signedness, it may be read as signed."""
    assert access.index is not None
    for wide in (each for each in INDICES[1:] if each.bits > access.index.type.bits):
        promoted = access.but(index=access.index_extension(access.index, wide), signed=True)
        yield Equation(access.term, promoted.term)


@access_rule(*INDEXED)
def scale_unfolds(access: Access) -> Iterator[Equation]:
    """The index is first made wide enough to hold its product with the scale."""
    assert access.index is not None
    for wide in INDICES[2:] if access.scale > 1 else ():
        if wide is i64 or wide.bits > access.index.type.bits:
            offsets = resize(access.index, wide, access.index_extension) << access.scale.bit_length() - 1
            yield Equation(access.term, access.but(index=offsets, scale=1, signed=True).term)


@access_rule(*INDEXED)
def index_floats_as_bits(access: Access) -> Iterator[Equation]:
    if access.element.is_float and not access.converts:
        bits = bits_of(access.value)
        moved = access.but(value=bits, element=bits.type.element).term
        yield Equation(access.term, moved if access.writes else with_type(moved, access.value.type))


def _lanes(access: Access, places: range) -> Access:
    index = None if access.index is None else take(access.index, places)
    return access.but(value=take(access.value, places), mask=take(access.mask, places), index=index)


@access_rule(*CONVERTING, regroups=True)
def split_access(access: Access) -> Iterator[Equation]:
    """The memory type halves with the value. The high half is written last, so that the later lane still wins."""
    type_, cut = access.value.type, middle(access.value.type.lanes)
    if cut:
        low, high = _lanes(access, range(cut)), _lanes(access, range(cut, type_.lanes))
        if access.index is None:
            size = low.memory_type.size // 8
            further = access.base + length(size) if type_.scalable else advance(access.base, size)
            high = high.but(base=further, align=alignment_at(access.align, size))
        yield Equation(access.term, high.but(state=low.term).term if access.writes else concat(low.term, high.term))


@access_rule(*INDEXED, regroups=True)
def widen_access(access: Access) -> Iterator[Equation]:
    """Up to a power of two. The lanes that are added are off."""
    type_ = access.value.type
    if extra := power_of_two_above(type_.lanes) - type_.lanes:
        assert access.index is not None
        value, mask, index = (
            concat(each, from_bits(0, each.type.with_lanes(extra, type_.scalable)))
            for each in (access.value, access.mask, access.index)
        )
        wide = access.but(value=value, mask=mask, index=index).term
        yield Equation(access.term, wide if access.writes else take(wide, range(type_.lanes)))


def _whole_site(term: Term, view: View) -> Iterator[Term]:
    for each in [term] if term.op is STORE else view.nodes(term.args[0]):
        if each.op in (LOAD, STORE) and (type_ := accessed_type(each)).lanes and not type_.scalable:
            yield generic(each.op is STORE, type_).but(align=each.attrs[0]).term


@access_rule(TRUNCATING_STORE, EXTENDING_LOAD, at=(STORE, zext, sext), site=_whole_site)
def conversion_folds_into_whole_access(access: Access) -> Iterator[Equation]:
    """Of fixed width. It waits until types are legal, as the casts that it hides decide how lanes are laid out."""
    folding = truncation_folds_into_store if access.writes else extension_folds_into_load
    yield from (each for each in folding.function(access) if access.mask not in each.inputs)


TO_INSTRUCTIONS = RuleSet.of(
    *(addresses_are_an_index, conversion_unfolds, pass_through_by_select, promote_accessed_value, promote_index),
    *(scale_unfolds, index_floats_as_bits, split_access, widen_access, unfold_irregular_access),
)
"""For a target whose instructions mean these accesses, in place of `unfold_access`."""
