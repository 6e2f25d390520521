"""Legalisation: the cheapest lowering of each term that a machine lacks, until it has them all.

A value too wide for a register ends as glue, a shuffle or a `pair` of parts that do fit, which its users see through.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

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
from ..lower.casts import narrow_in_steps
from ..lower.shuffles import join_masks_before_narrowing, move_mask_at
from ..matching import View
from .machine import Machine, Offer
from .masks import MaskWidths, is_mask
from .networks import in_stages
from .shapes import Shape, shape_of
from .splitting import Layout, contiguous, is_reordering, split, split_indices, split_regrouping
from .structures import is_loaded_field, with_a_constant_field
from .widths import by_lanes


class Plan(NamedTuple):
    """A lowering of a shape, with what the instructions for it cost."""

    cost: float
    rule: str
    replacement: Term
    alternatives: tuple[Plan, ...] = ()  # Each is nearly as cheap alone, and so may be cheaper among other code.


def _made_anyway(roots: Sequence[Term]) -> list[Term]:
    """Finds the shuffles that are both computed with and shuffled again. Merging those two moves may cost more."""
    terms = walk(roots)
    moved = {arg for term in terms if moves_lanes(term) for arg in term.args}
    used = {arg for term in terms if not moves_lanes(term) for arg in term.args}
    return [term for term in terms if term.op is SHUFFLE and term.type.bits > 1 and term in moved and term in used]


def _is_half(term: Term) -> bool:
    lanes = term.type.lanes
    halves = [(tuple(range(start, start + lanes)),) for start in (0, lanes)]
    is_of_one = term.op is SHUFFLE and [arg.type.lanes for arg in term.args] == [2 * lanes]
    return is_of_one and term.type.bits > 1 and term.attrs in halves


class Legaliser:
    """Legalises the terms of one function. `plan` finds a shape's best lowering, and `price` costs an operation."""

    def __init__(
        self,
        machine: Machine,
        plan: Callable[[Shape], Plan | None],
        price: Callable[[Term], float],
        view: View,
        layout: Layout = contiguous,
    ) -> None:
        self._machine, self._plan, self._price, self._view, self._layout = machine, plan, price, view, layout
        self._masks = None if self._machine.has_mask_registers else MaskWidths(self._machine)
        self._legal: dict[Term, Term] = {}
        self._kept: set[Term] = set()  # These shuffles are not merged into the shuffles that use them.
        # These stages stand for shuffles of three registers, to which a further shuffle may add the fourth.
        self._unfinished: dict[Term, Term] = {}
        self._offers: dict[Term, list[Offer]] | None = None  # Only `cost` needs all the offers, so only it keeps them.
        self.retyped: list[Rewrite] = []
        self.alternatives: list[Rewrite] = []
        self.lowered: dict[Term, Rewrite | None] = {}  # A term that needs no lowering maps to None.

    def _fits(self, term: Term) -> bool:
        return self._machine.fits(term.type)

    def _operands(self, term: Term) -> tuple[Term, ...]:
        """Returns the values that an instruction takes. A machine of 32 bits takes an address as its halves."""
        if term.op in (LOAD, STORE) and term.args[1].op is pair and not self._fits(term.args[1]):
            return (term.args[0], *term.args[1].args, *term.args[2:])
        return term.args

    def _is_glue(self, term: Term) -> bool:
        return (
            not self._fits(term)
            and (term.op in (CONST, pair) or moves_lanes(term) or (term.type.scalable and term.op in scalable.GLUE))
            and (term.op is not pair or not term.type.lanes)
        )

    # Types

    def retype_all(self, roots: Sequence[Term]) -> tuple[Term, ...]:
        if self._masks and (regrouped := self._masks.regrouped(roots)) != tuple(roots):
            pairs = zip(roots, regrouped, strict=True)
            self.retyped += [Rewrite("regroup_masks", old, new) for old, new in pairs if old is not new]
            roots = regrouped
        if self._layout is contiguous:
            for term in (*self._loaded_fields(roots), *_made_anyway(roots)):
                whole = self._in_parts(self.retype(term))
                self._legal[term] = self._legal[whole] = whole
                self._kept.update([whole] if self._fits(whole) else whole.args)
        return tuple(map(self.retype, roots))

    def _loaded_fields(self, roots: Sequence[Term]) -> list[Term]:
        if not self._machine.moves_structures:
            return []
        terms = walk(roots)
        fields = [term for term in terms if is_loaded_field(term, self._view)]
        used_otherwise = {arg for term in {*terms}.difference(fields) for arg in term.args}
        return [field for field in fields if field.args[0] not in used_otherwise]

    def retype(self, root: Term, *, compose: bool = True) -> Term:
        """Returns an equal term in which only glue is too wide for a register."""
        legal = self._legal
        for term in walk([root], legal):
            args = tuple([legal[arg] for arg in term.args])
            result = self._step(folded(term.op, term.type, args, term.attrs), compose)
            legal[result] = legal[term] = result
        return legal[root]

    def _step(self, term: Term, compose: bool) -> Term:
        """Retypes one term, whose operands are already retyped. With `compose`, it merges lane moves."""
        if term.op is CONST or term in self._legal:
            return self._legal.get(term, term)
        if term.type.scalable and (tidied := scalable.tidied(term)) is not term:
            return self.retype(tidied)
        fits = self._fits(term) and all(map(self._fits, self._operands(term)))
        if moves_lanes(term) and (compose or not fits):
            term = term.with_args(self._unfinished.get(arg, arg) for arg in term.args) if compose else term
            operands = set(term.args) - self._kept
            # Where instructions take half of a register, what fills the register is worth keeping whole.
            opens = compose and not (self._machine.fuses_casts and _is_half(term))
            lanes = lanes_of(term, lambda inner: inner in operands and (opens or not self._fits(inner)))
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
        """Returns a shuffle of several registers as stages that each mix two, where there is such a network."""
        fits = self._fits(term) and all(map(self._fits, term.args)) and not self._machine.unrolls_vectors
        if fits and self._machine.moves_structures and (whole := with_a_constant_field(term)) is not None:
            self.alternatives.append(Rewrite("constant_is_a_field", term, whole))
        if not fits or (staged := in_stages(term, self._price)) is None:
            return term
        if len(term.args) == 3:
            self._unfinished[staged] = term
        if len(term.args) <= 4:
            self.alternatives.append(Rewrite("shuffle_in_stages", term, staged))
        return staged

    def _computes_on_a_bundle(self, term: Term) -> bool:
        """Tells whether a term does work on a type that the machine can only move."""
        if term.op in (VAR, LOAD, STORE) or moves_lanes(term):
            return False
        return any(self._machine.only_moves(part.type) for part in (term, *term.args))

    def _is_scattered_logic(self, term: Term) -> bool:
        """Logic on masks that came from wide lanes is done on their parts, before they are packed into one register."""
        if not (self._masks and is_mask(term.type) and isinstance(term.op, LaneOp) and term.type.lanes > 1):
            return False
        widths = [self._masks.unsplit(arg) for arg in term.args if is_mask(arg.type) and arg.op is not CONST]
        return bool(widths) and not self._machine.holds(term.type.with_bits(min(widths)))

    def _narrower(self, term: Term) -> tuple[str, Term]:
        """Returns a rule's name and a replacement on narrower types, for a term that does not fit."""
        if (halves := split_regrouping(term, self._layout)) is not None:
            return "split", halves
        if is_reordering(term) and self._layout is not contiguous:
            (by,), (vector,) = term.attrs, term.args
            return "split", term.with_args([by(*[take(vector, half) for half in self._layout(vector.type.lanes)])])
        if term.op is PERMUTE and term.args[0].op is CONST and not (self._fits(term) or term.type.scalable):
            return "split", split_indices(term, self._layout)
        if isinstance(term.op, LaneOp) and term.type.lanes and not term.type.scalable:
            types = [part.type for part in (term, *term.args)]
            if term.type.lanes == 1 or not all(self._machine.holds(type_.with_lanes(2)) for type_ in types):
                return "scalarise", by_lanes(term)
            if term.op.signature.converts is None:
                return "split", split(term, self._layout)
        elif isinstance(term.op, LaneOp) and term.type.lanes > 1 and term.op.signature.converts is None:
            return "split", split(term, self._layout)
        if self._layout is not contiguous:  # A plan for two steps at once would put the lanes back in their order.
            for rule in narrow_in_steps.by_op.get(term.op, ()):
                for steps in rule.rewrite(term, self._view):
                    return rule.name, steps
        if (choice := next(self._lowerings(term), None)) is None:
            raise refusal(term, self._machine)
        return ("split", split(term, self._layout)) if choice[0] == "split" else choice

    def _lowerings(self, term: Term) -> Iterator[tuple[str, Term]]:
        """Yields the best lowering, and then its alternatives."""
        if self._masks and is_mask(term.type) and moves_lanes(term):
            narrow, wide = self._masks.width(term), self._masks.unsplit(term)
            yield "move_mask_as_integers", move_mask_at(term, narrow)
            if term.op is SHUFFLE and wide > 2 * narrow:
                yield "move_mask_as_integers", join_masks_before_narrowing(term, wide, narrow)
            return
        shape = shape_of(term, self._view, self._masks)
        if best := self._plan(shape):
            operands = dict(zip(shape.term.args, term.args, strict=True))
            for plan in (best, *best.alternatives):
                yield plan.rule, fold([plan.replacement], Term.with_args, operands)[0]

    # Operations

    def lower(self, roots: Sequence[Term]) -> None:
        """Finds an equal term for each one under the roots that no single instruction computes."""
        for term in walk(roots, self.lowered):
            if term in self.lowered:
                continue
            self.lowered[term] = None
            if term.args and self._fits(term) and not self._is_offered(term):
                for rule, replacement in islice(self._lowerings(term), 1):
                    self.lowered[term] = rewrite = Rewrite(rule, term, self._in_place_of(term, replacement))
                    self.lower([rewrite.after])

    def add_alternatives(self) -> None:
        """Adds to `alternatives` the other lowerings that come close to those chosen so far."""
        for term in [lowered for lowered, rewrite in self.lowered.items() if rewrite]:
            for rule, replacement in islice(self._lowerings(term), 1, None):
                with suppress(UnsupportedError):
                    alternative = self._in_place_of(term, replacement)
                    self.lower([alternative])
                    self.alternatives.append(Rewrite(rule, term, alternative))

    def _is_offered(self, term: Term) -> bool:
        """Tells whether one instruction computes a term from its own operands."""
        offers = self._machine.offers(term, self._view)
        if self._offers is not None:
            offers = self._offers[term] = list(offers)
        operands = self._operands(term)
        return any(all(need in operands or need.op is CONST for need in offer.operands) for offer in offers)

    def _in_place_of(self, term: Term, replacement: Term) -> Term:
        """Retypes a replacement. If the term is a mask, the replacement gets the lane width that its users expect."""
        legal = self.retype(replacement, compose=False)
        if self._masks and is_mask(term.type) and self._fits(term):
            return self.retype(self._masks.resized(legal, self._masks.width(term)), compose=False)
        return legal

    def cost(self, replacement: Term, original: Term, given: dict[Term, Term]) -> float:
        """Adds up the prices of the instructions for a term, once each. The `given` values of variables are free."""
        self._offers = {}
        try:
            self._legal.update({variable: self.retype(value) for variable, value in given.items()})
            free = walk(self._legal[variable] for variable in given)
            self.lowered.update(dict.fromkeys(free))
            if replacement is original or not all(map(self._fits, (original, *original.args))):
                root = self.retype(replacement)
            else:
                root = self._in_place_of(fold([original], Term.with_args, self._legal)[0], replacement)
            if replacement is original and original.op is SHUFFLE and not self._fits(root):
                root = self._in_parts(root)  # Its users will take it apart, which their estimates do not see.
            self.lower([root])
        except UnsupportedError:
            return math.inf
        best = dict.fromkeys(free, (0.0, Offer(0, ())))
        self._cheapest(root, best)
        if best[root][0] == math.inf:
            return math.inf
        needed, seen = [root], {root}
        for term in needed:
            needed += [operand for operand in dict.fromkeys(best[term][1].operands) if operand not in seen]
            seen.update(best[term][1].operands)
        return sum(best[term][1].price for term in needed)

    def _in_parts(self, glue: Term) -> Term:
        """Rebuilds a wide value as a join of parts that each fill one register."""
        if self._fits(glue) or glue.type.lanes < 2:
            return glue
        whole = join([self._in_parts(self.retype(take(glue, half))) for half in self._layout(glue.type.lanes)])
        return assemble(lanes_of(whole, lambda inner: not self._fits(inner)), whole.type)

    def _cheapest(self, root: Term, best: dict[Term, tuple[float, Offer]]) -> None:
        """Adds to `best` the cheapest offer for each term under the root, with its cost as a tree."""
        for term in walk([root], best):
            if term in best:
                continue
            best[term] = math.inf, Offer(0, ())
            if (offers := (self._offers or {}).pop(term, None)) is None:
                offers = list(self._machine.offers(term, self._view)) if self._fits(term) else [Offer(0, term.args)]
            if rewrite := self.lowered.get(term):
                self._cheapest(rewrite.after, best)
                offers.append(Offer(self._machine.cost_model.lowering_step, [rewrite.after]))
            totals = [(offer.price + sum(best[operand][0] for operand in offer.operands), offer) for offer in offers]
            best[term] = min(totals, key=lambda priced: priced[0], default=best[term])


def refusal(term: Term, machine: Machine) -> UnsupportedError:
    types = " to ".join(dict.fromkeys(str(part.type) for part in (*term.args[-1:], term) if part.type is not mem))
    return UnsupportedError(f"{machine.name} has no instructions for {term.op} of {types}")
