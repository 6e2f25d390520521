"""The small terms that are worth a search: one operation, or two, on x, y and constants that every width has."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import permutations

from eqsel import terms as t
from eqsel.terms import Term, i1, i8
from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST, variables

from .values import CONSTANTS, LEAVES, X, Y, size, values

ARITHMETIC = (t.add, t.sub, t.and_, t.or_, t.xor, t.smin, t.smax, t.umin, t.umax)
SATURATING = (t.sadd_sat, t.ssub_sat, t.uadd_sat, t.usub_sat)
SHIFTS = (t.shl, t.lshr, t.ashr)
TESTS = (t.eq, t.ne, t.slt, t.ult)

_AMOUNTS = [each for each, name in CONSTANTS.items() if name in ("one", "last")]
_COMMON = [each for each in LEAVES if CONSTANTS.get(each) in (None, "zero", "one", "ones")]
_OPERANDS = [each for each in LEAVES if CONSTANTS.get(each) != "last"]


def as_number(term: Term) -> Term:
    return t.sext(term, i8) if term.type is i1 else term


def fingerprint(term: Term) -> bytes:
    return values(as_number(term)).tobytes()


def _around(inner: Term, ops: Sequence[LaneOp], leaves: Sequence[Term] = _COMMON) -> Iterator[Term]:
    """Less those whose constant leaves nothing to compute, which no one writes."""
    for op in ops:
        for leaf in _AMOUNTS if op in SHIFTS else leaves:
            for args in ((inner, leaf), (leaf, inner))[: 1 + (not op.commutative and op not in SHIFTS)]:
                alone = op(*[X if each is inner else each for each in args])
                if leaf.op is not CONST or (len({*fingerprint(alone)}) > 1 and fingerprint(alone) != fingerprint(X)):
                    yield op(*args)


def _distinct(terms: Iterable[Term]) -> list[Term]:
    """The first of those that have the same values, unless a leaf has them."""
    found: dict[bytes, Term] = {}
    for term in (*LEAVES, *terms):
        found.setdefault(fingerprint(term), term)
    return list(found.values())[len(LEAVES) :]


def goals() -> list[Term]:
    """The more general come first. No part of one could be simpler."""
    tests = _distinct(_around(X, TESTS))
    truths = [
        extension(test, i8) for test in tests if Y in test.args or test.op is t.slt for extension in (t.zext, t.sext)
    ]
    inner = _distinct(
        [*_around(X, (t.add, t.sub, t.and_, t.or_, t.xor, *SHIFTS)), *(op(X, Y) for op in ARITHMETIC), *truths]
    )
    selects = [t.select(test, *arms) for test in tests for arms in permutations(_OPERANDS, 2) if X in arms]
    outer = [each for term in inner for each in _around(term, (*ARITHMETIC, *SHIFTS, *TESTS))]
    every = dict.fromkeys([*_around(X, (*ARITHMETIC, *SATURATING, *TESTS), _OPERANDS), *selects, *outer])
    return sorted(every, key=lambda each: (size(each), -len(variables([each]))))
