"""Shortens one scalar expression of lane-wise operations, and proves the result."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import numpy as np

from eqsel.terms import primitives as p
from eqsel.terms.arrays import WIDEST, array
from eqsel.terms.integers import shift_amount
from eqsel.terms.numbers import folded
from eqsel.terms.op import operand_orders
from eqsel.terms.term import CONST, Op, Term, fold, from_bits, substitute, var, walk

from ..proof import Verdict
from ..proof.equivalence import prove_equivalent
from .bank import banks
from .examples import Examples, drawn, telling
from .search import Goal, candidates
from .sizes import SHIFTS, size

_SECONDS = 0.15  # Each proof gets this much counted work.
_MOST_PROOFS = 4
_MOST_ROUNDS = 3
_FEWEST_EXAMPLES = 8
_NEUTRAL: dict[Op, int] = {p.mul: 1, p.and_: -1, **dict.fromkeys((p.add, p.sub, p.or_, p.xor, *SHIFTS), 0)}
_ABSORBING: dict[Op, int] = {p.mul: 0, p.and_: 0, p.or_: -1}


def _likely_constants(root: Term, examples: Examples) -> list[Term]:
    """A value that the term often has is likely to be one side of a select."""
    values, counts = np.unique(examples.of(root)[0], return_counts=True)
    common = np.argsort(-counts, kind="stable")[:2]
    return [from_bits(int(values[at]), root.type) for at in common if 8 * counts[at] > examples.count]


def _divisions(term: Term) -> set[Term]:
    return {part for part in walk([term]) if part.op in p.DIVISIONS and part.args[1].op is not CONST}


def _bypasses(root: Term, few: Examples) -> Iterator[Term]:
    """Leaves out one inner operation, where the result does not depend on what that does."""
    (wanted,) = few.of(root)
    shortcuts = [(term, arg) for term in walk([root])[:-1] for arg in term.args if arg.type is term.type]
    guesses = [substitute([root], {term: arg})[0] for term, arg in shortcuts]
    for guess, values in zip(guesses, few.of(*guesses), strict=True):
        if (values == wanted).all():
            yield guess


def _with_value(root: Term, part: Term, bits: int) -> Term:
    """Puts a constant in place of a part, and drops the operations that it decides or leaves with nothing to do."""

    def step(term: Term, args: list[Term]) -> Term:
        if term.op is p.select and args[0].op is CONST:
            return args[1 if args[0].value else 2]
        term = folded(term.op, term.type, tuple(args), term.attrs)
        if len(term.args) != 2:
            return term
        for x, other in operand_orders(term):
            if other.op is CONST and other is _constant_for(_NEUTRAL, term):
                return x
            if other.op is CONST and other is _constant_for(_ABSORBING, term):
                return other
        return term

    return fold([root], step, {part: from_bits(bits, part.type)})[0]


def _constant_for(table: Mapping[Op, int], term: Term) -> Term | None:
    return from_bits(table[term.op], term.type) if term.op in table else None


def _by_cases(root: Term, examples: Examples) -> Iterator[Term]:
    """Splits on a part that has two values. Each case is often much simpler than the whole."""
    terms = walk([root])
    users = Counter(arg for term in terms for arg in term.args)
    amounts = [term.args[1] for term in terms if term.op in SHIFTS]
    shared = [term for term in terms if term.op is not CONST and (users[term] > 1 or term in amounts)]
    parts = [term for term in shared if term.type.is_int and term.type.bits <= WIDEST]
    for part, values in zip(parts, examples.of(*parts), strict=True):
        low, high = int(values.min()), int(values.max())
        if low == high or not ((values == low) | (values == high)).all():
            continue
        cases = [_with_value(root, part, bits) for bits in (low, high)]
        if_low, if_high = (_quickly_shortened(case, examples) for case in cases)
        if part.type.bits == 1:
            yield p.select(part, if_high, if_low)
        else:
            yield p.select(p.eq(part, from_bits(low, part.type)), if_low, if_high)


def _quickly_shortened(case: Term, examples: Examples) -> Term:
    """Gives the smallest term that has the same values on the examples. It is proved later, with the whole."""
    if not any(arg.args for arg in case.args):
        return case
    (wanted,) = examples.of(case)
    agreeing = (guess for guess in _by_bank(case, examples) if (examples.of(guess)[0] == wanted).all())
    return min([case, *islice(agreeing, 1)], key=size)


def _guesses(root: Term, examples: Examples) -> Iterator[Term]:
    yield from _by_bank(root, examples)
    if not _divisions(root):
        yield from _by_cases(root, examples)


def _by_bank(root: Term, examples: Examples) -> Iterator[Term]:
    """Yields the root with one subterm replaced. The root is sought in the whole bank, and a part among the parts."""
    few = telling(root, examples)
    parts, bank = banks(root, _likely_constants(root, examples), few, size(root))
    inner = [term for term in walk([root]) if term.type.bits <= WIDEST and any(arg.args for arg in term.args)]
    goals = zip(inner, few.of(*inner), examples.of(*inner), strict=True)
    for term, on_few, on_many in reversed(list(goals)):
        goal = Goal(term.type, on_few, on_many, size(term))
        others = dict.fromkeys(candidates(goal, parts, bank if term is root else parts, examples))
        yield from sorted((substitute([root], {term: other})[0] for other in others if other is not term), key=size)
    yield from sorted(_bypasses(root, few), key=size)


def _fitting_guesses(root: Term, examples: Examples) -> Iterator[Term]:
    limit, divisions = size(root), _divisions(root)
    for guess in _guesses(root, examples):
        # A new division might trap on an input for which the result is not needed.
        if size(guess) >= limit or not _divisions(guess) <= divisions:
            continue
        wanted, got = examples.of(root, guess)
        if (wanted == got).all():
            yield guess


@lru_cache(maxsize=16)
def _verdict(root: Term, guess: Term, given: Term) -> Verdict:
    return prove_equivalent([root], [guess], given=given, seconds=_SECONDS)


@dataclass
class _Search:
    """The state of one search. Each counterexample joins the examples, and each proof uses up one of a few."""

    given: Term
    examples: Examples
    proofs: int = _MOST_PROOFS

    def shorter(self, root: Term) -> Term | None:
        for guess in _fitting_guesses(root, self.examples):
            if not self.proofs:
                return None
            self.proofs -= 1
            if verdict := _verdict(root, guess, self.given):
                return guess
            if verdict.status == "unknown":
                self.proofs = min(self.proofs, 1)
                continue
            inputs = {name: array(verdict.bits.get(name, 0), name.type) for name in self.examples.inputs}
            self.examples = Examples(inputs) + self.examples
            return self.shorter(root)
        return None


def _in_rounds(root: Term, shorter: Callable[[Term], Term | None]) -> Term | None:
    best = root
    for _ in range(_MOST_ROUNDS):
        if not any(arg.args for arg in best.args) or (found := shorter(best)) is None:
            break
        best = found
    return None if best is root else best


@lru_cache(maxsize=1024)
@np.errstate(all="ignore")
def guessed(root: Term, given: Term) -> Term | None:
    """Returns a smaller term that has the same values on examples for which a condition holds. It is not proved."""
    examples = drawn(root, given)
    if examples.count < _FEWEST_EXAMPLES:
        return None
    return _in_rounds(root, lambda term: next(_fitting_guesses(term, examples), None))


@lru_cache(maxsize=1024)
@np.errstate(all="ignore")
def shortened(root: Term, given: Term) -> Term | None:
    """Returns a smaller term that is proved to have the same value wherever a condition holds."""
    found = guessed(root, given)
    if found is not None and not _verdict(root, found, given):
        found = _in_rounds(root, _Search(given, drawn(root, given)).shorter)
    return None if found is None else _with_open_shifts(found, given)


def _with_open_shifts(root: Term, given: Term) -> Term:
    """Leaves shifts by large amounts open, which is cheaper, if the result is proved not to depend on them."""
    shifts = [term for term in walk([root]) if term.op in SHIFTS and term.args[1].op is not CONST]
    if not shifts or _divisions(root):
        return root

    def anything_if_large(term: Term, args: list[Term]) -> Term:
        if term not in shifts:
            return term.with_args(args)
        anything = var(f"shift {shifts.index(term)}", term.type)
        return p.select(p.ult(args[1], term.type.bits), term.with_args(args), anything)

    def opened(term: Term, args: list[Term]) -> Term:
        return term.with_args([args[0], shift_amount(args[1])] if term in shifts else args)

    is_harmless = prove_equivalent([root], fold([root], anything_if_large), given=given, seconds=_SECONDS)
    return fold([root], opened)[0] if is_harmless else root
