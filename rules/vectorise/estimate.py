"""Rough costs of terms, in instructions and in cycles. They decide which packings are worth selecting code for."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from math import ceil, log2

from eqsel import terms as t
from eqsel.terms import Term, mem
from eqsel.terms.access import LOAD, MASKED_LOAD, MASKED_STORE
from eqsel.terms.primitives import DIVISIONS
from eqsel.terms.term import CONST, VAR, walk
from eqsel.terms.types import power_of_two_above
from eqsel.terms.vector import BITCAST, REDUCE, SHUFFLE

from ..matching import PlainView
from .loop import Carried

_LIMITS = (t.smin, t.smax, t.umin, t.umax)
# The low bits of these operations depend only on the low bits of their operands.
_FREE_ABOVE = (t.add, t.sub, t.mul, t.shl, t.and_, t.or_, t.xor, t.trunc, t.select, SHUFFLE)


def _widths(terms: Sequence[Term]) -> dict[Term, int]:
    """Guesses the width that selection will narrow each value to, from its range and from the bits that are used."""
    view, used, widths = PlainView(), dict[Term, int](), dict[Term, int]()
    clamped: set[Term] = set()
    for term in reversed(terms):
        if (term.op in _LIMITS and term.args[1].op is CONST) or (term.op is t.ashr and term in clamped):
            clamped.add(term.args[0])
        demand = min(used.get(term, term.type.bits), term.type.bits)
        for operand in term.args:
            used[operand] = max(used.get(operand, 0), demand if term.op in _FREE_ABOVE else operand.type.bits)
    for term in terms:
        bits = term.type.bits
        if bits == 1:
            bits = max((widths[operand] for operand in term.args), default=8)
        elif term.type.is_int and term.type.lanes and term.op is not LOAD:
            facts = view.facts(term)
            needed = min(facts.umax.bit_length(), bits + 1 - facts.sign_bits(term.type))
            bits = min(max(needed, 8), used.get(term, bits))
            if term in clamped and term.op in (t.add, t.sub, t.ashr, *_LIMITS):  # It can saturate instead of widening.
                bits = min(bits, max(16, *(widths[operand] for operand in term.args)))
        widths[term] = power_of_two_above(bits) if bits else 0
    return widths


def _shuffle_cost(term: Term, lanes: int) -> float:
    """Counts, for each register of the result, the registers that its lanes come from."""
    sources = [(number, lane) for number, operand in enumerate(term.args) for lane in range(operand.type.count)]
    cost, mask = 0.0, term.attrs[0]
    for start in range(0, len(mask), lanes):
        picked = [(place, *sources[index]) for place, index in enumerate(mask[start : start + lanes]) if index >= 0]
        registers = {(number, lane // lanes) for _, number, lane in picked}
        scalars = sum(not term.args[number].type.lanes for number, _ in registers)
        if scalars or any(place != lane % lanes for place, _, lane in picked):
            cost += 1.5 * scalars + 1 + 1.5 * log2(max(len(registers) - scalars, 1))
        else:
            cost += 0.7 * max(len(registers) - 1, 0)
    return cost


def _summed_runs(terms: Sequence[Term]) -> dict[Term, list[Term]]:
    """Finds the vectors whose neighbouring lanes are picked out only to be added, each with the terms that do so."""
    steps = defaultdict[Term, list[Term]](list)
    for term in (term for term in terms if term.op is t.add):
        for addend in term.args:
            pick = addend.args[0] if addend.op in (t.zext, t.sext) else addend
            if pick.op is SHUFFLE and len(pick.args) == 1 and pick.args[0].type.lanes >= 4 * pick.type.lanes:
                steps[pick.args[0]] += [pick, addend, term]
    return {
        vector: adders
        for vector, adders in steps.items()
        if len(adders) >= 3 * vector.type.lanes // adders[0].type.lanes
    }


def instructions(roots: Sequence[Term], varying: Collection[Term], register: int) -> float:
    """Estimates the instructions for some terms. Work that needs no varying variable and no memory is free."""
    terms = walk(roots)
    widths, paid, total = _widths(terms), {*varying, t.memory}, 0.0
    runs = _summed_runs(terms)
    total += sum(3 * ceil(vector.type.lanes * widths[vector] / register) for vector in runs)
    in_runs = {term for steps in runs.values() for term in steps}
    for term in terms:
        if paid.isdisjoint(term.args):
            continue
        paid.add(term)
        if term in in_runs:
            continue
        values = [value for value in (term, *term.args) if value.type is not mem and value.type.lanes]
        if not values:
            if term.op is not t.add or term.args[1].value is None:  # An address can hold a constant offset.
                total += 1
            continue
        width = max(widths[value] for value in values)
        registers = ceil(values[0].type.lanes * width / register)
        if term.op is BITCAST:
            continue
        if term.op is SHUFFLE:
            total += _shuffle_cost(term, register // widths[term])
        elif term.op in (MASKED_LOAD, MASKED_STORE):
            total += 2 * registers if width >= 32 else values[0].type.lanes
        elif term.op is REDUCE:
            total += 6 + registers
        elif term.op in (t.zext, t.sext, t.trunc):
            if widths[term] != widths[term.args[0]]:
                total += 0.5 * registers
        elif term.op is t.mul and width == 32 and all(widths[operand] <= 16 for operand in term.args):
            total += 0.7 * registers  # Targets have widening products, and often add them as they go.
        else:
            factor = 3 if term.op in DIVISIONS else 2 if term.op is t.mul and width != 16 else 1
            changes = sum(operand in paid and widths[operand] != width for operand in term.args if operand.type.lanes)
            total += registers * (factor + 0.4 * changes)
    return total


def _latency(term: Term) -> int:
    if term.op is t.mul or term.op in DIVISIONS:
        return (10 if term.type.bits >= 32 else 5) if term.type.lanes else 3
    if term.type.is_float:
        return 13 if term.op in (t.fdiv, t.sqrt) else 3
    if term.op in (t.zext, t.trunc) and not term.type.lanes:
        return 0
    return 3 if term.op is SHUFFLE else 1


def recurrence(carried: Sequence[Carried]) -> float:
    """Returns the cycles that an iteration must wait for the last: the longest path from a variable to its own next."""
    longest = 0
    for variable, _, following in carried:
        ready = {variable: 0}
        for term in walk([following]):
            waits = [ready[operand] for operand in term.args if operand in ready]
            if waits and term.op is not VAR:
                ready[term] = max(waits) + _latency(term)
        longest = max(longest, ready.get(following, 0))
    return longest
