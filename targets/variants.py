"""Other meanings that a user's instruction has, so that it need be defined only once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, product

from eqsel.rules.combine import RULES
from eqsel.rules.egraph.graph import EGraph
from eqsel.rules.egraph.saturation import Budget, saturated_graph
from eqsel.terms import Term, Type, add, and_, i1, mul, or_, select, sext, sub, var, xor, zext
from eqsel.terms.access import LOAD
from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST, VAR, Op, fold, from_bits, node, variables, walk
from eqsel.terms.types import WORDS

from .instruction import PLACEHOLDER, Instruction

_BUDGET = Budget(4, 100, 0)
_MOST_FORMS = 16
_MOST_TRIED = 400
_BITWISE = and_, or_, xor
_UPWARDS = *_BITWISE, add, sub, mul, select  # No bit of the result depends on a higher bit of an operand.


def _plain_meaning(instruction: Instruction) -> Term | None:
    """Only an instruction with one result and no condition has variants."""
    first, *rest = instruction.outputs
    is_plain = not rest and instruction.when is None and all(operand.given is None for operand in instruction.operands)
    return first.meaning if is_plain and isinstance(first.meaning, Term) else None


def _with_meaning(instruction: Instruction, meaning: Term) -> Instruction:
    named = {variable.name: variable for variable in variables([meaning])}
    operands = tuple(replace(operand, variable=named[operand.variable.name]) for operand in instruction.operands)
    return replace(instruction, outputs=(replace(instruction.outputs[0], meaning=meaning),), operands=operands)


def _trees(graph: EGraph, term: Term, depth: int) -> Iterator[Term]:
    """Yields terms of an e-class, up to a depth. A class that has a leaf gives only that."""
    nodes = graph.nodes(term)
    if leaves := [candidate for candidate in nodes if not candidate.args]:
        yield leaves[0]
    elif depth:
        for candidate in nodes:
            choices = [list(islice(_trees(graph, arg, depth - 1), _MOST_FORMS)) for arg in candidate.args]
            yield from map(candidate.with_args, product(*choices))


def equal_forms(instruction: Instruction) -> list[Instruction]:
    """Returns the instruction, and copies for the shortest terms that the rules make of its meaning.

    An input that is written otherwise need then only reach one of those.
    """
    meaning = _plain_meaning(instruction)
    steps = [] if meaning is None else [term for term in walk([meaning]) if term.args]
    if meaning is None or len(steps) < 2 or not all(isinstance(step.op, LaneOp) for step in steps):
        return [instruction]
    graph, _ = saturated_graph([meaning], RULES, _BUDGET)
    trees = islice(_trees(graph, meaning, len(steps) + 1), _MOST_TRIED)
    forms = {form: None for form in trees if form.args and set(variables([form])) == set(variables([meaning]))}
    shortest = sorted(forms, key=lambda form: len(walk([form])))[:_MOST_FORMS]
    return [instruction, *(_with_meaning(instruction, form) for form in shortest if form is not meaning)]


def _retyped(instruction: Instruction, ops: Sequence[Op], to: Mapping[Type, Type]) -> Iterator[Instruction]:
    """Yields the instruction at other types, if it has only these operations, and constants of one bit repeated."""
    if (meaning := _plain_meaning(instruction)) is None:
        return
    terms = walk([meaning])
    if not all(term.op in (*ops, VAR) or term.value in (0, term.type.max_unsigned) for term in terms):
        return

    def step(term: Term, args: list[Term]) -> Term:
        type_ = to.get(term.type, term.type)
        if term.op is CONST:
            return from_bits(-1 if term.value else 0, type_)
        return var(term.name, type_) if term.op is VAR else node(term.op, type_, tuple(args))

    yield _with_meaning(instruction, fold([meaning], step)[0])


def for_every_lane_type(instruction: Instruction) -> Iterator[Instruction]:
    """Bitwise logic on a whole register does not care where its lanes end. Its text stays the same."""
    type_ = instruction.outputs[0].type
    if not type_.lanes or not type_.is_int or type_.bits == 1 or instruction.immediates or instruction.data:
        return
    syntax = PLACEHOLDER.sub(lambda name: name[0] if name[2] else f"{name[0]}:lanes{type_.bits}", instruction.syntax)
    for element in WORDS:
        if element is not type_.element and type_.size % element.bits == 0:
            other = element.with_lanes(type_.size // element.bits, type_.scalable)
            yield from _retyped(replace(instruction, syntax=syntax), _BITWISE, {type_: other})


def for_narrower_values(instruction: Instruction, word: Type, narrow: Type) -> Iterator[Instruction]:
    """A narrow value lies in a register with junk above it, which some operations on words can put up with."""
    meaning = _plain_meaning(instruction)
    if meaning is None or meaning.type is not word:
        return
    if meaning.op in (zext, sext):
        (source,) = meaning.args
        if source.type.bits < narrow.bits:
            yield _with_meaning(instruction, node(meaning.op, narrow, (source,)))
        elif source.type is narrow and source.op is LOAD:
            yield _with_meaning(instruction, source)
    if all(term.type in (word, i1) for term in walk([meaning])):
        yield from _retyped(instruction, _UPWARDS, {word: narrow})
