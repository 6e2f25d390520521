"""Checks that packed terms compute what the scalar ones do. Both are flattened to lanes, in one normal form.

The check is exact and needs no solver: packing only moves lanes, swaps operands and rearranges sums.
"""

from collections.abc import Hashable, Mapping, Sequence

from eqsel.terms import Term, concat, i64, load, memory, permute
from eqsel.terms.access import LOAD, MASKED_STORE, base_and_offset
from eqsel.terms.integers import resize
from eqsel.terms.meaning import scalarise
from eqsel.terms.op import is_commutative
from eqsel.terms.term import fold, walk
from eqsel.terms.vector import BITCAST, PERMUTE, SHUFFLE

from .sums import parts
from .unrolling import ALWAYS, Spans, Written, span_around

_Sum = Mapping[int, int]  # It gives the weight of each numbered atom, where the atom -1 is the constant one.


def _normal_forms(roots: Sequence[Term]) -> Sequence[_Sum]:
    numbers: dict[Hashable, int] = {}

    def step(term: Term, operands: list[_Sum]) -> _Sum:
        if term.value is not None:
            return {-1: term.value} if term.value else {}
        if linear := parts(term):
            total: dict[int, int] = {}
            for operand, factor in linear:
                for atom, weight in operands[term.args.index(operand)].items():
                    total[atom] = total.get(atom, 0) + weight * factor & term.type.max_unsigned
            return {atom: weight for atom, weight in total.items() if weight}
        keys = [numbers.setdefault(frozenset(operand.items()), len(numbers)) for operand in operands]
        if is_commutative(term.op):
            keys[:2] = sorted(keys[:2])
        types = [operand.type for operand in term.args]
        return {numbers.setdefault((term.op, term.type, term.attrs, *types, *keys), len(numbers)): 1}

    return fold(roots, step)


def _is_of_words(vector: Term) -> bool:
    """Tells whether a vector is scalar loads laid end to end."""
    are_words = all(word.op is LOAD and not word.type.lanes for word in vector.args)
    return vector.op is SHUFFLE and are_words and vector is concat(*vector.args)


def _plainly(term: Term, operands: list[Term]) -> Term:
    """Gives a permutation the indices that `extract_element` has, and reads loaded words as the rows that they hold."""
    if term.op is PERMUTE:
        return permute(operands[0], resize(operands[1], i64))
    if term.op is BITCAST and _is_of_words(operands[0]):
        row = term.type.with_lanes(operands[0].type.bits // term.type.bits)
        return concat(*(load(word.args[0], word.args[1], row) for word in operands[0].args))
    return term.with_args(operands)


def are_equal(claims: Sequence[tuple[Term, Sequence[Term]]]) -> bool:
    """Tells whether each packed term has the scalars that come with it as its lanes."""
    packed = scalarise(fold([vector for vector, _ in claims], _plainly))
    if [len(lanes) for lanes in packed] != [len(lanes) for _, lanes in claims]:
        return False
    got = [lane for lanes in packed for lane in lanes]
    wanted = [lane for (lane,) in scalarise([scalar for _, lanes in claims for scalar in lanes])]
    forms = _normal_forms([*got, *wanted])
    return [lane.type for lane in got] == [lane.type for lane in wanted] and forms[: len(got)] == forms[len(got) :]


def store_claims(final: Term, stores: Mapping[tuple[Term, int], Written]) -> list[tuple[Term, Sequence[Term]]] | None:
    """Pairs each packed store with the scalar stores at its addresses. Returns None unless each is done just once."""
    claims: list[tuple[Term, Sequence[Term]]] = []
    unmatched = dict(stores)
    while final is not memory:
        (base, start), value = base_and_offset(final.args[1]), final.args[2]
        offsets = range(start, start + value.type.size // 8, value.type.bits // 8)
        if any((base, offset) not in unmatched for offset in offsets):
            return None
        written = [unmatched.pop((base, offset)) for offset in offsets]
        claims.append((value, [lane.value for lane in written]))
        if final.op is MASKED_STORE:
            claims.append((final.args[3], [lane.guard for lane in written]))
        elif any(lane.guard is not ALWAYS for lane in written):
            return None
        final = final.args[0]
    return None if unmatched else claims


def reads_within(roots: Sequence[Term], spans: Spans) -> bool:
    for term in walk(roots):
        if term.op is LOAD:
            base, offset = base_and_offset(term.args[1])
            if not span_around(spans, base, offset, offset + term.type.size // 8):
                return False
    return True
