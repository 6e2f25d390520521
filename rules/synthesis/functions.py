"""Finds the small lane-wise expressions of a function, and shortens each."""

from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace
from functools import reduce

from eqsel.terms import Function
from eqsel.terms import primitives as p
from eqsel.terms.arrays import WIDEST
from eqsel.terms.assumptions import by_kind
from eqsel.terms.floating import without_round_trip
from eqsel.terms.integers import shift_amount
from eqsel.terms.meaning import OPEN, traps
from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST, VAR, Term, fold, from_bits, node, var, variables, walk
from eqsel.terms.types import Kind, Type
from eqsel.terms.vector import as_uniform

from .prospects import is_widened_arithmetic, may_be_redundant
from .shortening import guessed, shortened
from .sizes import own_size

_MOST_OPERATIONS = 16
_MOST_INPUTS = 6
_LEAST_SAVED = 0.25  # A smaller gain in size is only another way to write a comparison.
_MOST_LANES = 4  # Where constants differ between lanes, each lane is solved alone.

Solver = Callable[[Term, Term], Term | None]
"""Given a scalar expression and a condition, gives a shorter expression for where the condition holds."""


def _is_inside(term: Term) -> bool:
    """Tells whether a term can be part of an expression. Any other term is an input, of which nothing is assumed."""
    if not isinstance(term.op, LaneOp) or any(part.type.kind is Kind.POINTER for part in (term, *term.args)):
        return False
    return term.op is shift_amount or term.op not in OPEN


def _leaves(roots: Sequence[Term]) -> list[Term]:
    outside = {term for term in walk(roots) if not _is_inside(term)}
    operands = [arg for term in walk(roots, outside) for arg in term.args]
    return [term for term in dict.fromkeys([*roots, *operands]) if term in outside]


def _one_lane(roots: Sequence[Term], place: int) -> tuple[tuple[Term, ...], dict[Term, Term]]:
    """Returns one lane of the expressions as scalars, and the term that each new variable stands for.

    The variables are numbered, so expressions that differ only in names become the same term.
    """
    inputs: dict[Term, Term] = {}

    def lane_of(term: Term) -> Term:
        if term.op is CONST:
            return from_bits(term.attrs[place % len(term.attrs)], term.type.element)
        variable = var(f"input {len(inputs)}", term.type.element)
        inputs[variable] = term
        return variable

    def step(term: Term, args: list[Term]) -> Term:
        return args[0] if term.op is shift_amount else node(term.op, term.type.element, tuple(args))

    return fold(roots, step, {leaf: lane_of(leaf) for leaf in _leaves(roots)}), inputs


def _in_vectors(lanes: Sequence[Term], inputs: Mapping[Term, Term], shape: Type) -> Term | None:
    """Returns one vector term from a scalar term for each lane, if those differ only in constants."""
    first = lanes[0]
    type_ = shape.with_element(first.type) if shape.lanes else first.type
    if any((lane.op, lane.type) != (first.op, first.type) for lane in lanes):
        return None
    if first.op is CONST:
        return from_bits([lane.attrs[0] for lane in lanes] if len(lanes) > 1 else first.attrs[0], type_)
    if first.op is VAR:
        return inputs[first] if len(set(lanes)) == 1 else None
    args = [_in_vectors(operands, inputs, shape) for operands in zip(*[lane.args for lane in lanes], strict=True)]
    present = tuple(arg for arg in args if arg is not None)
    return node(first.op, type_, present) if len(present) == len(args) else None


def _shorter(root: Term, conditions: Sequence[Term], solve: Solver) -> Term:
    roots = [root, *(condition for condition in conditions if condition.type is root.type.with_bits(1))]
    is_uniform = all(len(term.attrs) == 1 for term in _leaves(roots) if term.op is CONST)
    if not is_uniform and root.type.lanes > _MOST_LANES:
        return root
    solutions = []
    for place in range(1 if is_uniform else root.type.lanes):
        (lane, *premises), inputs = _one_lane(roots, place)
        operations = [term for term in walk([lane]) if term.args]
        is_small = 1 < len(operations) <= _MOST_OPERATIONS and variables([lane]) and len(inputs) <= _MOST_INPUTS
        if not is_small or any(term.type.bits > WIDEST for term in (lane, *inputs)):
            return root
        if not may_be_redundant(lane, is_constrained=bool(premises)):
            return root
        if root.type.lanes and is_widened_arithmetic(lane):
            return root
        if (solution := solve(lane, reduce(p.and_, premises, ~traps([lane])))) is None:
            return root
        solutions.append(solution)
    joined = _in_vectors(solutions, inputs, root.type)
    return root if joined is None else joined


def _open_shifts(root: Term, outside: Container[Term]) -> list[Term]:
    return [term for term in walk([root], outside) if term.op is shift_amount]


def _settled(roots: Sequence[Term]) -> tuple[Term, ...]:
    """Fills the open lanes of constants, and drops each cast of an integer to a pointer and back, or of a null."""

    def step(term: Term, args: list[Term]) -> Term:
        if term.op is p.reinterpret and args[0].op is CONST:
            return from_bits(args[0].attrs, term.type)
        return as_uniform(without_round_trip(term.with_args(args)))

    return fold(roots, step)


def synthesised(
    roots: Sequence[Term], assumed: Sequence[Term] = (), needed: Sequence[Term] = (), solve: Solver = shortened
) -> tuple[Term, ...]:
    """Returns the terms, with a shorter expression in place of each for which there is one.

    The assumptions hold everywhere. The roots' values matter only where the `needed` conditions hold.
    """
    given = _settled(roots)
    terms = walk(given)
    outside = {term for term in terms if not _is_inside(term)}
    outermost = {*given, *(arg for term in outside for arg in term.args)} - outside
    # Two expressions that share an open shift must agree on its value, and so are left alone.
    sharers = Counter(shift for root in outermost for shift in _open_shifts(root, outside))
    conditions = [condition for condition in assumed if not _open_shifts(condition, ())]
    shorter: dict[Term, Term] = {}
    for term in terms:
        shorter[term] = current = term.with_args([shorter[arg] for arg in term.args])
        if term in outermost and all(sharers[shift] == 1 for shift in _open_shifts(term, outside)):
            premises = _settled([*conditions, *needed] if term in given else conditions)
            shorter[term] = _shorter(current, premises, solve)
    results = tuple(shorter[result] for result in given)
    return tuple(roots) if results == given else results


def _solved_function(function: Function, solve: Solver) -> Function | None:
    needed = [~poison for result, poison in function.poison if function.results == (result,)]
    results = synthesised(function.results, by_kind(function.assumptions)[0], needed, solve)
    return None if results == function.results else replace(function, results=results, stand_ins=(), poison=())


def shortened_function(function: Function, is_wanted: Callable[[Function], bool] = lambda _: True) -> Function | None:
    """Returns the function with shorter terms in place of its own. Nothing is proved if the guess is not wanted."""
    guess = _solved_function(function, guessed)
    if guess is None:
        return None
    before, after = (sum(map(own_size, walk(each.results))) for each in (function, guess))
    return _solved_function(function, shortened) if before - after > _LEAST_SAVED and is_wanted(guess) else None
