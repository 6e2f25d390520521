"""The cheapest short program of a machine's instructions for each function of two lanes."""

from collections.abc import Container, Sequence
from typing import NamedTuple

import numpy as np

from eqsel import terms as t
from eqsel.targets import Target
from eqsel.terms import Term, Type, from_bits, i1, i8
from eqsel.terms.op import LaneOp
from eqsel.terms.primitives import DIVISIONS
from eqsel.terms.term import CONST, fold, node, substitute, variables, walk

from .goals import SHIFTS, TESTS
from .values import CONSTANTS, LEAVES, X, Y, size, table, values


class Program(NamedTuple):
    price: int  # in instructions
    size: int
    term: Term


def _on_bytes(meaning: Term, type_: Type) -> Term | None:
    """An instruction's meaning for one byte, if it is made of portable operations at the one width."""
    terms, names = walk([meaning]), dict(zip(variables([meaning]), (X, Y), strict=False))

    def is_plain(term: Term) -> bool:
        is_portable = isinstance(term.op, LaneOp) and getattr(t, term.op.name, None) is term.op
        is_leaf = term in names or term.value in (0, term.type.max_unsigned)
        return term.type is type_ and (is_leaf or (is_portable and term.op not in DIVISIONS))

    def step(term: Term, args: list[Term]) -> Term:
        byte = i1 if term.type.bits == 1 else i8
        return node(term.op, byte, tuple(args)) if args else from_bits(term.attrs[0], byte)

    is_test = meaning.op in (*TESTS, t.sle, t.ule)
    return (
        fold([meaning], step, names)[0]
        if meaning.args and all(map(is_plain, terms[: -1 if is_test else None]))
        else None
    )


def meanings(target: Target, type_: Type) -> dict[Term, int]:
    """With their prices. A test gives a mask in a vector, and otherwise a bit, which takes another instruction."""
    found: dict[Term, int] = {}
    for instruction in target.instructions(type_):
        for output in instruction.outputs if instruction.when is None and len(instruction.sample_lines) == 1 else ():
            if isinstance(output.meaning, Term) and (meaning := _on_bytes(output.meaning, type_)) is not None:
                is_test = meaning.type is i1
                found[(t.sext if type_.lanes else t.zext)(meaning, i8) if is_test else meaning] = 1 + (
                    is_test and not type_.lanes
                )
    return found


def _extend(
    best: dict[bytes, Program], meaning: Term, price: int, operands: Sequence[Program], wanted: Container[bytes] | None
) -> None:
    """With one more instruction, on any two of the operands. Nothing is wanted in particular at first."""
    is_shift = any(each.op in SHIFTS for each in walk([meaning]))
    seconds = [each for each in operands if not is_shift or CONSTANTS.get(each.term) in ("one", "last")]
    others, own = np.array([values(each.term) for each in seconds], np.uint8), size(meaning)
    for first in operands:
        for second, result in zip(seconds, table(meaning)[values(first.term), others], strict=True):
            key = result.tobytes()
            if (wanted is None or key in wanted) and not first.term.op is second.term.op is CONST:
                rank = price + first.price + second.price, own + first.size + second.size
                if key not in best or rank < best[key][:2]:
                    best[key] = Program(*rank, substitute([meaning], {X: first.term, Y: second.term})[0])


def cheapest(target: Target, type_: Type, wanted: Container[bytes]) -> dict[bytes, Program]:
    """By their values. A program is one instruction on the results of at most one more for each operand."""
    leaves = [Program(each.op is CONST and type_.lanes > 0, 0, each) for each in LEAVES]
    best, instructions = {values(each.term).tobytes(): each for each in leaves}, meanings(target, type_)
    for meaning, price in instructions.items():
        _extend(best, meaning, price, leaves, None)
    short = list(best.values())
    for meaning, price in instructions.items():
        _extend(best, meaning, price, short, wanted)
    return best
