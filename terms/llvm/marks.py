"""Marks where an instruction's result is poison, or is left a choice. See `terms/poison.py`."""

from collections.abc import Collection, Iterator, Sequence
from functools import reduce

from .. import floating as f
from .. import integers as n
from .. import primitives as p
from ..op import LaneOp
from ..poison import frozen, loose, poison_if
from ..predication import lanes_within
from ..term import Op, Term
from ..vector import EXTRACT_ELEMENT, INSERT_ELEMENT, splat, vscale
from .flags import ULPS
from .predicated import PREDICATED
from .values import Value, as_term

_WRAPS: dict[str, dict[Op, LaneOp]] = {
    "nsw": {p.add: n.sadd_overflow, p.sub: n.ssub_overflow, p.mul: n.smul_overflow},
    "nuw": {p.add: n.uadd_overflow, p.sub: p.ult, p.mul: n.umul_overflow},
}
_LEFT_TO_THE_TARGET = ("vector.partial.reduce.", "experimental.get.vector.length")
_LOOSENING = {"nsz", "arcp", "contract", "afn", "reassoc", *ULPS}


def _broken(flag: str, term: Term, operands: Sequence[Term]) -> Iterator[Term]:
    """Yields the conditions under which a flag's promise does not hold."""
    op, a, b = term.op, operands[0], operands[-1]
    if op in _WRAPS.get(flag, ()):
        yield _WRAPS[flag][op](a, b)
    elif flag in _WRAPS and op is p.shl:
        yield n.ne((p.ashr if flag == "nsw" else p.lshr)(term, b), a)
    elif flag in _WRAPS and op is p.trunc:
        yield n.ne((p.sext if flag == "nsw" else p.zext)(term, a.type), a)
    elif flag == "exact":
        yield n.ne(term * b if op in p.DIVISIONS else term << b, a)
    elif flag in ("disjoint", "nneg", "samesign") and a.type.is_int:
        yield n.ne(a & b, 0) if flag == "disjoint" else p.slt(a if flag == "nneg" else a ^ b, 0)
    numbers = [term] if op is p.select else [term, *operands]
    for x in (number for number in numbers if number.type.is_float and number.type.lanes == term.type.lanes):
        if flag == "nnan":
            yield f.unordered(x, x)
        elif flag == "ninf":
            yield p.feq(f.fabs(x), float("inf"))


def _is_outside(index: Term, vector: Term) -> Term:
    count = vscale() * vector.type.lanes if vector.type.scalable else vector.type.lanes
    return n.uge(n.resize(index, vscale().type), count)


def _poisoned(value: Term, conditions: Sequence[Term]) -> Term:
    if not conditions:
        return value
    either = reduce(p.or_, conditions)
    return poison_if(splat(either, value.type.with_bits(1)) if either.type.lanes != value.type.lanes else either, value)


def marked(opcode: str, flags: Collection[str], value: Value, operands: Sequence[Value]) -> Value:
    if isinstance(value, tuple) and opcode == "freeze":
        return tuple(marked(opcode, flags, member, ()) for member in value)
    terms = [operand for operand in operands if isinstance(operand, Term)]
    if not isinstance(value, Term) or opcode in ("phi", "getelementptr"):
        return value
    if opcode == "freeze":
        return frozen(value)
    # The flags are a set of strings, whose order would differ from run to run.
    conditions = [condition for flag in sorted(flags) for condition in _broken(flag, value, terms)] if terms else []
    if value.op in (EXTRACT_ELEMENT, INSERT_ELEMENT) and opcode.endswith("element"):
        conditions.append(_is_outside(terms[-1], terms[0]))
    is_reduction = terms and terms[-1].type.lanes > value.type.lanes and {"nnan", "ninf"} & {*flags}
    return _poisoned(loose(value) if _LOOSENING & {*flags} or is_reduction else value, conditions)


def marked_call(name: str, value: Value, arguments: Sequence[Value]) -> Value:
    """Marks where the result of an intrinsic is poison. `name` is the intrinsic's name, less its types."""
    if not isinstance(value, Term):
        return value
    conditions, terms = [], [argument for argument in arguments if isinstance(argument, Term)]
    stem = name.removeprefix("vp.")
    if stem in ("abs", "ctlz", "cttz") and terms[1].value:
        conditions.append(p.eq(terms[0], terms[0].type.min_signed if stem == "abs" else 0))
    if stem in ("vector.insert", "vector.extract") and terms[0].type.scalable:
        part = terms[1].type if stem == "vector.insert" else value.type
        if not part.scalable:
            conditions.append(_is_outside(terms[-1] + (part.lanes - 1), terms[0]))
    if (stem.endswith("cttz.elts") and terms[1].value) or stem.startswith(_LEFT_TO_THE_TARGET):
        return loose(value)
    if (row := PREDICATED.get(f"llvm.{name}")) and value.type.lanes and stem != "merge":
        conditions.append(~lanes_within(as_term(arguments[-1]), value.type.with_bits(1)))
        if row.mask is not None:
            place = row.mask - 1 if stem.endswith("cmp") else row.mask  # A predicate is not among the arguments.
            conditions.append(~as_term(arguments[place]))
    return _poisoned(value, conditions)
