"""Masks on a machine without mask registers.

A mask has the lane width of the comparison that made it, and is resized where its user's lanes differ.
"""

from collections.abc import Sequence
from functools import reduce

from eqsel.terms import Term, Type, and_, i1, or_, select, sext, slt, xor
from eqsel.terms.access import ACCESSES, accessed_type
from eqsel.terms.converting import CONVERTING
from eqsel.terms.integers import resize
from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST, fold, use_counts, walk
from eqsel.terms.types import power_of_two_above

from .machine import Machine

_WIDTHS = (8, 16, 32, 64)


def is_mask(type_: Type) -> bool:
    """Scalable vectors come with mask registers on every machine that has them."""
    return type_.lanes > 0 and type_.element is i1 and not type_.scalable


def natural_width(mask: Type) -> int:
    """Returns the width of a mask that no comparison made, whose lanes fill a short register."""
    return min(max(128 // power_of_two_above(mask.lanes), 8), 64)


class MaskWidths:
    def __init__(self, machine: Machine) -> None:
        self._holds = machine.holds
        self._widths: dict[Term, int] = {}

    def unsplit(self, mask: Term) -> int:
        """Returns a mask's lane width if it could span any number of registers. A constant suits all, and gives 0."""
        for term in walk([mask], self._widths):
            sources = [self.width(arg) for arg in term.args if is_mask(arg.type) and arg.op is not CONST]
            if not is_mask(term.type) or term.op is CONST:
                self._widths[term] = 0
            elif isinstance(term.op, LaneOp) and term.args[-1].type.bits > 1:
                self._widths[term] = term.args[-1].type.bits
            else:
                self._widths[term] = min(sources, default=natural_width(term.type))
        return self._widths[mask]

    def width(self, mask: Term) -> int:
        """Returns the lane width at which a mask is held in one register, or 0 for a constant."""
        most = self._widths.get(mask) or self.unsplit(mask)
        if not most:
            return 0
        return max((bits for bits in _WIDTHS if bits <= most and self._holds(mask.type.with_bits(bits))), default=8)

    def regrouped(self, roots: Sequence[Term]) -> tuple[Term, ...]:
        """Puts the widest masks first in each chain of logic, so that the chain is narrowed once for each width."""
        uses = use_counts(roots)
        chains: dict[Term, list[Term]] = {}

        def step(term: Term, args: list[Term]) -> Term:
            if term.op not in (and_, or_, xor) or not is_mask(term.type):
                return term.with_args(args)
            operands = chains[term] = []
            for old, new in zip(term.args, args, strict=True):
                operands += chains[old] if old.op is term.op and uses[old] == 1 else [new]
            ordered = sorted(operands, key=self.unsplit, reverse=True)
            if len(operands) == 2 or ordered == operands:
                return term.with_args(args)
            return reduce(lambda a, b: term.with_args((a, b)), ordered)

        return fold(roots, step)

    def resized(self, mask: Term, bits: int) -> Term:
        return mask if self.width(mask) in (0, bits) else slt(self._spread(mask, bits), 0)

    def _spread(self, mask: Term, bits: int) -> Term:
        return resize(sext(mask, mask.type.with_bits(self.width(mask))), mask.type.with_bits(bits), sext)

    def aligned(self, term: Term) -> Term:
        """Returns the term, with each mask that it takes at the width that it needs."""
        if not any(is_mask(arg.type) for arg in term.args):
            return term
        if term.op is sext:
            return self._spread(term.args[0], term.type.bits)
        if isinstance(term.op, LaneOp) and is_mask(term.type):
            bits = self.width(term)
        elif term.op is select or term.op in ACCESSES or term.op in CONVERTING:
            bits = accessed_type(term).bits
        else:
            return term
        return term.with_args(self.resized(arg, bits) if is_mask(arg.type) else arg for arg in term.args)
