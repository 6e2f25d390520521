"""Any logic on three operands is one AVX-512 instruction, given its truth table."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product

from eqsel.rules.prelude import *
from eqsel.terms.term import walk

from ..operations import TRUTH_COLUMNS, ternary_logic

_LOGIC: dict[Op, Callable[[int, int], int]] = {and_: int.__and__, or_: int.__or__, xor: int.__xor__}
_MOST_CUTS = 8


def _logic(draw: Draws) -> Term:
    terms = [var(name, i32.with_lanes(2)) for name in "abc"]
    for _ in range(3):
        terms.append(draw.one_of(LOGIC)(terms[-1], draw.one_of((*terms, from_bits(-1, terms[0].type)))))
    return terms[-1]


def _cuts(logic: Term, view: View, depth: int) -> Iterator[tuple[frozenset[Term], Term]]:
    """Yields each way to write the logic on at most three leaves, with those leaves."""

    def of_operand(term: Term) -> Iterator[tuple[frozenset[Term], Term]]:
        if depth and (inner := next((enode for enode in view.nodes(term) if enode.op in _LOGIC), None)) is not None:
            yield from islice(_cuts(inner, view, depth - 1), _MOST_CUTS)
        yield frozenset() if term.value == term.type.max_unsigned else frozenset([term]), term

    for (left, a), (right, b) in product(*map(of_operand, logic.args)):
        if len(left | right) <= 3:
            yield left | right, logic.with_args((a, b))


def _truth_table(logic: Term, leaves: Sequence[Term]) -> int:
    if logic in leaves:
        return TRUTH_COLUMNS[leaves.index(logic)]
    return 0xFF if logic.op is CONST else _LOGIC[logic.op](*[_truth_table(arg, leaves) for arg in logic.args])


@computed(*_LOGIC, samples=_logic)
def logic_by_truth_table(term: Term, view: View) -> Iterator[Term]:
    """`f(a, b, c) = ternary_logic(a, b, c, table of f)`, for any bitwise logic f."""
    if not term.type.lanes or term.type.bits == 1:
        return
    for leaves, logic in islice(_cuts(term, view, 2), 3):
        if leaves and leaves != set(logic.args):
            order = [part for part in walk([logic]) if part in leaves]
            yield ternary_logic(*(order + order[:1] * 2)[:3], table=_truth_table(logic, order))


@rule(for_each=[(umax, umin), (smax, smin)], name="{greater}_is_what_{lesser}_leaves", types=WORDS, on=vectors)
def extreme_from_the_other(greater: LaneOp, lesser: LaneOp, x: Varying, y: Varying) -> Equation:
    """The right side takes one instruction of logic, for which there are more ports."""
    return equal(greater(x, y), x ^ y ^ lesser(x, y))
