"""Conversions and address arithmetic fold into accesses. Each rule leaves alone what it does not name, so rewriting
an address keeps the memory type, and with it whether the access truncates or extends."""

from collections.abc import Iterator

from eqsel.terms import Term, fpext, from_bits, i64, load, mem, sext, splat, store, trunc, var, zext
from eqsel.terms.access import GATHER, LOAD, MASKED_LOAD, MASKED_STORE, SCATTER, STORE, accessed_type
from eqsel.terms.converting import (
    EXTENDING_LOAD,
    INDEXED_GATHER,
    INDEXED_SCATTER,
    TRUNCATING_STORE,
    Access,
    unfolded,
)
from eqsel.terms.vector import extract_element

from ..access_rules import INDICES, SCALES, access_rule, generic, narrower, wider
from ..conditions import fits
from ..language import Equation
from ..matching import View

INDEXED, READS, WRITES = (
    (INDEXED_GATHER, INDEXED_SCATTER),
    (INDEXED_GATHER, EXTENDING_LOAD),
    (INDEXED_SCATTER, TRUNCATING_STORE),
)


def _index(access: Access) -> Term:
    assert access.index is not None
    return access.index


# From the plain accesses


def _plain_site(term: Term, _: View) -> Iterator[Term]:
    type_ = accessed_type(term)
    if type_.lanes and (type_.scalable or term.op in (GATHER, SCATTER)):
        index = i64 if term.op in (GATHER, SCATTER) else None
        yield generic(term.type is mem, type_, index).but(align=term.attrs[0]).term


@access_rule(*INDEXED, at=(GATHER, SCATTER), site=_plain_site)
def addresses_are_an_index(access: Access) -> Iterator[Equation]:
    if not access.converts and access.scale == 1 and _index(access).type.bits == 64:
        absolute = access.but(base=from_bits(0, i64)).term
        yield Equation(unfolded(absolute), absolute)


def _unmasked(access: Access) -> Access:
    always = access.but(mask=from_bits(1, access.mask.type))
    return always if access.writes else always.but(value=from_bits(0, access.value.type))


def _stored_site(term: Term, view: View) -> Iterator[Term]:
    type_ = accessed_type(term)
    if type_.scalable or (type_.lanes and term.op is MASKED_STORE):
        yield generic(True, type_).but(align=term.attrs[0]).term


@access_rule(TRUNCATING_STORE, at=(STORE, MASKED_STORE), site=_stored_site)
def truncation_folds_into_store(access: Access) -> Iterator[Equation]:
    for wide in wider(access.element) if not access.converts else ():
        folded = access.but(value=var("wide", access.value.type.with_element(wide)))
        narrow = folded.conversion(folded.value, access.element)
        yield Equation(unfolded(folded.term), folded.term)
        yield Equation(store(access.state, access.base, narrow, align=access.align), _unmasked(folded).term)


def _extensions(access: Access) -> Iterator[Access]:
    """Each way to extend what a read gives as a part of it. An off lane holds the extended pass-through."""
    for wide in wider(access.value.type.element):
        for sign_extends in (False, True) if wide.is_int else (False,):
            extended = access.but(sign_extends=sign_extends)
            yield extended.but(value=extended.conversion(access.value, wide))


def _loaded_site(term: Term, view: View) -> Iterator[Term]:
    for each in view.nodes(term.args[0]) if term.type.lanes else ():
        if each.op is MASKED_LOAD or (each.op is LOAD and each.type.scalable):
            yield generic(False, each.type).but(align=each.attrs[0]).term


@access_rule(EXTENDING_LOAD, at=(zext, sext, fpext), site=_loaded_site)
def extension_folds_into_load(access: Access) -> Iterator[Equation]:
    whole = load(access.state, access.base, access.value.type, align=access.align)
    for extended in _extensions(access) if not access.converts else ():
        extend, wide = extended.conversion, extended.value.type
        yield Equation(extend(unfolded(access.term), wide), extended.term)
        yield Equation(extend(whole, wide), _unmasked(extended).term)


