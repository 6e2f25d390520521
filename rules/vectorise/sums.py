"""An integer term as a weighted sum of the terms below it that are not sums.

Unlike the polynomials of `analysis/sums.py`, a sum keeps to one width and uses no ranges. So it is exact under
wrapping, and the check of a packed body can rely on it.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from eqsel.terms import Term, Type, add, and_, from_bits, mul, or_, select, sext, shl, sub, trunc, xor, zext
from eqsel.terms.integers import resize
from eqsel.terms.numbers import folded
from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST, constant_lanes, walk_while
from eqsel.terms.vector import EXTRACT_ELEMENT

from ..matching import View


class Sum(NamedTuple):
    weights: Mapping[Term, int]  # They are signed, and never zero.
    constant: int

    def term(self, type_: Type) -> Term:
        total = None
        for atom, weight in sorted(self.weights.items(), key=lambda pair: pair[1] < 0):
            if total is None:
                total = scaled(atom, weight)
            else:
                total = total + scaled(atom, weight) if weight > 0 else total - scaled(atom, -weight)
        constant = from_bits(self.constant, type_)
        if total is None:
            return constant
        return total + constant if self.constant else total


def scaled(term: Term, weight: int) -> Term:
    if weight > 0 and weight.bit_count() == 1:
        return term << weight.bit_length() - 1 if weight > 1 else term
    return term * from_bits(weight, term.type)


def weighted(vector: Term, weights: Term) -> Term:
    """Multiplies each lane by its own constant. Weights that are all one power of two give a shift."""
    return vector * weights if weights.value is None else scaled(vector, weights.type.signed(weights.value))


def parts(term: Term) -> list[tuple[Term, int]]:
    """Returns the operands of a linear operation, each with its weight. Any other term has none."""
    op = term.op
    if op is add or op is sub:
        return [(term.args[0], 1), (term.args[1], 1 if op is add else -1)]
    if op is mul or op is shl:
        left, right = term.args
        if right.value is not None:
            return [(left, right.value if op is mul else 1 << min(right.value, term.type.bits))]
        if op is mul and left.value is not None:
            return [(right, left.value)]
    return []


def as_sum(root: Term, stops: Callable[[Term], bool] = lambda _: False) -> Sum:
    """Reads a term as a sum. A term below the root for which `stops` holds is left whole."""
    weights = {root: 1}
    for term in reversed(walk_while(root, lambda term: bool(parts(term)) and (term is root or not stops(term)))):
        weight = weights.pop(term)
        for operand, factor in parts(term):
            weights[operand] = weights.get(operand, 0) + weight * factor
    type_ = root.type
    constant = sum(weight * atom.value for atom, weight in weights.items() if atom.value is not None)
    wrapped = {atom: type_.signed(weight & type_.max_unsigned) for atom, weight in weights.items()}
    atoms = {atom: weight for atom, weight in wrapped.items() if weight and atom.value is None}
    return Sum(atoms, type_.signed(constant & type_.max_unsigned))


def simplified(term: Term) -> Term:
    """Gathers a sum's like terms and constants."""
    return as_sum(term).term(term.type)


def refolded(term: Term, operands: list[Term]) -> Term:
    """Rebuilds a term on new operands, and computes it if they are constants."""
    if term.op is EXTRACT_ELEMENT and operands[0].op is CONST and (index := operands[1].value) is not None:
        lanes = constant_lanes(operands[0])
        return from_bits(lanes[index] if index < len(lanes) else 0, term.type)
    return folded(term.op, term.type, tuple(operands), term.attrs) if operands else term


def low_bits(root: Term, type_: Type) -> Term:
    """Returns the term's low bits, computed in the narrow type as far down as the operations allow."""
    done: dict[Term, Term] = {}

    def narrowed(term: Term) -> Term:
        if term not in done:
            if term.op in (zext, sext, trunc):
                source = term.args[0]
                is_wider = source.type.bits > type_.bits
                done[term] = narrowed(source) if is_wider else resize(source, type_, sext if term.op is sext else zext)
            elif term.op in (add, sub, mul, and_, or_, xor):
                done[term] = folded(term.op, type_, tuple(map(narrowed, term.args)))
            elif term.op is shl and term.args[1].value is not None and term.args[1].value < type_.bits:
                done[term] = narrowed(term.args[0]) << term.args[1].value
            elif term.op is select:
                done[term] = select(term.args[0], narrowed(term.args[1]), narrowed(term.args[2]))
            else:
                done[term] = folded(trunc, type_, (term,))
        return done[term]

    return root if root.type is type_ else narrowed(root)


def narrowest(term: Term, view: View, types: Sequence[Type]) -> tuple[Type, LaneOp]:
    """Returns the first of the narrower types that holds a term's value, or its own, with the extension from it."""
    for type_ in types:
        if term.type.is_int and type_.bits < term.type.bits:
            facts = view.facts(term)
            if facts.umax <= type_.max_unsigned:
                return type_, zext
            if type_.min_signed <= facts.smin <= facts.smax <= type_.max_signed:
                return type_, sext
    return term.type, zext
