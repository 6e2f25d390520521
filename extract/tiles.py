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
_FUSED: dict[Op, Sequence[Op]] = {  # An operation may be fused with operands of these kinds.
    add: (*_EXTENSIONS, *_ACCUMULATED),
    sub: (*_EXTENSIONS, mul),
    mul: _EXTENSIONS,
    shl: _EXTENSIONS,
    **dict.fromkeys((trunc, *SATURATIONS), _RIGHT_SHIFTS),
}


class Tile(NamedTuple):
    term: Term
    leaves: tuple[Term, ...] = ()  # A single operation has none, and takes its own operands.

    def on(self, operands: Sequence[Term]) -> Term:
        if not self.leaves:
            return self.term.with_args(operands)
        return substitute([self.term], dict(zip(self.leaves, operands, strict=True)))[0]


def _operands(term: Term, operand: Term, view: View) -> Iterator[Tile]:
    """Yields the operand as a leaf, and then its first e-node of part kind that the term may be fused with."""
    yield Tile(operand, (operand,))
    if operand.op is CONST:
        return
    taken: set[Op] = set()
    for inner in view.nodes(operand):
        is_one_step = inner.op not in _EXTENSIONS or 2 * inner.args[0].type.bits == inner.type.bits
        if inner.op in _FUSED[term.op] and inner.op not in taken and is_one_step:
            taken.add(inner.op)
            yield Tile(inner, inner.args)
            if inner.op is mul:
                yield from tiles(inner, view)


def tiles(term: Term, view: View) -> Iterator[Tile]:
    if term.op not in _FUSED or not term.type.lanes or term.type.bits == 1:
        return
    for parts in product(*[_operands(term, arg, view) for arg in term.args]):
        opened = [part.term for part in parts if part.leaves != (part.term,)]
        leaves = tuple(dict.fromkeys(leaf for part in parts for leaf in part.leaves))
        is_whole = term.op is not mul or len(opened) == sum(arg.op is not CONST for arg in term.args)
        is_one_kind = len(opened) == 1 or (len({inner.op for inner in opened}) == 1 and opened[0].op in _EXTENSIONS)
        if is_whole and is_one_kind and not any(inner in leaves for inner in opened):
            yield Tile(term.with_args(part.term for part in parts), leaves)
