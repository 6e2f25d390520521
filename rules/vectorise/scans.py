"""Packs a running total that the loop uses on the way, as in a decoder of differences or Adler's checksum."""

from dataclasses import replace
from typing import NamedTuple

from eqsel import terms as t
from eqsel.terms import Term, extract_element, shuffle, splat, var
from eqsel.terms.term import walk

from .loop import Carried, Loop
from .sums import as_sum, simplified

_BLOCK = 128  # Moving lanes is cheap within this many bits.


def _low_bits_of(term: Term) -> Term | None:
    """Returns the value whose low bits the term extends in its own type, if it does."""
    if term.op is t.and_ and (mask := term.args[1].value) is not None and not mask & mask + 1:
        return term.args[0]
    if term.op is t.ashr and term.args[0].op is t.shl and term.args[1].value is not None:
        return term.args[0].args[0] if term.args[0].args[1] is term.args[1] else None
    return None


def with_unwrapped_totals(loop: Loop) -> Loop:
    """LLVM may keep a narrow total in a wide variable, and use only its low bits. Then it need not wrap as it goes."""
    carried = []
    for variable, start, following in loop.carried:
        weights = as_sum(following).weights if variable.type.is_int else {}
        wrapped = next((atom for atom in weights if _low_bits_of(atom) is variable and weights[atom] == 1), None)
        if wrapped is not None and variable not in walk(loop.roots, {wrapped}):
            following = variable + simplified(following - wrapped)
        carried.append(Carried(variable, start, following))
    return replace(loop, carried=carried)


class Scan(NamedTuple):
    """A running total that the loop uses on the way. Each iteration adds the contribution to the variable."""

    variable: Term
    contribution: Term
    is_only_summed: bool  # Then its values are never made, as their sum is a weighted sum of the contributions.

    @staticmethod
    def running_total(variable: Term) -> Term:
        """Returns the variable for the total as a body starts."""
        return var(f"{variable.name}_running", variable.type)

    @property
    def after(self) -> Term:
        """Returns the variable for the total after an iteration."""
        return var(f"{self.variable.name}_after", self.variable.type)

    def packed(self, contributions: Term) -> tuple[Term, Carried, Term]:
        """Returns the totals after each iteration, what the body carries, and the variable's value after it."""
        count, sums = contributions.type.lanes, contributions
        block = min(_BLOCK // contributions.type.bits, count)
        for distance in (1 << stage for stage in range(count.bit_length() - 1)):
            if distance < block:
                mask = [lane - distance if lane % block >= distance else t.ZERO_LANE for lane in range(count)]
            else:  # The upper half of each group takes the last sum of the lower half.
                mask = [lane - lane % distance - 1 if lane & distance else t.ZERO_LANE for lane in range(count)]
            sums = sums + shuffle(sums, mask=mask)
        before = var(f"{self.variable.name}_lanes", sums.type)
        carried = Carried(before, splat(self.variable, sums.type), before + shuffle(sums, mask=[count - 1] * count))
        return before + sums, carried, extract_element(before, 0)
