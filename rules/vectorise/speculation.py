"""Guesses that the invariants are small enough for the work to stay in 16 bits, as they are in most codecs.

Each guess is checked before the loop, and where it is wrong another version of the loop runs.
"""

from dataclasses import replace
from functools import reduce

from eqsel import terms as t
from eqsel.terms import Term, from_bits, i16, i32, i64, memory
from eqsel.terms.integers import resize
from eqsel.terms.term import fold, walk

from ..matching import PlainView
from .iteration import Iteration
from .loop import replaced
from .sums import as_sum, low_bits, narrowest, simplified

_LIMITS = (t.eq, t.ne, t.ult, t.ule, t.slt, t.sle, t.smin, t.smax, t.umin, t.umax)
_SAMPLE = 1023  # Weighted sums of data up to this magnitude may well fit.
_LARGEST_WEIGHT = 1 << 10  # No bound can then overflow 64 bits.

Bounds = tuple[Term, Term]  # These are the least and the greatest value, written in the invariants.


class _Guesses:
    def __init__(self, varying: set[Term]) -> None:
        self._varies, self._view = dict.fromkeys(varying, True), PlainView()
        self._bounds: dict[Term, Bounds] = {}  # The terms that have been narrowed have these.
        self.conditions: list[Term] = []

    def _is_invariant(self, term: Term) -> bool:
        for below in walk([term], self._varies):
            self._varies[below] = any(self._varies[operand] for operand in below.args)
        return not self._varies[term]

    def _is_narrow(self, term: Term) -> bool:
        return narrowest(term, self._view, [i16])[0].bits <= 16

    def _is_wide_invariant(self, term: Term) -> bool:
        return term.value is None and self._is_invariant(term) and not self._is_narrow(term)

    def _of_sample(self, term: Term) -> Bounds | None:
        facts = self._view.facts(term)
        is_small = max(-facts.smin, facts.smax) <= _SAMPLE
        return (from_bits(facts.smin, i64), from_bits(facts.smax, i64)) if is_small else None

    def _of_addend(self, term: Term) -> Bounds | None:
        if term in self._bounds:
            return self._bounds[term]
        if self._is_invariant(term):
            return (t.sext(term, i64),) * 2
        if term.op is t.mul:
            weight, data = sorted(term.args, key=lambda operand: not self._is_invariant(operand))
            if self._is_invariant(weight) and (ends := self._of_sample(data)):
                products = [simplified(t.sext(weight, i64) * end) for end in ends]
                return t.smin(*products), t.smax(*products)
        if term.op is t.lshr and term.args[0].op is t.mul and term.args[1].value is not None:
            return self._of_fraction(term.args[0], term.args[1].value)
        return self._of_sample(term)

    def _of_fraction(self, product: Term, bits: int) -> Bounds | None:
        """Bounds the high bits of a product of unsigned data and an invariant, where that product cannot wrap."""
        weight, data = sorted(product.args, key=lambda operand: not self._is_invariant(operand))
        most = self._view.facts(data).umax
        if not self._is_invariant(weight) or most * self._view.facts(weight).umax > i32.max_unsigned:
            return None
        return from_bits(0, i64), t.lshr(t.zext(weight, i64) * most, bits)

    def _is_weighted(self, term: Term) -> bool:
        product = term.args[0] if term.op is t.lshr else term
        return term in self._bounds or (product.op is t.mul and not self._is_invariant(product))

    def _of_sum(self, term: Term) -> Bounds | None:
        """Bounds a sum of samples with invariant weights or offsets. Other sums are already as narrow as can be."""
        weights, constant = as_sum(term)
        has_offset = any(map(self._is_wide_invariant, weights)) and not self._is_invariant(term)
        if not has_offset and not any(map(self._is_weighted, weights)):
            return None
        lows, highs = [from_bits(constant, i64)], [from_bits(constant, i64)]
        for atom, weight in weights.items():
            if abs(weight) > _LARGEST_WEIGHT or (ends := self._of_addend(atom)) is None:
                return None
            low, high = ends if weight > 0 else reversed(ends)
            lows.append(low * from_bits(weight, i64))
            highs.append(high * from_bits(weight, i64))
        return simplified(reduce(t.add, lows)), simplified(reduce(t.add, highs))

    def _narrowed(self, term: Term, *, is_signed: bool) -> tuple[Term, Bounds] | None:
        """Returns a sum in 16 bits with its bounds, and adds the conditions that the bounds fit."""
        facts = self._view.facts(term)
        least, most = (i16.min_signed, i16.max_signed) if is_signed else (0, i16.max_unsigned)
        if least <= facts.smin <= facts.smax <= most or (bounds := self._of_sum(term)) is None:
            return None
        fitting = [t.sle(from_bits(least, i64), bounds[0]), t.sle(bounds[1], from_bits(most, i64))]
        if any(self._view.facts(condition).value == 0 for condition in fitting):
            return None  # A version that rests on this would never run.
        self.conditions += fitting
        return low_bits(term, i16), bounds

    def _shifted(self, term: Term) -> Term:
        """Narrows a right shift of a sum to 16 bits.

        A sum that loses eight bits to leave a sample needs all sixteen, unsigned. A sum that loses more cannot fit.
        """
        total, amount = term.args
        if not self._is_invariant(amount) or (amount.value or 0) > 8:
            return term
        is_signed = amount.value != 8 and term.op is t.ashr
        if is_signed and total.op in (t.add, t.sub) and any(atom.op is t.lshr for atom in as_sum(total).weights):
            # A high product fills most of 16 bits by itself. If both operands fit, a clamped sum can saturate.
            return t.ashr(self._with_narrow_operands(total), amount)
        if (narrowed := self._narrowed(total, is_signed=is_signed)) is None:
            return term
        count = amount.args[0] if amount.op is t.shift_amount else amount
        self.conditions.append(t.ult(count, 16))
        narrow, wide = (replaced(resize(count, type_), {}) for type_ in (i16, i64))
        if count.value is None:
            narrow, wide = t.shift_amount(narrow), t.shift_amount(wide)
        shift, extension = (t.ashr, t.sext) if is_signed else (t.lshr, t.zext)
        result = extension(shift(narrowed[0], narrow), i32)
        self._bounds[result] = t.ashr(narrowed[1][0], wide), t.ashr(narrowed[1][1], wide)
        return result

    def with_narrow_sums(self, term: Term, operands: list[Term]) -> Term:
        """Takes a weighted sum of samples to fit 16 bits, where it is shifted, compared or clamped."""
        term = term.with_args(operands)
        if not operands or operands[0].type is not i32 or self._is_invariant(term):
            return term
        if term.op in (t.ashr, t.lshr):
            return self._shifted(term)
        return self._with_narrow_operands(term) if term.op in _LIMITS else term

    def _with_narrow_operands(self, term: Term) -> Term:
        narrowed = [self._narrowed(operand, is_signed=True) for operand in term.args]
        return term.with_args(t.sext(new[0], i32) if new else old for new, old in zip(narrowed, term.args, strict=True))

    def with_unsigned_factors(self, term: Term, operands: list[Term]) -> Term:
        """Takes each factor of data that needs all of 16 unsigned bits to be from 0 to 32,767."""
        if term.op is t.mul and term.type is i32:
            data, other = sorted(operands, key=self._is_invariant)
            is_full = i16.max_signed < self._view.facts(data).umax <= i16.max_unsigned and not self._is_invariant(data)
            if is_full and other.value is None and self._is_invariant(other):
                operands = [data, self._as_positive(other)]
        return term.with_args(operands)

    def _as_positive(self, invariant: Term) -> Term:
        if self._view.facts(invariant).umax <= i16.max_unsigned:
            return invariant
        self.conditions.append(t.ule(invariant, i16.max_signed))
        return invariant & i16.max_signed

    def with_narrow_factors(self, term: Term, operands: list[Term]) -> Term:
        """Takes each factor or limit of 16-bit data to be from 0 to 32,767."""
        if term.op is t.mul or term.op in _LIMITS:
            data, other = sorted(operands, key=self._is_invariant)
            if self._is_wide_invariant(other) and not self._is_invariant(data) and self._is_narrow(data):
                operands = [self._as_positive(other) if operand is other else operand for operand in operands]
        return term.with_args(operands)

    def with_narrow_ceilings(self, term: Term, operands: list[Term]) -> Term:
        """Takes the upper bound of a value that is then cut to 16 bits or fewer to be from 0 to 32,767."""
        if term.op is t.trunc and term.type.bits <= 16 and operands[0].op is t.smin:
            data, ceiling = sorted(operands[0].args, key=self._is_invariant)
            if self._is_wide_invariant(ceiling) and not self._is_invariant(data):
                operands = [t.smin(data, self._as_positive(ceiling))]
        return term.with_args(operands)


def with_narrow_invariants(iteration: Iteration) -> Iteration | None:
    """Returns the iteration under the guesses, with their conditions, or None if there is nothing to guess."""
    if iteration.repeats is None:
        return None
    guesses = _Guesses(
        {memory, *iteration.streams, *iteration.inductions, *(state.variable for state in iteration.states)}
    )
    roots = [iteration.memory, *iteration.outputs, *(state.next for state in iteration.states)]
    rewritten = tuple(roots)
    steps = guesses.with_unsigned_factors, guesses.with_narrow_sums, guesses.with_narrow_factors
    for step in (*steps, guesses.with_narrow_ceilings):
        rewritten = fold(rewritten, step)
    new = dict(zip(roots, rewritten, strict=True))
    if all(PlainView().facts(condition).value == 1 for condition in guesses.conditions):
        return None
    return replace(
        iteration,
        memory=new[iteration.memory],
        outputs=[new[output] for output in iteration.outputs],
        states=[state._replace(next=new[state.next]) for state in iteration.states],
        conditions=[*iteration.conditions, *guesses.conditions],
    )
