"""NEON instructions that selection uses only where an intrinsic names them. Each is defined in general operations.

They are all one operation, `neon_instruction`, whose attribute is the mnemonic. A dot and a rotation or the number of
a field may follow that.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import NamedTuple

from eqsel import terms as T
from eqsel.rules.analysis.lanes import take
from eqsel.rules.matching import View
from eqsel.terms import Term, i8, lshr, select, sext, zext
from eqsel.terms import fixed_point as F
from eqsel.terms.floating import bits_of, with_type
from eqsel.terms.integers import doubled, resize, sign_of
from eqsel.terms.numbers import folded
from eqsel.terms.op import LaneOp, StructuralOp
from eqsel.terms.term import Op, fold, node
from eqsel.terms.vector import SPLAT

from ..expansion import Expansion, Style, as_lanes, by_definition
from ..polynomials import CASTAGNOLI, ETHERNET, carryless_high_product, carryless_product, crc32
from .floats import CONVERSIONS
from .operations import LONG_LOOKUP, sshl, ushl
from .reductions import ON_FLOATS, every_other
from .vectors import UNARY, Binary
from .widening import narrowings

CHECKED_TYPES = {"b": i8, "h": T.i16, "w": T.i32, "x": T.i64}


SHIFTS: dict[str, tuple[Binary, Binary]] = {
    "ushl": (T.shl, lshr),
    "sshl": (T.shl, T.ashr),
    "urshl": (T.shl, F.lshr_round),
    "srshl": (T.shl, F.ashr_round),
    "uqshl": (T.ushl_sat, lshr),
    "sqshl": (T.sshl_sat, T.ashr),
    "uqrshl": (T.ushl_sat, F.lshr_round),
    "sqrshl": (T.sshl_sat, F.ashr_round),
}
"""What each does where the low byte of its amount is positive, and where it is negative."""


def shifted(name: str, x: Term, amount: Term, view: View | None = None) -> Term:
    """Shifts left and then right, by two amounts of which one is zero. One amount for all lanes stays a scalar."""
    left, right = SHIFTS[name]
    number = amount.args[0] if amount.op is SPLAT else amount
    facts = view.facts(number) if view else None
    if number.type.bits > 8 and not (facts and -128 <= facts.smin <= facts.smax < 128):
        number, facts = number << number.type.bits - 8 >> number.type.bits - 8, None
    distances = [T.smax(number, 0), -T.smin(number, 0)]
    if facts and (facts.smin >= 0 or facts.smax <= 0):
        distances = [number, T.const(0, number.type)] if facts.smin >= 0 else [T.const(0, number.type), -number]
    if right is F.ashr_round and not (facts and facts.smin >= -x.type.bits):  # It is right up to the width.
        distances[1] = T.umin(distances[1], x.type.bits)
    computed = fold(distances, lambda term, args: folded(term.op, term.type, tuple(args), term.attrs), {amount: amount})
    for shift, distance in zip((left, right), computed, strict=True):
        if distance.value != 0:
            x = shift(x, distance if distance.type is x.type else T.splat(distance, x.type))
    return x


def _by_high_product(a: Term, b: Term) -> Term:
    """Gives the same without wider lanes. Twice a constant may wrap, which takes `a` away once or adds it."""
    t = a.type
    if b.value is not None and (factor := t.signed(b.value)) != t.min_signed:
        product = T.smulh(a, T.from_bits(2 * factor, t))
        return product + a if 2 * factor > t.max_signed else product - a if 2 * factor < t.min_signed else product
    high = T.smulh(a, b)
    return T.sadd_sat(high, high) | lshr(a * b, t.bits - 1)


def _doubled_long_product(a: Term, b: Term) -> Term:
    product = doubled(a, sext) * doubled(b, sext)
    return T.sadd_sat(product, product)


def _accumulated_fraction(sign: Callable[[Term], Term], total: Term, a: Term, b: Term) -> Term:
    product = F.ashr_round(sign(doubled(a, sext) * doubled(b, sext)), a.type.bits - 1)
    return T.truncate_ssat_s(doubled(total, sext) + product, a.type)


def shifted_to_unsigned(x: Term, amount: Term) -> Term:
    return T.ushl_sat(T.smax(x, 0), amount)


def _is_zero_times_infinity(a: Term, b: Term) -> Term:
    return T.feq(a, 0) & T.feq(abs(b), math.inf) | T.feq(abs(a), math.inf) & T.feq(b, 0)


def _extended_product(a: Term, b: Term) -> Term:
    two = T.copysign(T.const(2, a.type), with_type(bits_of(a) ^ bits_of(b), a.type))
    return select(_is_zero_times_infinity(a, b), two, a * b)


def _reciprocal_step(a: Term, b: Term) -> Term:
    return select(_is_zero_times_infinity(a, b), 2, T.fma(-a, b, 2))


def _root_step(a: Term, b: Term) -> Term:
    """Gives (3 - a * b) / 2, rounded once. Halving the larger factor is exact, unless the product is negligible."""
    is_first = T.flt(abs(b), abs(a))
    step = T.fma(-select(is_first, a, b) * 0.5, select(is_first, b, a), 1.5)
    return select(_is_zero_times_infinity(a, b), 1.5, step)


def _looked_up(indices: Term, *tables: Term) -> Term:
    found = [T.permute(table, indices - 16 * at if at else indices) for at, table in enumerate(tables)]
    return reduce(T.or_, found)


def _looked_up_or_kept(old: Term, indices: Term, *tables: Term) -> Term:
    return select(T.ult(indices, 16 * len(tables)), _looked_up(indices, *tables), old)


def dot_product(signs: str, a: Term, b: Term) -> Term:
    if signs in ("u", "s"):
        return (F.udot_quarters if signs == "u" else F.sdot_quarters)(as_lanes(a, 32), as_lanes(b, 32))
    # The first operand is moved into the signed range, and what that takes away is added back.
    return dot_product("s", a ^ 0x80, b) - dot_product("s", T.const(-128, a.type), b)


def _matrix_product(signs: str, total: Term, a: Term, b: Term) -> Term:
    for start in (0, 4):
        rows = take(a, [8 * (at // 8) + start + at % 4 for at in range(16)])
        columns = take(b, [8 * (at // 4 % 2) + start + at % 4 for at in range(16)])
        total += dot_product(signs, rows, columns)
    return total


def _long_fma(name: str, total: Term, *factors: Term) -> Term:
    start = total.type.lanes if name.endswith("2") else 0
    a, b = (T.fpext(take(x, range(start, start + total.type.lanes)), T.f32) for x in factors)
    return T.fma(a if name.startswith("fmla") else -a, b, total)


def _rounded_to_odd(x: Term) -> Term:
    nearest = T.fptrunc(x, T.f32)
    back = T.fpext(nearest, T.f64)
    is_above, is_below = T.flt(abs(x), abs(back)), T.flt(abs(back), abs(x))
    return with_type(bits_of(nearest) - zext(is_above, T.i32) | zext(is_above | is_below, T.i32), T.f32)


def _rotated(x: Term, degrees: int) -> Term:
    """Multiplies complex numbers, whose parts are neighbours, by a power of i."""
    lanes, quarters = range(x.type.lanes), degrees // 90
    negated = [(quarters + 1 - at % 2) % 4 > 1 for at in lanes]
    signs = T.from_bits([x.type.min_signed if is_negated else 0 for is_negated in negated], bits_of(x).type)
    return with_type(bits_of(take(x, [at ^ quarters % 2 for at in lanes])) ^ signs, x.type)


def _complex_sum(degrees: int, a: Term, b: Term) -> Term:
    return a + _rotated(b, degrees)


def _complex_product(degrees: int, total: Term, a: Term, b: Term) -> Term:
    return T.fma(take(a, [at & -2 | degrees // 90 % 2 for at in range(a.type.lanes)]), _rotated(b, degrees), total)


def _compared_in_magnitude(test: Binary, a: Term, b: Term) -> Term:
    return sext(test(abs(b), abs(a)), a.type.with_bits(a.type.bits))


def _in_pairs(op: Binary, x: Term) -> Term:
    while x.type.lanes > 1:
        x = op(*every_other(x))
    return T.extract_element(x, 0)


def _halves_to_fixed_point(convert: LaneOp, x: Term, scale: Term) -> Term:
    """Scaling is exact, but in 16 bits it would overflow too soon."""
    return convert(T.fpext(x, T.f32) * T.splat(scale, x.type.with_element(T.f32)), T.i16)


def _fixed_point_to_halves(convert: LaneOp, x: Term, scale: Term) -> Term:
    return T.fptrunc(convert(x, T.f32) * T.splat(scale, x.type.with_element(T.f32)), T.f16)


def narrowed(name: str, x: Term, other: Term) -> Term:
    """The other operand is the amount of a shift, or the second of a sum or a difference."""
    return next(meaning for found, _, meaning, when in narrowings(x, other, other) if found == name and when is None)


def _replicated(field: int, like: Term, structure: Term) -> Term:
    return take(structure, [field] * like.type.lanes)


def _inserted(field: int, lane: Term, structure: Term, *vectors: Term) -> Term:
    """Each field names the vectors of all, as one instruction fills them together."""
    return T.insert_element(vectors[field], T.extract_element(structure, field), lane)


def _part(place: int, *parts: Term) -> Term:
    """Each part names the others, which shows that all of them may be read."""
    return parts[place]


def marked(parts: Sequence[Term]) -> list[Term]:
    """Marks the vectors that one intrinsic loads from consecutive places."""
    return [neon_instruction(*parts, name=f"ld1.{place}") for place in range(len(parts))]


def _rounded_within(bits: int, rounding: LaneOp, x: Term) -> Term:
    limit = 2.0 ** (bits - 1)
    return select(T.flt(abs(rounding(x)), limit), rounding(x), -limit)


def check_sum(name: str, check: Term, data: Term) -> Term:
    polynomial = CASTAGNOLI if name.startswith("crc32c") else ETHERNET
    return crc32(check, resize(data, CHECKED_TYPES[name[-1]]), polynomial=polynomial)


class Special(NamedTuple):
    define: Callable[..., Term]
    widths: tuple[int, ...]  # The operands' lanes may have these.
    arity: int = 2
    is_float: bool = False
    tied: str = ""


_ANY_WIDTH, _FLOAT_WIDTHS = (8, 16, 32, 64), (16, 32, 64)
ON_ALIKE: dict[str, Special] = {
    **{name: Special(partial(shifted, name), _ANY_WIDTH) for name in SHIFTS if name not in ("ushl", "sshl")},
    "sqdmulh": Special(F.fixed_mul_sat, (16, 32)),
    "suqadd": Special(lambda a, b: T.uadd_sat(a ^ a.type.min_signed, b) ^ a.type.min_signed, _ANY_WIDTH, tied="a"),
    "cls": Special(lambda x: T.ctlz(x ^ sign_of(x)) - 1, (8, 16, 32), arity=1),
    "pmul": Special(carryless_product, (8,)),
    "fmulx": Special(_extended_product, _FLOAT_WIDTHS, is_float=True),
    "frecps": Special(_reciprocal_step, _FLOAT_WIDTHS, is_float=True),
    "frsqrts": Special(_root_step, _FLOAT_WIDTHS, is_float=True),
}
"""The operands and the result of these have one type."""
LONG_FMAS = ("fmlal", "fmlal2", "fmlsl", "fmlsl2")
BOUNDED_ROUNDINGS = {
    f"frint{bits}{mode}": (bits, rounding)
    for bits in (32, 64)
    for mode, rounding in (("x", T.roundeven), ("z", T.ftrunc))
}
NARROWING_SHIFTS = ("sqshrn", "uqshrn", "sqshrun", "sqrshrn", "uqrshrn", "sqrshrun")
DEFINITIONS: dict[str, Callable[..., Term]] = {
    **{name: special.define for name, special in ON_ALIKE.items()},
    "sqdmull": _doubled_long_product,
    "pmull": lambda a, b: carryless_product(doubled(a, zext), doubled(b, zext)),
    "pmull64": lambda a, b: as_lanes(T.concat(carryless_product(a, b), carryless_high_product(a, b)), 8),
    "fcvtxn": _rounded_to_odd,
    "tbx": _looked_up_or_kept,
    "sqrdmlah": partial(_accumulated_fraction, lambda product: product),
    "sqrdmlsh": partial(_accumulated_fraction, Term.__neg__),
    "usdot": lambda total, a, b: total + dot_product("us", a, b),
    **{f"{signs}mmla": partial(_matrix_product, signs) for signs in ("u", "s", "us")},
    **{name: partial(_long_fma, name) for name in LONG_FMAS},
    **{name: partial(shifted, name) for name in ("ushl", "sshl")},
    **{name: UNARY[name] for name in ("sqabs", "sqneg")},
    **{name: partial(narrowed, name) for name in NARROWING_SHIFTS},
    "facge": partial(_compared_in_magnitude, T.fle),
    "facgt": partial(_compared_in_magnitude, T.flt),
    **{f"{name}v": partial(_in_pairs, ON_FLOATS[name]) for name in ("fminnm", "fmaxnm")},
    **{f"fcvtz{sign}": partial(_halves_to_fixed_point, convert) for sign, _, convert in CONVERSIONS},
    **{f"{sign}cvtf": partial(_fixed_point_to_halves, convert) for sign, convert, _ in CONVERSIONS},
    **{f"fcadd.{degrees}": partial(_complex_sum, degrees) for degrees in (90, 270)},
    **{f"fcmla.{degrees}": partial(_complex_product, degrees) for degrees in (0, 90, 180, 270)},
    **{name: partial(_rounded_within, *how) for name, how in BOUNDED_ROUNDINGS.items()},
    **{f"ld1.{place}": partial(_part, place) for place in range(4)},
    **{f"ldr.{field}": partial(_replicated, field) for field in range(4)},
    **{f"ldlane.{field}": partial(_inserted, field) for field in range(4)},
}


def _definition(term: Term) -> Term:
    return DEFINITIONS[term.attrs[0]](*term.args)


NEON_INSTRUCTION = StructuralOp("neon_instruction", by_definition(_definition), attributes=("name",))


def neon_instruction(*operands: Term, name: str) -> Term:
    return node(NEON_INSTRUCTION, DEFINITIONS[name](*operands).type, operands, (name,))


def _expansion(term: Term, style: Style, view: View) -> Term:
    (name,) = term.attrs
    if name in SHIFTS:
        return shifted(name, term.args[0], term.args[1], view)
    return _by_high_product(*term.args) if name == "sqdmulh" and style is not Style.TOGETHER else _definition(term)


EXPANSIONS: dict[Op, Expansion] = {
    NEON_INSTRUCTION: _expansion,
    LONG_LOOKUP: lambda term, *_: _looked_up(term.args[-1], *term.args[:-1]),
    **dict.fromkeys((ushl, sshl), lambda term, _, view: shifted(term.op.name, term.args[0], term.args[1], view)),
}