@access_rule(*INDEXED)
def no_lane_is_accessed(access: Access) -> Iterator[Equation]:
    never = access.but(mask=from_bits(0, access.mask.type))
    yield Equation(never.term, access.state if access.writes else access.value)


# The value


@access_rule(*WRITES)
def truncation_folds_into_scatter(access: Access) -> Iterator[Equation]:
    """A float is rounded only once: rounding it twice can give another result."""
    type_ = access.value.type
    for wide in wider(type_.element) if type_.is_int or not access.converts else ():
        folded = access.but(value=var("wide", type_.with_element(wide)))
        yield Equation(access.but(value=folded.conversion(folded.value, type_)).term, folded.term)


@access_rule(*WRITES)
def truncation_hides_extension(access: Access) -> Iterator[Equation]:
    type_ = access.value.type
    for narrow in narrower(type_.element) if type_.is_int else ():
        x = var("narrow", type_.with_element(narrow))
        for extension in (zext, sext) if narrow.bits >= access.element.bits else ():
            yield Equation(access.but(value=extension(x, type_)).term, access.but(value=x).term)


def _read_site(term: Term, view: View) -> Iterator[Term]:
    return (each for each in view.nodes(term.args[0]) if each.op in READS) if term.type.lanes else iter(())


@access_rule(*READS, at=(zext, sext, fpext), site=_read_site)
def extension_folds_into_gather(access: Access) -> Iterator[Equation]:
    for extended in _extensions(access):
        extend, wide = extended.conversion, extended.value.type
        if not access.converts or extended.sign_extends == access.sign_extends:
            yield Equation(extend(access.term, wide), extended.term)
        elif extended.sign_extends:  # what was zero-extended is not negative
            yield Equation(extend(access.term, wide), extended.but(sign_extends=False).term)


# The address


@access_rule(*INDEXED)
def uniform_offset_moves_to_base(access: Access) -> Iterator[Equation]:
    index = _index(access)
    if index.type.bits == 64:
        offset, constant = var("offset", i64), var("constant", index.type)
        for uniform, distance in ((splat(offset, index.type), offset), (constant, extract_element(constant, 0))):
            moved = access.but(base=access.base + (distance * access.scale if access.scale > 1 else distance))
            yield Equation(access.but(index=index + uniform).term, moved.term)


@access_rule(*INDEXED)
def shift_folds_into_scale(access: Access) -> Iterator[Equation]:
    """A narrow index must not overflow, since it is extended after the shift but before the scale."""
    index = _index(access)
    for factor in (each for each in SCALES[1:] if each * access.scale in SCALES):
        distance, scaled = factor.bit_length() - 1, access.but(scale=factor * access.scale).term
        when = fits(index.type.with_bits(index.type.bits - distance), access.index_extension, index)
        for product in (index << distance, index * factor):
            yield Equation(access.but(index=product).term, scaled, None if index.type.bits == 64 else when)


@access_rule(*INDEXED)
def extension_folds_into_index_kind(access: Access) -> Iterator[Equation]:
    wide = _index(access).type
    for narrow in narrower(wide.element):
        index = var("index", wide.with_element(narrow))
        for extension in (zext, sext) if access.signed else (zext,):
            folded = access.but(index=index, signed=extension is sext)
            yield Equation(access.but(index=extension(index, wide)).term, folded.term)


@access_rule(*INDEXED)
def small_index_is_narrowed(access: Access) -> Iterator[Equation]:
    index = _index(access)
    if index.type.bits == 64:
        for extension in (zext, sext):
            narrowed = access.but(index=trunc(index, INDICES[2]), signed=extension is sext)
            yield Equation(access.term, narrowed.term, fits(INDICES[2], extension, index))


@access_rule(*INDEXED)
def non_negative_index_is_signed(access: Access) -> Iterator[Equation]:
    index = _index(access)
    if not access.signed:
        when = fits(index.type.with_bits(index.type.bits - 1), zext, index)
        yield Equation(access.term, access.but(signed=True).term, when)
