"""Small trees of vector operations that one instruction may do at once, so that pruning prices them together."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from eqsel.rules.combine.saturate import SATURATIONS
from eqsel.rules.matching import View
from eqsel.terms import Term, add, ashr, lshr, mul, sext, shl, sub, trunc, zext
from eqsel.terms.fixed_point import (
    ashr_round,
    lshr_round,
    sabd,
    sadd_halves,
    sdot_quarters,
    uabd,
    uadd_halves,
    udot_quarters,
)
from eqsel.terms.term import CONST, Op, substitute

_RIGHT_SHIFTS = (lshr, ashr, lshr_round, ashr_round)
_EXTENSIONS = (zext, sext)
_ACCUMULATED = (mul, *_RIGHT_SHIFTS, uabd, sabd, uadd_halves, sadd_halves, udot_quarters, sdot_quarters)
_FUSED: dict[Op, Sequence[Op]] = {  # what an operation may take in of its operands
    add: (*_EXTENSIONS, *_ACCUMULATED),
    sub: (*_EXTENSIONS, mul),
    mul: _EXTENSIONS,
    shl: _EXTENSIONS,
    **dict.fromkeys((trunc, *SATURATIONS), _RIGHT_SHIFTS),
}


class Tile(NamedTuple):
    term: Term
    leaves: tuple[Term, ...] = ()  # none, for one operation on its own operands

    def on(self, operands: Sequence[Term]) -> Term:
        if not self.leaves:
            return self.term.with_args(operands)
        return substitute([self.term], dict(zip(self.leaves, operands, strict=True)))[0]


def _operands(term: Term, operand: Term, view: View) -> Iterator[Tile]:
    """The operand as a leaf, and then the first e-node of each kind that the term may take in."""
    yield Tile(operand, (operand,))
    taken: set[Op] = set()
    for inner in view.nodes(operand) if operand.op is not CONST else ():
        is_one_step = inner.op not in _EXTENSIONS or 2 * inner.args[0].type.bits == inner.type.bits
        if inner.op in _FUSED[term.op] and inner.op not in taken and is_one_step:
            taken.add(inner.op)
            yield Tile(inner, inner.args)
            yield from tiles(inner, view) if inner.op is mul else ()


def tiles(term: Term, view: View) -> Iterator[Tile]:
    if term.op not in _FUSED or not term.type.lanes or term.type.bits == 1:
        return
    for parts in product(*[_operands(term, arg, view) for arg in term.args]):
        opened = [each.term.op for each in parts if each.leaves != (each.term,)]
        leaves = tuple(dict.fromkeys(leaf for each in parts for leaf in each.leaves))
        is_whole = term.op is not mul or len(opened) == sum(arg.op is not CONST for arg in term.args)
        is_one_kind = len(opened) == 1 or (len({*opened}) == 1 and opened[0] in _EXTENSIONS)
        if is_whole and is_one_kind and not any(each.term in leaves for each in parts if each.leaves != (each.term,)):
            yield Tile(term.with_args(each.term for each in parts), leaves)
