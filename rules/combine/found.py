"""Small identities found by a search of the instructions' meanings. `python -m eqsel.discovery` writes them."""

import re
from collections.abc import Iterator
from functools import cache, cached_property
from importlib.resources import files
from itertools import islice

from eqsel import terms as t
from eqsel.terms import Term, Type
from eqsel.terms.text import from_text

from ..idioms.idiom import Idiom
from ..language import WORDS, Equation, Listed
from ..matching import View, match_node
from ..samples import Draws

TABLE = files(__package__).joinpath("found.tsv")
_Row = tuple[str, str]


def constants(type_: Type) -> dict[str, int]:
    """Those that a row may name."""
    return {
        "zero": 0,
        "one": 1,
        "ones": -1,
        "last": type_.bits - 1,
        "least": type_.min_signed,
        "most": type_.max_signed,
    }


@cache
def equation(row: _Row, type_: Type) -> Equation:
    named = (f"{name} = const({value}, T)" for name, value in constants(type_).items())
    left, right = from_text("; ".join([f"T = {type_}", "x: T", "y: T", *named, *row]))
    return Equation(left, right)


@cache
def _rows() -> dict[tuple[str, ...], list[_Row]]:
    """By the left side's outermost operation, and the next if it has another."""
    table: dict[tuple[str, ...], list[_Row]] = {}
    for left, right in (line.split("\t") for line in TABLE.read_text().splitlines()):
        table.setdefault(tuple(re.findall(r"(\w+)\(", left)[:2]), []).append((left, right))
    return table


def rewritten(term: Term, row: _Row, view: View) -> Iterator[Term]:
    if (type_ := term.args[-1].type.element) in WORDS:
        found = equation(row, type_)
        yield from (found.result(bound, term.type) for bound in islice(match_node(found.left, term, view), 1))


def _rewrite(term: Term, view: View) -> Iterator[Term]:
    for inner in dict.fromkeys([(), *((arg.op.name,) for arg in term.args)]):
        for row in _rows().get((term.op.name, *inner), ()):
            yield from rewritten(term, row, view)


def _left_sides(draw: Draws) -> Term:
    return equation(draw.one_of(draw.one_of(list(_rows().values()))), draw.one_of(WORDS)).left


class Found(Idiom, Listed):
    @cached_property
    def equations(self) -> list[Equation]:
        return [equation(row, type_) for rows in _rows().values() for row in rows for type_ in WORDS]


ARITHMETIC = (t.add, t.sub, t.and_, t.or_, t.xor, t.smin, t.smax, t.umin, t.umax)
SATURATING = (t.sadd_sat, t.ssub_sat, t.uadd_sat, t.usub_sat)
SHIFTS = (t.shl, t.lshr, t.ashr)
TESTS = (t.eq, t.ne, t.slt, t.ult)
found_by_search = Found(
    "found_by_search", (*ARITHMETIC, *SATURATING, *SHIFTS, *TESTS, t.select), _rewrite, _left_sides, lambda *_: False
)
