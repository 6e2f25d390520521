"""Expands the operations of one instruction set into general ones, which every rule and target can work with.

No one way to write an operation suits every machine, so the pipeline compiles each style that gives other terms.
"""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from functools import lru_cache
from importlib import import_module

from eqsel.rules.analysis.lanes import Lane, assemble, bitcast_lanes, lanes_of, moves_lanes, own_lanes
from eqsel.rules.matching import PlainView, View
from eqsel.terms import Term, Type, add, bitcast, integer, lshr, reinterpret
from eqsel.terms.fixed_point import uadd_halves
from eqsel.terms.floating import bits_of
from eqsel.terms.integers import resize
from eqsel.terms.meaning import placeholders, scalarise
from eqsel.terms.numbers import folded
from eqsel.terms.op import LaneOp, Lanes
from eqsel.terms.operations import HOMES
from eqsel.terms.term import CONST, Op, fold, from_bits, node, substitute, undef, walk
from eqsel.terms.vector import BITCAST, INSERT_ELEMENT

from .estimates import ESTIMATE, refusal
from .target import Target


class Style(Enum):
    AS_WRITTEN = "Each instruction stays if the target has it."
    APART = "The fields of a lane are taken apart before they are worked on."
    TOGETHER = "All the fields are worked on at once, and are combined afterwards."


Expansion = Callable[[Term, Style, View], Term]
_LONGEST_DEFINITION = 30  # A definition of up to this many terms is short enough for legalisation to use.
_MODULES = {
    "eqsel.targets.polynomials": "eqsel.targets.polynomials",
    "eqsel.targets.x86.operations": "eqsel.targets.x86.expansions",
    "eqsel.targets.x86.specials": "eqsel.targets.x86.expansions",
    "eqsel.targets.aarch64.operations": "eqsel.targets.aarch64.specials",
    "eqsel.targets.aarch64.specials": "eqsel.targets.aarch64.specials",
}
"""For each module that defines operations, this names the one that lists their `EXPANSIONS`."""


def by_definition(define: Callable[[Term], Term]) -> Callable[[Term, Sequence[Lanes], int], Lanes]:
    """Gives an operation's lanes from a definition that works on whole vectors."""

    def by_lanes(term: Term, args: Sequence[Lanes], _: int) -> Lanes:
        names = placeholders(term)
        result, *parts = scalarise([define(term.with_args(names)), *names])
        pairs = (pair for part, arg in zip(parts, args, strict=True) for pair in zip(part, arg, strict=True))
        return substitute(result, dict(pairs))

    return by_lanes


def as_type(x: Term, type_: Type) -> Term:
    """Builds a bitcast that looks through other bitcasts, and is computed if its operand is a constant."""
    while x.type is not type_ and x.op in (BITCAST, reinterpret):
        x = x.args[0]
    if x.op is CONST and x.type.is_int and type_.is_int and type_.lanes and not type_.scalable:
        return bitcast_lanes(x, type_.bits)
    return bitcast(x, type_)


def as_lanes(x: Term, bits: int) -> Term:
    return as_type(x, integer(bits).with_lanes(x.type.size // bits))


def _field_of(scalar: Term, bits: int, place: int) -> Lane:
    if scalar.value is not None:
        return from_bits(scalar.value >> place * bits, integer(bits)), 0
    return resize(lshr(scalar, place * bits) if place else scalar, integer(bits)), 0


@lru_cache(maxsize=256)
def _origins(x: Term, bits: int, depth: int) -> Sequence[Lane]:
    """Finds where each field of so many bits comes from, looking through up to `depth` shuffles."""
    if x.op is BITCAST and x.args[0].type.lanes and x.args[0].type.bits >= 8:
        return _origins(x.args[0], bits, depth)
    if not depth or not moves_lanes(x) or x.type.bits % bits or not x.type.is_int:
        return own_lanes(as_lanes(x, bits))
    count = x.type.bits // bits
    return [
        _origins(source, bits, depth - 1)[at * count + field] if source.type.lanes else _field_of(source, bits, field)
        for source, at in lanes_of(x)
        for field in range(count)
    ]


def picked(x: Term, bits: int, places: Sequence[int]) -> Term:
    """Takes some of a vector's fields of one width. It looks through the shuffles that put them there."""
    origins = _origins(bits_of(x), bits, 2)
    return assemble([origins[place] for place in places], integer(bits).with_lanes(len(places)))


def _expansion(op: Op) -> Expansion | None:
    if (module := _MODULES.get(HOMES.get(op.name, ""))) is None:
        return None
    expansions: Mapping[Op, Expansion] = import_module(module).EXPANSIONS
    return expansions.get(op)


def has_expansion(term: Term) -> bool:
    return (term.op is ESTIMATE or _expansion(term.op) is not None) and not term.type.scalable


def _can_stay(term: Term, target: Target) -> bool:
    """Tells whether the target can take an operation unexpanded.

    Legalisation splits a lane-wise operation, and can use its definition if that is short.
    """
    if isinstance(term.op, LaneOp):
        if not term.type.lanes or len(walk([term.op.define(term)], term.args)) <= _LONGEST_DEFINITION:
            return True
        lanes = 128 // term.type.bits
        term = node(term.op, term.type.with_lanes(lanes), tuple(undef(arg.type.with_lanes(lanes)) for arg in term.args))
    fits = all(target.fits(part.type) for part in (term, *term.args))
    operands = [arg if arg.op is CONST else name for arg, name in zip(term.args, placeholders(term), strict=True)]
    return fits and any(target.offers(term.with_args(operands), PlainView()))


def _summed_fields(x: Term) -> Term | None:
    """Finds the vector whose neighbouring lanes were added to make this one."""
    x = x.args[0] if x.op is BITCAST else x
    is_fixed = x.type.lanes and not x.type.scalable
    return as_lanes(x.args[0], x.type.bits // 2) if x.op is uadd_halves and is_fixed and x.type.bits > 8 else None


def _sum_of_field_sums(term: Term, view: View) -> Term | None:
    """Adds two vectors before their neighbouring lanes are added, if no sum then wraps."""
    a, b = map(_summed_fields, term.args)
    if a is None or b is None or a.type is not b.type or not term.type.lanes:
        return None
    most = view.facts(a).umax + view.facts(b).umax
    if most > a.type.max_unsigned or 2 * most > term.type.max_unsigned:
        return None
    inner = _sum_of_field_sums(a + b, view)
    return as_type(uadd_halves(as_lanes(a + b if inner is None else inner, 2 * a.type.bits)), term.type)


def expanded(roots: Sequence[Term], target: Target, style: Style, view: View) -> tuple[Term, ...]:
    """Replaces each operation of an instruction set by general ones, in the given style."""

    def step(original: Term, args: list[Term]) -> Term:
        term = folded(original.op, original.type, tuple(args), original.attrs)
        if term.op is BITCAST and term.args != original.args:
            return as_type(term.args[0], term.type)
        if term.op is INSERT_ELEMENT and moves_lanes(term):  # Legalisation expects a shuffle, as entry leaves it.
            return assemble(lanes_of(term), term.type)
        if term.op is add and term.args != original.args and (joined := _sum_of_field_sums(term, view)) is not None:
            return joined
        if term.op is ESTIMATE and not _can_stay(term, target):
            raise refusal(term)
        expansion = _expansion(term.op)
        if expansion is None or term.type.scalable or (style is Style.AS_WRITTEN and _can_stay(term, target)):
            return term
        return fold([expansion(term, style, view)], step, {arg: arg for arg in args})[0]

    return fold(roots, step)
