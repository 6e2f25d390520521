"""Legalisation: the cheapest lowering of each term that a machine lacks, until it has them all.

A value too wide for a register ends as glue, a shuffle or a `pair` of parts that do fit, which its users see through.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

from eqsel.terms import Term, UnsupportedError, high_half, mem, pair, trunc
from eqsel.terms.access import LOAD, STORE
from eqsel.terms.integers import resize
from eqsel.terms.numbers import folded
from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST, VAR, fold, walk
from eqsel.terms.vector import PERMUTE, SHUFFLE

from ..analysis import scalable
from ..analysis.lanes import assemble, join, lanes_of, moves_lanes, take
from ..egraph.graph import Rewrite
from ..lower.shuffles import move_mask_at
from ..matching import View
from .machine import Machine, Offer
from .masks import MaskWidths, is_mask
from .networks import in_stages
from .shapes import shape_of
from .splitting import Layout, contiguous, split, split_indices, split_regrouping
from .widths import by_lanes

if TYPE_CHECKING:
    from .planner import Planner, Search

STEP = 1e-3  # makes each lowering cost something, so that the cheapest cannot go round in a circle


def _made_anyway(roots: Sequence[Term]) -> list[Term]:
    """The shuffles that are both computed with and shuffled again. Merging the two moves may then cost more."""
    terms = walk(roots)
    moved, used = (
        {arg for term in terms if moves_lanes(term) == moves for arg in term.args} for moves in (True, False)
    )
    return [each for each in terms if each.op is SHUFFLE and each.type.bits > 1 and each in moved and each in used]


def _is_half(term: Term) -> bool:
    lanes = term.type.lanes
    halves = [(tuple(range(start, start + lanes)),) for start in (0, lanes)]
    is_of_one = term.op is SHUFFLE and [arg.type.lanes for arg in term.args] == [2 * lanes]
    return is_of_one and term.type.bits > 1 and term.attrs in halves


class Legaliser:
    def __init__(self, planner: Planner, view: View, layout: Layout = contiguous, search: Search | None = None) -> None:
        self._planner, self._machine, self._view, self._layout = planner, planner.machine, view, layout
        self._search = search  # the one that this is a costing for
        self._masks = None if self._machine.has_mask_registers else MaskWidths(self._machine)
        self._legal: dict[Term, Term] = {}
        self._kept: set[Term] = set()  # shuffles that others take as they are
        self._offers: dict[Term, list[Offer]] | None = {} if search else None  # kept for a costing
        self.retyped: list[Rewrite] = []
        self.alternatives: list[Rewrite] = []
        self.lowered: dict[Term, Rewrite | None] = {}  # each term that was looked at, and its lowering if it needs one

    def _fits(self, term: Term) -> bool:
        return self._machine.fits(term.type)

    def _is_glue(self, term: Term) -> bool:
        return (
            not self._fits(term)
            and (term.op in (CONST, pair) or moves_lanes(term) or (term.type.scalable and term.op in scalable.GLUE))
            and (term.op is not pair or not term.type.lanes)
        )

    # Types

    def retype_all(self, roots: Sequence[Term]) -> tuple[Term, ...]:
        for term in _made_anyway(roots) if self._layout is contiguous else ():
            whole = self._in_parts(self.retype(term))
            self._legal[term] = self._legal[whole] = whole
            self._kept.update([whole] if self._fits(whole) else whole.args)
        return tuple(map(self.retype, roots))

    def retype(self, root: Term, *, compose: bool = True) -> Term:
        """An equal term in which only glue is too wide for a register."""
        legal = self._legal
        for term in walk([root], legal):
            args = tuple([legal[arg] for arg in term.args])
            result = self._step(folded(term.op, term.type, args, term.attrs), compose)
            legal[result] = legal[term] = result
        return legal[root]

    def _step(self, term: Term, compose: bool) -> Term:
        if term.op is CONST or term in self._legal:
            return self._legal.get(term, term)
        if term.type.scalable and (tidied := scalable.tidied(term)) is not term:
            return self.retype(tidied)
        fits = self._fits(term) and all(map(self._fits, term.args))
        if moves_lanes(term) and (compose or not fits):
            operands = set(term.args) - self._kept
            # Where instructions take half of a register, what fills the register is worth keeping whole.
            opens = compose and not (self._machine.fuses_casts and _is_half(term))
            lanes = lanes_of(term, lambda each: each in operands and (opens or not self._fits(each)))
            return self._staged(assemble(lanes, term.type)) if compose else assemble(lanes, term.type)
        if self._is_glue(term):
            return term
        if fits and not self._is_scattered_logic(term) and not self._computes_on_a_bundle(term):
            aligned = self._masks.aligned(term) if self._masks else term
            return term if aligned is term else self.retype(aligned)
        if term.op in (trunc, high_half) and term.args[0].op is pair:
            low, high = term.args[0].args
            return high if term.op is high_half else self.retype(resize(low, term.type))
        rule, replacement = self._narrower(term)
        self.retyped.append(Rewrite(rule, term, replacement))
        return self.retype(replacement)

    def _staged(self, term: Term) -> Term:
        fits = self._fits(term) and all(map(self._fits, term.args)) and not self._machine.unrolls_vectors
        if not fits or (staged := in_stages(term, self._planner.price)) is None:
            return term
        if len(term.args) <= 4:
            self.alternatives.append(Rewrite("shuffle_in_stages", term, staged))
        return staged

    def _computes_on_a_bundle(self, term: Term) -> bool:
        if term.op in (VAR, LOAD, STORE) or moves_lanes(term):
            return False
        return any(self._machine.only_moves(each.type) for each in (term, *term.args))

    def _is_scattered_logic(self, term: Term) -> bool:
        """Logic on masks that came from wide lanes is done on their parts, before they are packed into one register."""
        if not (self._masks and is_mask(term.type) and isinstance(term.op, LaneOp) and term.type.lanes > 1):
            return False
        widths = [self._masks.unsplit(arg) for arg in term.args if is_mask(arg.type) and arg.op is not CONST]
        return bool(widths) and not self._machine.holds(term.type.with_bits(min(widths)))

    def _narrower(self, term: Term) -> tuple[str, Term]:
        if (halves := split_regrouping(term, self._layout)) is not None:
            return "split", halves
        if term.op is PERMUTE and term.args[0].op is CONST and not (self._fits(term) or term.type.scalable):
            return "split", split_indices(term, self._layout)
        if isinstance(term.op, LaneOp) and term.type.lanes and not term.type.scalable:
            types = [each.type for each in (term, *term.args)]
            if term.type.lanes == 1 or not all(self._machine.holds(each.with_lanes(2)) for each in types):
                return "scalarise", by_lanes(term)
            if term.op.signature.converts is None:
                return "split", split(term, self._layout)
        elif isinstance(term.op, LaneOp) and term.type.lanes > 1 and term.op.signature.converts is None:
            return "split", split(term, self._layout)
        if (choice := next(self._ways(term), None)) is None:
            raise refusal(term, self._machine)
        return ("split", split(term, self._layout)) if choice[0] == "split" else choice

    def _ways(self, term: Term) -> Iterator[tuple[str, Term]]:
        """The best lowering, and then its rivals."""
        if self._masks and is_mask(term.type) and moves_lanes(term):
            yield "move_mask_as_integers", move_mask_at(term, self._masks.width(term))
            return
        shape = shape_of(term, self._view, self._masks)
        if best := self._planner.plan(shape, self._search):
            operands = dict(zip(shape.term.args, term.args, strict=True))
            for plan in (best, *best.rivals):
                yield plan.rule, fold([plan.replacement], Term.with_args, operands)[0]

    # Operations

    def lower(self, roots: Sequence[Term]) -> None:
        """Finds an equal term for each one under the roots that no single instruction computes."""
        for term in walk(roots, self.lowered):
            if term in self.lowered:
                continue
            self.lowered[term] = None
            if term.args and self._fits(term) and not self._is_offered(term):
                for rule, replacement in islice(self._ways(term), 1):
                    self.lowered[term] = rewrite = Rewrite(rule, term, self._in_place_of(term, replacement))
                    self.lower([rewrite.after])

    def lower_otherwise(self) -> None:
        """Adds the rivals of the lowerings so far to the alternatives."""
        for term in [each for each, rewrite in self.lowered.items() if rewrite]:
            for rule, replacement in islice(self._ways(term), 1, None):
                with suppress(UnsupportedError):
                    rival = self._in_place_of(term, replacement)
                    self.lower([rival])
                    self.alternatives.append(Rewrite(rule, term, rival))

    def _is_offered(self, term: Term) -> bool:
        offers = self._machine.offers(term, self._view)
        if self._offers is not None:
            offers = self._offers[term] = list(offers)
        return any(all(each in term.args or each.op is CONST for each in offer.operands) for offer in offers)

    def _in_place_of(self, term: Term, replacement: Term) -> Term:
        legal = self.retype(replacement, compose=False)
        if self._masks and is_mask(term.type) and self._fits(term):
            return self.retype(self._masks.resized(legal, self._masks.width(term)), compose=False)
        return legal

    def cost(self, replacement: Term, original: Term, given: dict[Term, Term]) -> float:
        """What the instructions for a term cost, each counted once, when its variables' values are at hand."""
        try:
            self._legal.update({variable: self.retype(value) for variable, value in given.items()})
            free = walk(self._legal[variable] for variable in given)
            self.lowered.update(dict.fromkeys(free))
            if replacement is original or not all(map(self._fits, (original, *original.args))):
                root = self.retype(replacement)
            else:
                root = self._in_place_of(fold([original], Term.with_args, self._legal)[0], replacement)
            if replacement is original and original.op is SHUFFLE and not self._fits(root):
                root = self._in_parts(root)  # its users will take it apart, and their estimates do not see that
            self.lower([root])
        except UnsupportedError:
            return math.inf
        best = dict.fromkeys(free, (0.0, Offer(0, ())))
        self._cheapest(root, best)
        if best[root][0] == math.inf:
            return math.inf
        needed, seen = [root], {root}
        for term in needed:
            needed += [each for each in dict.fromkeys(best[term][1].operands) if each not in seen]
            seen.update(best[term][1].operands)
        return sum(best[term][1].price for term in needed)

    def _in_parts(self, glue: Term) -> Term:
        if self._fits(glue) or glue.type.lanes < 2:
            return glue
        whole = join([self._in_parts(self.retype(take(glue, half))) for half in self._layout(glue.type.lanes)])
        return assemble(lanes_of(whole, lambda each: not self._fits(each)), whole.type)

    def _cheapest(self, root: Term, best: dict[Term, tuple[float, Offer]]) -> None:
        for term in walk([root], best):
            if term in best:
                continue
            best[term] = math.inf, Offer(0, ())
            if (offers := (self._offers or {}).pop(term, None)) is None:
                offers = list(self._machine.offers(term, self._view)) if self._fits(term) else [Offer(0, term.args)]
            if rewrite := self.lowered.get(term):
                self._cheapest(rewrite.after, best)
                offers.append(Offer(STEP, [rewrite.after]))
            totals = [(offer.price + sum(best[each][0] for each in offer.operands), offer) for offer in offers]
            best[term] = min(totals, key=lambda each: each[0], default=best[term])


def refusal(term: Term, machine: Machine) -> UnsupportedError:
    types = " to ".join(dict.fromkeys(str(each.type) for each in (*term.args[-1:], term) if each.type is not mem))
    return UnsupportedError(f"{machine.name} has no instructions for {term.op} of {types}")
