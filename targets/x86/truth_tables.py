"""Any logic on three operands is one AVX-512 instruction, given its truth table."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product

from eqsel import terms as T
from eqsel.rules.language import computed
from eqsel.rules.matching import View
from eqsel.rules.samples import Draws
from eqsel.terms import Term, from_bits, i32, var
from eqsel.terms.term import CONST, Op, walk

from .operations import TRUTH_COLUMNS, ternary_logic

_LOGIC: dict[Op, Callable[[int, int], int]] = {T.and_: int.__and__, T.or_: int.__or__, T.xor: int.__xor__}
_MOST_CUTS = 8


def _logic(draw: Draws) -> Term:
    terms = [var(name, i32.with_lanes(2)) for name in "abc"]
    for _ in range(3):
        terms.append(
            draw.one_of((T.and_, T.or_, T.xor))(terms[-1], draw.one_of((*terms, from_bits(-1, terms[0].type))))
        )
    return terms[-1]


def _cuts(logic: Term, view: View, depth: int) -> Iterator[tuple[frozenset[Term], Term]]:
    """The same as logic on at most three terms, with those."""

    def of_operand(term: Term) -> Iterator[tuple[frozenset[Term], Term]]:
        for inner in islice((each for each in view.nodes(term) if each.op in _LOGIC and depth), 1):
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
    for leaves, logic in islice(_cuts(term, view, 2), 3) if term.type.lanes and term.type.bits > 1 else ():
        if leaves and leaves != set(logic.args):
            order = [each for each in walk([logic]) if each in leaves]
            yield ternary_logic(*(order + order[:1] * 2)[:3], table=_truth_table(logic, order))
