"""A scalar sum as a weight for each of its operands. Remainders are opened, so digits that are put together cancel."""

from collections import Counter
from collections.abc import Iterator
from functools import reduce

from eqsel import terms as t
from eqsel.terms import Term, from_bits, i16, i32, udiv, urem, var
from eqsel.terms.op import LaneOp
from eqsel.terms.term import CONST, Op

from ..idioms.idiom import idiom
from ..language import WORDS, Equation, Int, Rule, Varying, equal, rule, scalars
from ..matching import View
from ..samples import Draws

_MOST_OPERATIONS = 48
_QUOTIENTS: dict[Op, LaneOp] = {urem: udiv, t.srem: t.sdiv}
_Weights = list[tuple[Term, int]]


def _quotient(remainder: Term) -> Term:
    return _in_one_division(_QUOTIENTS[remainder.op](*remainder.args))


def _in_one_division(term: Term) -> Term:
    if term.op is not udiv or (inner := _in_one_division(term.args[0])).op is not udiv:
        return term
    divisor = (inner.args[1].value or 0) * (term.args[1].value or 0)
    return udiv(inner.args[0], divisor) if 0 < divisor <= term.type.max_unsigned else term


def _operands(term: Term, view: View) -> _Weights:
    """None if the term is not linear in them."""
    if len(term.args) != 2 or term.type.lanes or not term.type.is_int or term.type.bits < 8:
        return []
    op, (a, b), constant = term.op, term.args, term.args[1].value
    if op is t.or_ and view.facts(a).zeros | view.facts(b).zeros == term.type.max_unsigned:
        op = t.add
    if op in (t.add, t.sub):
        return [(a, 1), (b, 1 if op is t.add else -1)]
    if constant and op in _QUOTIENTS:
        return [(a, 1), (_quotient(term), -constant)]
    if constant and (op is t.mul or (op is t.shl and constant < term.type.bits)):
        return [(a, constant if op is t.mul else 1 << constant)]
    return []


def _is_linear(term: Term, view: View) -> bool:
    return bool(_operands(term, view))


def _weights(root: Term, view: View) -> tuple[_Weights, int]:
    """With the number of operations that they stand for."""
    weights, opened, pending = Counter[Term](), Counter[Term](), [(root, 1)]
    while pending:
        term, weight = pending.pop()
        if opened.total() < _MOST_OPERATIONS and (operands := _operands(term, view)):
            opened[term] += 1
            pending += [(each, weight * factor) for each, factor in reversed(operands)]
        elif term.op is CONST:
            weights[from_bits(1, term.type)] += weight * term.attrs[0]
        else:
            weights[_in_one_division(term)] += weight
    signed = [(each, root.type.signed(weight & root.type.max_unsigned)) for each, weight in weights.items()]
    return [each for each in signed if each[1]], sum(1 + (each.op in _QUOTIENTS) for each in opened)


def _total(addends: _Weights) -> Term:
    """Each has only a sign."""
    (first, sign), *rest = sorted(addends, key=lambda each: each[1] < 0)
    return reduce(
        lambda total, each: (t.add if each[1] > 0 else t.sub)(total, each[0]), rest, first if sign > 0 else -first
    )


def _digits(draw: Draws) -> Term:
    x, base = var("x", draw.one_of((i16, i32))), draw.one_of((10, 60, 7))
    digits = urem(x, base) + (urem(udiv(x, base), base) << 6) + udiv(x, base * base) * draw.one_of((4096, 3))
    return draw.one_of((digits, t.srem(x, base) * 3 - (5 - x * 2) + t.sdiv(x, base), (x & 7 | x << 3) - x * 8 + 3 - 1))


@idiom(t.add, t.sub, t.or_, t.mul, t.shl, samples=_digits, opens=_is_linear)
def like_addends_are_gathered(root: Term, view: View) -> Iterator[Term]:
    weights, operations = _weights(root, view)
    by_size: dict[int, _Weights] = {}
    for term, weight in sorted((each for each in weights if each[0].op is not CONST), key=lambda each: abs(each[1])):
        by_size.setdefault(abs(weight), []).append((term, weight))
    if by_size and len(weights) - 1 + len(by_size.keys() - {1}) < operations:
        addends = by_size.pop(1, [])
        for size, group in by_size.items():
            sign = max(weight for _, weight in group) // size
            addends.append(
                (_total([(term, weight * sign) for term, weight in group]) * from_bits(size, root.type), sign)
            )
        constants = [(from_bits(weight, root.type), 1) for term, weight in weights if term.op is CONST]
        yield _total([*addends, *constants])


def _common_factor(op: LaneOp) -> Rule:
    @rule(name=f"factor_mul_out_of_{op}", types=WORDS, on=scalars)
    def factored(x: Int, a: Varying, b: Varying) -> Equation:
        return equal(op(x * a, x * b), x * op(a, b))

    return factored


COMMON_FACTORS = [_common_factor(t.add), _common_factor(t.sub)]


@rule(types=WORDS, on=scalars)
def factor_mul_out_of_a_correction(x: Int, a: Varying, b: Varying, y: Int) -> Equation:
    return equal(y - x * a + x * b, y + x * (b - a))


@rule(types=WORDS[2:], on=scalars)
def products_are_subtracted_in_turn(x: Int, a: Varying, b: Varying, y: Int) -> Equation:
    return equal(x - (a * b + y), x - y - a * b)
