"""Finds the cheapest way to compute each term, among those that the mechanisms offer."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from eqsel.terms import Term, UnsupportedError, add, mul, sext, var, zext
from eqsel.terms.fixed_point import sadd_halves, sdot_quarters, uadd_halves, udot_quarters
from eqsel.terms.meaning import OPEN
from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST, UNDEF, fold, substitute, walk
from eqsel.terms.types import Kind
from eqsel.terms.vector import BITCAST, REDUCE, SHUFFLE, UNDEF_LANE

from ..analysis.lanes import Lane, assemble, lanes_of, moves_lanes
from ..combine.dot_runs import Dot
from ..language import Absorbs, absorbs_nothing
from ..legalise import Planner, enter
from ..matching import PlainView

_MOST_NEW_TERMS = 60  # Regrouping a network of shuffles could otherwise try every order of its lanes.
MOST_RUNNERS_UP = 2
_CLEAR_GAIN, _TIE, _CLOSE = 0.97, 1.01, 1.35
_FUSED = 0.2  # An operation that is likely to become part of another keeps this share of its price.
_ACCUMULATED = (mul, udot_quarters, sdot_quarters, uadd_halves, sadd_halves)
_CONSTANT, _OTHER = 0.1, 0.5  # These price a vector constant, and what no mechanism changes.
# A wide shuffle that mixes more registers than this takes long to search and seldom wins, so its price is a guess.
_MOST_SOURCES_SEARCHED, _FOR_A_SOURCE = 2, 1.2


class Mechanism(NamedTuple):
    offers: Callable[[Term, "Search"], Iterable[Term]]
    absorbs: Absorbs = absorbs_nothing  # Such a term takes its operands into its own summary.
    checks_itself: bool = False  # Any other mechanism's offer is a claim, which must be proved before it is used.


class Claim(NamedTuple):
    source: Term
    built: Term
    gathered: Mapping[Term, Term]  # Each of these parts was found for a term that has a claim of its own.

    @property
    def as_asked(self) -> Term:
        """Returns what was built, on the terms that the mechanism asked for. So a proof takes one step at a time."""
        return substitute([self.built], self.gathered)[0]


@lru_cache(maxsize=1024)
def moved_from(term: Term) -> Sequence[Lane]:
    """Follows each lane back through every move."""
    return lanes_of(term, lambda _: True)


def is_fixed_vector(term: Term) -> bool:
    return term.type.lanes > 1 and not term.type.scalable and term.type.kind is not Kind.POINTER


def is_given(lane: Lane) -> bool:
    """Tells whether a lane is constant or open."""
    return lane[0].op in (CONST, UNDEF)


def unshared(*sides: Sequence[Term]) -> list[list[Term]]:
    """Lists the terms under each side's roots, but for those that every side has."""
    walks = [walk(roots) for roots in sides]
    shared = set(walks[0]).intersection(*walks[1:])
    return [[term for term in terms if term not in shared] for terms in walks]


def _is_doubling(term: Term) -> bool:
    return term.op in (zext, sext) and term.type.bits == 2 * term.args[0].type.bits


