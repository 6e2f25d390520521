"""A scalar load of which only one field is used reads only that field."""

from collections import Counter
from collections.abc import Sequence

from eqsel.terms import Term, and_, ashr, integer, lshr, sext, trunc, zext
from eqsel.terms.access import LOAD, advance, alignment_at
from eqsel.terms.integers import resize
from eqsel.terms.term import fold, node, use_counts, walk


def _field(term: Term, users: Counter[Term]) -> tuple[Term, int, int] | None:
    """Returns the value that a term takes a field of, the field's lowest bit, and its width."""
    if term.op not in (trunc, and_, lshr, ashr) or term.type.lanes:
        return None
    inner, constant = term.args[0], term.args[-1].value
    if term.op in (lshr, ashr):
        return (inner, constant, term.type.bits - constant) if constant else None
    if term.op is and_ and (constant is None or constant & constant + 1):
        return None
    bits = term.type.bits if constant is None else constant.bit_length()
    is_shifted = inner.op in (lshr, ashr) and users[inner] == 1 and inner.args[1].value is not None
    return (inner.args[0], inner.args[1].attrs[0], bits) if is_shifted else (inner, 0, bits)


def with_loads_shortened(roots: Sequence[Term]) -> tuple[Term, ...]:
    if not any(term.op is LOAD and not term.type.lanes for term in walk(roots)):
        return tuple(roots)
    users, new = use_counts(roots), dict[Term, Term]()

    def step(term: Term, args: list[Term]) -> Term:
        new[term] = term.with_args(args)
        whole, place, bits = _field(term, users) or (term, 0, 0)
        is_inside = bits in (8, 16, 32) and not place % bits and place + bits <= whole.type.bits > bits
        if is_inside and whole.op is LOAD and users[whole] == 1:
            state, address = new[whole].args
            alignment = min(alignment_at(whole.attrs[0], place // 8), bits // 8)
            part = node(LOAD, integer(bits), (state, advance(address, place // 8)), (alignment,))
            new[term] = resize(part, term.type, sext if term.op is ashr else zext)
        return new[term]

    return fold(roots, step)
