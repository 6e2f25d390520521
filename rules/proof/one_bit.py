"""Compares two chains of shifts at one bit, whose place is unknown.

A solver sees a variable shift as a great many choices, and two in a row defeat it. But bit i of `x << n` is just bit
i - n of x, so all that is left to show is that the two sides compute the same place.
"""

from functools import reduce
from itertools import combinations

from eqsel.terms import primitives as p
from eqsel.terms.integers import ule, umin
from eqsel.terms.meaning import expand
from eqsel.terms.term import Term, var
from eqsel.terms.types import i1

_SHIFTS = (p.shl, p.lshr, p.ashr)
_LOGIC = (p.and_, p.or_, p.xor)
_MOST_READS = 64


class _Reader:
    def __init__(self) -> None:
        self.reads: dict[tuple[Term, Term], Term] = {}  # Each unknown value has a variable for each place that is read.

    def bit(self, term: Term, place: Term) -> Term:
        """Returns the bit of a term at a variable place. Past the width, the result may be anything."""
        op, args, last = term.op, term.args, term.type.bits - 1
        if len(self.reads) > _MOST_READS:
            raise OverflowError
        if op is p.and_ or op is p.or_ or op is p.xor:
            return op(self.bit(args[0], place), self.bit(args[1], place))
        if op is p.select:
            return p.select(args[0], self.bit(args[1], place), self.bit(args[2], place))
        if op is p.shl:
            return ule(args[1], place) & self.bit(args[0], place - args[1])
        if op is p.lshr:
            return ule(args[1], last - place) & self.bit(args[0], place + args[1])
        if op is p.ashr:
            return self.bit(args[0], place + umin(args[1], last - place))
        if term.value is not None:
            return p.trunc(p.lshr(term, place), i1)
        return self.reads.setdefault((term, place), var(f"bit {len(self.reads)}", i1))


def at_one_bit(fault: Term) -> Term | None:
    """Returns a weaker fault, which is impossible only if this one is.

    There is none unless two chains of shifts differ.
    """
    (fault,) = expand([fault])
    conjuncts, reader = [fault], _Reader()
    for term in conjuncts:
        if term.op is p.and_:
            conjuncts += term.args
        elif term.op is p.xor and term.args[0].op is p.eq and term.args[1].value == 1:
            a, b = term.args[0].args
            if a.type.bits >= 8 and {a.op, b.op} & {*_SHIFTS, *_LOGIC}:
                place = var("place of the bit", a.type)
                try:
                    differs = p.ult(place, a.type.bits) & (reader.bit(a, place) ^ reader.bit(b, place))
                except (OverflowError, RecursionError):
                    return None
                pairs = combinations(reader.reads.items(), 2)
                alike = [~p.eq(i, j) | p.eq(u, v) for ((x, i), u), ((y, j), v) in pairs if x is y]
                others = [other for other in conjuncts if other is not term and other.op is not p.and_]
                return reduce(p.and_, [*alike, *others], differs)
    return None