def _source_registers(shuffle: Term, register: int) -> list[int]:
    """Counts, for each register of a shuffle's result, the registers that its lanes come from."""
    lanes, length = lanes_of(shuffle), register // max(shuffle.type.bits, 8)
    parts = (lanes[start : start + length] for start in range(0, len(lanes), length))
    return [len({(lane[0], lane[1] // length) for lane in part if not is_given(lane)}) for part in parts]


class Search:
    """Holds the best term that is known for each. A mechanism may ask it for the best way to get any lanes."""

    def __init__(self, planner: Planner, dots: Sequence[Dot], register: int, mechanisms: Sequence[Mechanism]) -> None:
        self.machine, self.dots, self.register, self.view = planner.machine, dots, register, PlainView()
        self._planner, self._mechanisms = planner, mechanisms
        self._best: dict[Term, Term] = {}
        self._prices: dict[Term, float] = {}
        self._users: dict[Term, list[Term]] = defaultdict(list)
        self.runners_up: dict[Term, list[Term]] = {}  # Estimates may have put these behind a term wrongly.
        self._fuel = _MOST_NEW_TERMS
        self._gathered: dict[Term, Term] = {}  # This is what the mechanism at work has been given, and for what.
        self._claims: dict[Term, list[Claim]] = {}  # The best term and the runners-up for each term rest on these.

    def improved(self, roots: Sequence[Term]) -> tuple[Term, ...]:
        for term in walk(roots):
            for arg in term.args:
                self._users[arg].append(term)
        for root in roots:
            self._users[root].clear()
        return tuple(map(self.best, roots))

    def is_new(self, term: Term) -> bool:
        """Tells whether a mechanism made this term, and not the function's author."""
        return term not in self._users

    def best(self, root: Term) -> Term:
        for term in walk([root], self._best):
            if term not in self._best:
                plain = self._best[term] = term.with_args(self._best[arg] for arg in term.args)
                found = self._best[term] = self._cheapest(term, plain)
                self._best.setdefault(found, found)
        return self._best[root]

    def gathered(self, lanes: Sequence[Lane]) -> Term:
        """Returns the best vector that has these lanes."""
        type_ = lanes[0][0].type.with_lanes(len(lanes))
        if not all(map(is_given, lanes)):
            found = self.best(asked := assemble(lanes, type_))
            if found is not asked:
                self._gathered[found] = asked
            return found
        known = next((lane for lane in lanes if lane[0].op is CONST), lanes[0])
        return assemble([lane if lane[0].op is CONST else known for lane in lanes], type_)

    def settled(self, term: Term) -> Term:
        """Puts the best terms under one that a mechanism has built, which is itself not searched again."""
        found = fold([term], Term.with_args, self._best)[0]
        for part in walk([found], self._best):
            self._best[part] = part
        return found

    def with_gathered(self, offers: Iterable[Term]) -> Iterator[tuple[Term, Mapping[Term, Term]]]:
        """Yields each offer with what was gathered while it was built."""
        outer, self._gathered = self._gathered, {}
        for offer in offers:
            yield offer, dict(self._gathered)
        self._gathered = outer

    def claims_under(self, roots: Iterable[Term]) -> Iterator[Claim]:
        """Yields the claims on which the best terms for these rest."""
        pending, visits = list(roots), Counter[Term]()
        for term in pending:
            visits[term] += 1
            claims = self._claims.get(term, [])
            if visits[term] == 1:
                yield from (claim for claim in claims if claim.source is term)
                pending += [claim.as_asked for claim in claims]
            # A claim may lead back to its own term, which then stood for itself on the best operands.
            if visits[term] == (2 if claims else 1):
                pending += term.args

    def _cheapest(self, term: Term, plain: Term) -> Term:
        if not term.type.lanes or not term.args or term.type.kind is Kind.POINTER:
            return plain
        if self.is_new(term):
            self._fuel -= 1
            if self._fuel < 0:
                return plain
        users, offered = self._users.get(term), dict[Term, Claim]()
        for offers, absorbs, checks_itself in self._mechanisms:
            if not users or not all(absorbs(user, self.view) for user in users):
                for new, gathered in self.with_gathered(offers(term, self)):
                    claim = Claim(new if checks_itself else term, new, gathered)
                    offered.setdefault(substitute([new], self._best)[0], claim)
        share = _TIE if self.is_new(term) else _CLEAR_GAIN
        if not any(self._saves(offer, plain, share) for offer in offered):
            return plain
        best, *others = self.by_cost(offered)
        if not self._saves(best, plain, share):
            return plain
        close = [other for other in others if not self.is_new(term) and self._saves(other, best, _CLOSE)]
        if not self.is_new(term):
            self.runners_up[best] = close
        self._claims[term] = [offered[found] for found in (best, *close[:MOST_RUNNERS_UP])]
        return best

    def _saves(self, new: Term, old: Term, share: float) -> bool:
        """Leaves out the work that both share, so that a gain is as clear in a long function as in a short one.

        Only the side that is behind is priced further, and shuffles come last, as each price takes a search.
        """
        added, removed = (sorted(own, key=self._is_slow_to_price, reverse=True) for own in unshared([new], [old]))
        spent = saved = 0.0
        while True:
            is_cheaper = spent < share * saved
            if is_cheaper and added:
                spent += self._price(added.pop())
            elif not is_cheaper and removed:
                saved += self._price(removed.pop())
            else:
                return is_cheaper

    def _is_slow_to_price(self, term: Term) -> bool:
        return term.op is SHUFFLE and term not in self._prices

    def by_cost(self, options: Iterable[Term]) -> list[Term]:
        """Sorts terms with the cheapest first. The work that they all share is not priced."""
        distinct = list(dict.fromkeys(options))
        costs = dict(zip(distinct, map(self.total, unshared(*[[option] for option in distinct])), strict=True))
        return sorted(distinct, key=costs.__getitem__)

    def total(self, terms: Iterable[Term]) -> float:
        """Adds up the prices of some terms, without those of their operands."""
        return math.fsum(map(self._price, terms))

    def cost(self, *roots: Term) -> float:
        return self.total(walk(roots))

    def _price(self, term: Term) -> float:
        if term not in self._prices:
            try:
                self._prices[term] = self._estimate(term)
            except UnsupportedError:
                self._prices[term] = _OTHER
        return self._prices[term]

    def _estimate(self, term: Term) -> float:
        types = [part.type for part in (term, *term.args)]
        if term.op is CONST and term.type.lanes:
            return _CONSTANT
        if not term.args:
            return 0
        is_work = isinstance(term.op, LaneOp) or moves_lanes(term) or term.op in (BITCAST, REDUCE)
        if not is_work or not any(type_.lanes for type_ in types) or any(type_.kind is Kind.POINTER for type_ in types):
            return _OTHER
        if term.op is SHUFFLE and term.type.size > self.register and self.is_new(term):
            counts = _source_registers(term, self.register)
            if max(counts) > _MOST_SOURCES_SEARCHED:
                return _FOR_A_SOURCE * sum(counts)
        has_open_lanes = term.op is SHUFFLE and UNDEF_LANE in term.attrs[0]
        if has_open_lanes or term.op in OPEN or term.op is REDUCE or any(arg.op is UNDEF for arg in term.args):
            operands = [arg if not arg.args else var(f"operand {at}", arg.type) for at, arg in enumerate(term.args)]
            settled = walk(enter([term.with_args(operands)], self.machine))
            return sum(self._planner.estimate(part, self.view) for part in settled if part.args)
        if self.machine.fuses_casts:
            return self._estimate_fused(term)
        return self._planner.estimate(term, self.view)

    def _estimate_fused(self, term: Term) -> float:
        """Here arithmetic can widen its operands, and a product can be added to a sum as it is made."""
        if _is_doubling(term):
            return _FUSED * self._planner.estimate(term, self.view)
        if term.op is add and any(arg.op in _ACCUMULATED for arg in term.args):
            return _FUSED * self._planner.estimate(term, self.view)
        if term.op is mul and all(_is_doubling(arg) or arg.op is CONST for arg in term.args):
            return self._planner.estimate(term, self.view, [arg.args[0] if arg.args else arg for arg in term.args])
        return self._planner.estimate(term, self.view)
