"""What a term means, as scalar terms and then as primitives. The evaluator and the solvers start from here."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, reduce

from .access import LOOKUP
from .flags import LOOSE
from .floating import either_max, either_min, fmuladd, fptosi, fptoui, max_of_numbers, maxnum, min_of_numbers, minnum
from .inexact import INEXACT
from .integers import shift_amount, ule
from .op import LaneOp, Lanes, StructuralOp
from .predication import LANES_WITHIN, SPLICE_WITHIN
from .primitives import DIVISIONS, READ_BYTE, WRITE_BYTE, eq, or_, sdiv, srem
from .term import CONST, UNDEF, VAR, Term, const, constant_lanes, fold, from_bits, node, part_of, var, walk
from .types import i1

OPEN = (
    shift_amount,
    fptosi,
    fptoui,
    minnum,
    maxnum,
    min_of_numbers,
    max_of_numbers,
    either_min,
    either_max,
    fmuladd,
    LANES_WITHIN,
    SPLICE_WITHIN,
    *LOOSE,
    *INEXACT,
)
"""The operations that have several right answers on some inputs. A target may choose another than the definition's."""


def lane_variables(variable: Term, vscale: int) -> Lanes:
    type_ = variable.type
    if not type_.lanes:
        return [variable]
    return [part_of(variable, lane, type_.element) for lane in range(type_.count_at(vscale))]


def lanes_from(term: Term, args: Sequence[Lanes], vscale: int = 1) -> Lanes:
    """Returns a term's lanes, given its operands' lanes. An open lane is zero."""
    op, element = term.op, term.type.element
    if isinstance(op, LaneOp):
        return [node(op, element, operands) for operands in zip(*args, strict=True)]
    if isinstance(op, StructuralOp):
        return op.by_lanes(term, args, vscale) if op.by_lanes else [term.with_args(arg[0] for arg in args)]
    if op is VAR:
        return lane_variables(term, vscale)
    constant = from_bits(0, term.type) if op is UNDEF else term
    return [from_bits(bits, element) for bits in constant_lanes(constant, vscale)]


def scalarise(roots: Sequence[Term], vscale: int = 1) -> tuple[Lanes, ...]:
    return fold(roots, lambda term, args: lanes_from(term, args, vscale))


def definition(term: Term) -> Term | None:
    """Returns a scalar or lane-wise term in simpler operations; None for a primitive."""
    op = term.op
    if isinstance(op, LaneOp):
        return op.define(term) if op.definition else None
    return op.by_bytes(term) if isinstance(op, StructuralOp) and op.by_bytes else None


def placeholders(term: Term) -> tuple[Term, ...]:
    """Returns a variable for each operand."""
    return tuple([var(str(place), arg.type) for place, arg in enumerate(term.args)])


@lru_cache(maxsize=4096)
def _expansion(template: Term) -> Term:
    body = definition(template)
    return template if body is None else expand([body])[0]


def expand(roots: Sequence[Term], keep: Callable[[Term], bool] = lambda _: False) -> tuple[Term, ...]:
    """Rewrites scalar terms in primitives alone, except for the terms that `keep` accepts.

    Recursion goes only as deep as definitions nest, however deep the terms are.
    """

    def step(term: Term, args: list[Term]) -> Term:
        if term.op in (VAR, CONST) or keep(term):
            return term.with_args(args)
        inputs = placeholders(term)
        return fold([_expansion(term.with_args(inputs))], Term.with_args, dict(zip(inputs, args, strict=True)))[0]

    return fold(roots, step)


def _trap_conditions(scalars: Sequence[Term]) -> Iterator[Term]:
    for term in walk(scalars):
        if term.op in DIVISIONS:
            a, b = term.args
            yield eq(b, 0)
            if term.op in (sdiv, srem):
                yield eq(a, a.type.min_signed) & eq(b, -1)
        elif term.op is LOOKUP:
            yield ~ule(term.args[0], len(term.attrs[0]) - term.type.bits // 8)


def traps(scalars: Sequence[Term]) -> Term:
    """Tells whether computing these scalar terms divides by zero, overflows a division, or reads outside a table."""
    return reduce(or_, _trap_conditions(scalars), const(0, i1))


def touches(primitives: Sequence[Term], address: Term, *, writing: bool) -> Term:
    """Tells whether computing these primitive terms writes the byte at an address or, unless `writing`, reads it."""
    ops = (WRITE_BYTE,) if writing else (READ_BYTE, WRITE_BYTE)
    hits = [term.args[-1] & eq(term.args[1], address) for term in walk(primitives) if term.op in ops]
    return reduce(or_, hits, const(0, i1))
