"""On which inputs a source leaves each of its values open."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from eqsel.terms import floating as f
from eqsel.terms import primitives as p
from eqsel.terms.access import LOAD, LOOKUP, MASKED_LOAD, MASKED_STORE, STORE
from eqsel.terms.flags import IN_ANY_ORDER, either_median, second_product
from eqsel.terms.inexact import INEXACT
from eqsel.terms.meaning import lanes_from
from eqsel.terms.op import Lanes
from eqsel.terms.poison import frozen, loose, own_poison, poison_if
from eqsel.terms.term import UNDEF, Op, Term, fold, node, undef, walk
from eqsel.terms.types import mem
from eqsel.terms.vector import REDUCE, SHUFFLE, UNDEF_LANE

from .behaviour import FALSE, TRUE, Access, Flattener
from .claims import Freedom

_EXTREMES = f.minnum, f.maxnum, f.either_min, f.either_max
_KEEP_A_NANS_BITS = f.fneg, f.fabs, f.copysign, p.select, p.reinterpret, poison_if, frozen, loose, LOAD, MASKED_LOAD


class _Open(NamedTuple):
    """The conditions under which one value is open in each way."""

    poison: Term = FALSE
    undefined: Term = FALSE  # It is an `undef` that has only been moved.
    choice: Term = FALSE  # It is poison or undefined, or some open value may have affected it.
    nan: Term = FALSE  # It is a NaN whose bits are open.


def _any(*conditions: Term) -> Term:
    rest = [condition for condition in dict.fromkeys(conditions) if condition is not FALSE]
    if TRUE in rest:
        return TRUE
    return reduce(p.or_, rest) if rest else FALSE


def _chosen(on: Term, a: Term, b: Term) -> Term:
    return a if a is b else p.select(on, a, b)


def _own_choice(term: Term) -> Term:
    """Returns the condition under which the operation itself has several right results."""
    if term.op in _EXTREMES:
        a, b = term.args
        signalling = [f.is_signalling(a), f.is_signalling(b)]
        nans = [f.unordered(a, b)] if term.op in (f.either_min, f.either_max) else signalling
        return _any(p.feq(a, 0) & p.feq(b, 0), *nans)
    return TRUE if term.op in (loose, f.fmuladd, either_median, second_product, *IN_ANY_ORDER, *INEXACT) else FALSE


def _step(term: Term, args: Sequence[_Open]) -> _Open:
    op = term.op
    if op is UNDEF:
        return _Open(undefined=TRUE, choice=TRUE) if term.attrs else _Open(poison=TRUE, choice=TRUE)
    if op is frozen:
        return _Open(choice=args[0].choice, nan=args[0].nan)
    if op in (p.select, MASKED_LOAD):
        on, test = (term.args[0], args[0]) if op is p.select else (term.args[2], args[2])
        first = args[1] if op is p.select else _Open(choice=_any(args[0].choice, args[1].choice))
        poison, undefined, choice, nan = (_chosen(on, a, b) for a, b in zip(first, args[-1], strict=True))
        return _Open(_any(test.poison, poison), undefined, _any(test.choice, choice), nan)
    nan = _any(*(arg.nan for arg in args))
    reads_nan = nan if op is p.reinterpret or op is f.copysign or term.type is mem else FALSE
    if term.type.is_float and term.args and op not in (*_KEEP_A_NANS_BITS, LOOKUP, p.sitofp, p.uitofp):
        nan = f.unordered(term, term)
    own = own_poison(term)
    choice = _any(own, _own_choice(term), reads_nan, *(arg.choice for arg in args))
    if term.type is mem or op is LOAD:
        return _Open(choice=choice)
    undefined = args[0].undefined if op is p.reinterpret else FALSE
    return _Open(_any(own, *(arg.poison for arg in args)), undefined, choice, nan if term.type.is_float else FALSE)


def _with_open_lanes(roots: Sequence[Term], vscale: int) -> tuple[Lanes, ...]:
    """Splits terms into lanes as `scalarise` does, but keeps the undefined lanes, which that makes zeros."""

    def step(term: Term, args: Sequence[Lanes]) -> Lanes:
        if term.op is UNDEF:
            return [node(UNDEF, term.type.element, (), term.attrs)] * term.type.count_at(vscale)
        lanes = lanes_from(term, args, vscale)
        if term.op is not SHUFFLE:
            return list(lanes)
        mask = term.attrs[0]
        return [undef(lane.type) if index == UNDEF_LANE else lane for lane, index in zip(lanes, mask, strict=True)]

    return fold(roots, step)


class Freedoms(NamedTuple):
    lanes: list[list[Freedom]]  # Each root has a list.
    stored: dict[Access, Freedom]
    excuse: Term  # This holds where the source leaves open what it accesses, or whether it traps.
    is_undefined: Term  # This holds where an access or a division is by poison.


def freedoms(roots: Sequence[Term], side: Flattener, *, is_lenient: bool = False) -> Freedoms:
    """Finds where the roots' lanes and the stored values are open. If lenient, any bits will do for any choice."""
    scalars, opens = _with_open_lanes(roots, side.vscale), dict[Term, _Open]()
    terms = walk(lane for lanes in scalars for lane in lanes)
    for term in terms:
        opens[term] = _step(term, [opens[arg] for arg in term.args])

    def freedom(term: Term) -> Freedom:
        poison, undefined, choice, nan = opens[term]
        anything = _any(choice, nan) if is_lenient else _any(poison, undefined)
        return Freedom(side.scalar(anything), side.scalar(_any(choice, nan)))

    stores = [term for term in terms if term.op in (STORE, MASKED_STORE)]
    steps = ((side.behaviour.writes.get(side.scalar(store)), store) for store in stores)
    # These operands decide what is accessed and whether anything traps.
    deciding = [term.args[1] for term in terms if term.op in (LOAD, MASKED_LOAD, STORE, MASKED_STORE, *p.DIVISIONS)]
    deciding += [term.args[3 if term.type is mem else 2] for term in terms if term.op in (MASKED_LOAD, MASKED_STORE)]
    deciding += [term.args[0] for term in terms if term.op in (LOOKUP, p.sdiv, p.srem)]
    by_poison = [opens[term.args[1]].poison for term in terms if term.op in (LOAD, STORE, *p.DIVISIONS)]
    return Freedoms(
        [[freedom(lane) for lane in lanes if lane.type is not mem] for lanes in scalars],
        {step[1]: freedom(store.args[2]) for step, store in steps if step},
        side.scalar(_any(*(opens[term].choice for term in deciding))),
        side.scalar(_any(*by_poison)),
    )


def chosen(roots: Sequence[Term], undefined_behaviour: Mapping[Op, Callable[[Term], Term]]) -> tuple[Term, ...]:
    """Returns the terms with one right answer for each operation that has a few, where the target picks one."""

    def step(term: Term, args: list[Term]) -> Term:
        has_choice = (term.attrs[0] if term.op is REDUCE else term.op) in (*_EXTREMES, f.fmuladd)
        term = term.with_args(args)
        return undefined_behaviour[term.op](term) if has_choice and term.op in undefined_behaviour else term

    return fold(roots, step)
