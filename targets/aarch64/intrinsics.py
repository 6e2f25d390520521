"""LLVM's NEON intrinsics, each read as the meaning of its instruction. The flag that records saturation is not kept."""

from collections.abc import Callable, Sequence

from eqsel import terms as T
from eqsel.rules.analysis.lanes import take
from eqsel.terms import Term, Type, UnsupportedError, extract_element, i32, lshr
from eqsel.terms import fixed_point as F
from eqsel.terms.floating import bits_of, with_type
from eqsel.terms.integers import doubled, resize
from eqsel.terms.llvm.intrinsics import Call
from eqsel.terms.llvm.layout import members
from eqsel.terms.llvm.values import Value, as_term
from eqsel.terms.term import CONST

from ..estimates import estimate
from ..expansion import as_lanes
from ..intrinsics import Intrinsics, Reading, immediate_of, of_terms
from . import floats, vectors
from .memory import fields_of, structures_of
from .operations import long_lookup, pairwise_sum, sshl, ushl
from .reductions import ON_FLOATS, ON_INTEGERS, every_other
from .specials import (
    DEFINITIONS,
    check_sum,
    dot_product,
    marked,
    narrowed,
    neon_instruction,
    shifted,
    shifted_to_unsigned,
)
from .widening import SIGNS

_LANE_WISE: dict[str, Callable[..., Term]] = {
    **vectors.EVERY_WIDTH,
    **vectors.BELOW_64_BITS,
    **vectors.UNARY,
    **floats.BINARY,
    "fabd": floats.distance,
    "usqadd": vectors.add_signed_to_unsigned,
    "sqrdmulh": F.fixed_mul_round_sat,
    "sqshlu": shifted_to_unsigned,
}
_PAIRED = ON_INTEGERS | ON_FLOATS
_CONVERSIONS = {sign: (to_float, to_integer) for sign, to_float, to_integer in floats.CONVERSIONS}


def _meaning(name: str, terms: Sequence[Term]) -> Term:
    """Selection finds the instruction for a general operation on vectors, but seldom for one on scalars."""
    if name in _LANE_WISE and (terms[0].type.lanes or name not in DEFINITIONS):
        return _LANE_WISE[name](*terms)
    return neon_instruction(*terms, name=name)


def _by_name(call: Call, name: str) -> Term:
    return _meaning(name, call.terms)


def _by_lane(call: Call, name: str) -> Term:
    a, b, lane = call.terms
    return _meaning(name, [a, take(b, [immediate_of(lane)] * a.type.lanes)])


def _shift(call: Call, name: str) -> Term:
    x, amount = call.terms
    if amount.value is not None and x.type.signed(amount.value) < x.type.bits:
        return shifted(name, x, amount)
    if x.type.lanes and name in ("ushl", "sshl"):
        return (ushl if name == "ushl" else sshl)(x, amount)
    return neon_instruction(x, amount, name=name)


def _narrow(call: Call, name: str) -> Term:
    x, second = call.terms[0], call.terms[-1]
    is_shift = "shr" in name
    other = T.from_bits(immediate_of(second), x.type) if is_shift else second
    return neon_instruction(x, other, name=name) if is_shift and not x.type.lanes else narrowed(name, x, other)


def _insert(call: Call, way: str) -> Term:
    old, x, amount = call.terms
    shift, distance = T.shl if way == "l" else lshr, immediate_of(amount)
    filled = x.type.max_unsigned << distance if way == "l" else x.type.max_unsigned >> distance
    return old & T.from_bits(~filled, x.type) | shift(x, distance)


def _long_sum(call: Call, sign: str) -> Term:
    even, odd = (doubled(part, SIGNS[sign]) for part in every_other(*call.terms))
    return even + odd


def _across(call: Call, sign: str, name: str) -> Term:
    """The instruction clears the bits above its result, whatever its sign."""
    (x,) = call.terms
    if name == "addl":
        x = (F.uadd_halves if sign == "u" else F.sadd_halves)(as_lanes(x, 2 * x.type.bits))
    return resize(T.reduce(x, by=ON_INTEGERS[sign + name if name[0] == "m" else "add"]), call.type)


def _floats_across(call: Call, name: str) -> Term:
    (x,) = call.terms
    if name == "fadd":
        return pairwise_sum(x)
    if name in ("fmin", "fmax"):
        return T.reduce(x, by=ON_FLOATS[name])
    return neon_instruction(x, name=f"{name}v")


def _look_up(call: Call, name: str) -> Term:
    *terms, indices = call.terms
    if name == "tbx":
        return neon_instruction(terms[0], indices, *terms[1:], name=name)
    if indices.op is CONST:
        return T.shuffle(*terms, mask=indices)
    return T.permute(terms[0], indices) if len(terms) == 1 else long_lookup(*terms, indices)


def _to_integer(call: Call, mode: str, sign: str) -> Term:
    (x,) = call.terms
    return _CONVERSIONS[sign][1](x if mode == "z" else floats.ROUNDINGS[mode](x), call.type)


def _to_fixed_point(call: Call, sign: str) -> Term:
    x, point = call.terms
    if x.type.bits == call.type.bits == 16 and x.type.lanes:
        return neon_instruction(x, T.const(2.0 ** immediate_of(point), T.f32), name=f"fcvtz{sign}")
    x = T.fpext(x, T.f32) if x.type.bits == 16 else x
    return _CONVERSIONS[sign][1](x * 2.0 ** immediate_of(point), call.type)


def _from_fixed_point(call: Call, sign: str) -> Term:
    x, point = call.terms
    if call.type.bits == 16 and x.type.bits > 16:
        raise UnsupportedError("converts a wider integer to half precision, which eqsel does not model")
    if call.type.bits == 16 and x.type.lanes:
        return neon_instruction(x, T.const(2.0 ** -immediate_of(point), T.f32), name=f"{sign}cvtf")
    scaled = _CONVERSIONS[sign][0](x, T.f32 if call.type.bits == 16 else call.type) * 2.0 ** -immediate_of(point)
    return T.fptrunc(scaled, call.type) if call.type.bits == 16 else scaled


def _absolute_comparison(call: Call, name: str) -> Term:
    return DEFINITIONS[name](*call.terms) if call.type.lanes else neon_instruction(*call.terms, name=name)


# Structures. Each field of an array of them has a vector.


def _member(call: Call) -> Type:
    assert not isinstance(call.result, Type)
    member = members(call.result)[0][1]
    assert isinstance(member, Type)
    return member


def _load(call: Call, whole: str, number: str) -> Value:
    t, count = _member(call), int(number)
    parts = [call.block.load(call.arguments[0], at * t.size // 8, t, 1) for at in range(count)]
    if whole or count > t.lanes:  # One of the results alone would not show that every byte is read.
        parts = marked(parts)
    return tuple(parts if whole else fields_of(parts))


def _load_one(call: Call, number: str, kind: str) -> Value:
    t, (*rest, pointer) = _member(call), call.arguments
    structure = call.block.load(pointer, 0, t.with_lanes(int(number)), 1)
    first, *old = [T.from_bits(0, t)] if kind == "r" else map(as_term, (rest[-1], *rest[:-1]))
    return tuple(neon_instruction(first, structure, *old, name=f"ld{kind}.{at}") for at in range(int(number)))


def _store(call: Call, whole: str, lane: str) -> Value:
    *parts, pointer = call.terms
    if lane:
        place = immediate_of(parts.pop())
        parts = [extract_element(part, place) for part in parts]
    elif not whole:
        parts = structures_of(parts)
    for at, part in enumerate(parts):
        call.block.store(pointer, at * part.type.size // 8, part, 1)
    return ()


_NEON: dict[str, Reading] = {
    r"([su](?:q(?:add|sub)|abd|r?hadd|hsub|min|max)|abs|sq(?:abs|neg|shlu)|usqadd|suqadd|cls|pmull?|pmull64)": _by_name,
    r"(sqr?dmulh|sqrdml[as]h|sqdmull)(?:s\.scalar)?": _by_name,
    r"(f(?:min|max)(?:nm)?|fabd|fmulx|frecps|frsqrts)": _by_name,
    r"(sqr?dmulh)\.laneq?": _by_lane,
    r"([su]q?r?shl)": _shift,
    r"(?:scalar\.)?(sqxtu?n|uqxtn|rshrn|[su]qr?shrn|sqr?shrun|r?(?:add|sub)hn)": _narrow,
    r"vs([lr])i": _insert,
    r"([su])mull": lambda call, sign: T.mul(*(doubled(term, SIGNS[sign]) for term in call.terms)),
    r"(f?add|[su]m(?:in|ax)|fm(?:in|ax)(?:nm)?)p": lambda call, name: _PAIRED[name](*every_other(*call.terms)),
    r"([su])addlp": _long_sum,
    r"([su])(addl?|min|max)v": _across,
    r"(fadd|fm(?:in|ax)(?:nm)?)v": _floats_across,
    r"([us])dot": lambda call, sign: call.terms[0] + dot_product(sign, *call.terms[1:]),
    r"(usdot|(?:u|s|us)mmla|fml[as]l2?)": _by_name,
    r"([fu]r(?:ecpe|sqrte)|frecpx)": lambda call, name: estimate(call.terms[0], name=name),
    r"(tb[lx])[1-4]": _look_up,
    r"(fac(?:ge|gt))": _absolute_comparison,
    r"fcvt([anmpz])([su])": _to_integer,
    r"vcvtfp2fx([su])": _to_fixed_point,
    r"vcvtfx([su])2fp": _from_fixed_point,
    r"vcvtfp2hf": of_terms(lambda x: bits_of(T.fptrunc(x, T.f16))),
    r"vcvthf2fp": of_terms(lambda x: T.fpext(with_type(x, T.f16), T.f32)),
    r"(fcvtxn|frint(?:32|64)[xz])": _by_name,
    r"vcadd\.rot(90|270)": lambda call, degrees: neon_instruction(*call.terms, name=f"fcadd.{degrees}"),
    r"vcmla\.rot(0|90|180|270)": lambda call, degrees: neon_instruction(*call.terms, name=f"fcmla.{degrees}"),
    r"ld(1x)?([234])": _load,
    r"ld([234])(r|lane)": _load_one,
    r"st(1x)?[234](lane)?": _store,
}
_OTHERS: dict[str, Reading] = {
    r"sisd\.fabd": of_terms(floats.distance),
    r"sisd\.(fcvtxn)": _by_name,
    r"(frint(?:32|64)[xz])": _by_name,
    r"cls(?:64)?": of_terms(lambda x: resize(DEFINITIONS["cls"](x), i32)),
    r"(crc32c?[bhwx])": lambda call, name: check_sum(name, *call.terms),
    r"crypto\.eor3[su]": of_terms(lambda a, b, c: a ^ b ^ c),
    r"crypto\.bcax[su]": of_terms(lambda a, b, c: a ^ b & ~c),
    r"crypto\.rax1": of_terms(lambda a, b: a ^ T.rotl(b, 1)),
    r"crypto\.xar": of_terms(lambda a, b, amount: T.rotl(a ^ b, -immediate_of(amount) % 64)),
}

INTRINSICS = Intrinsics(
    {r"neon\.(bf\w+|fp8\..*)": "rounds in a way of its own, which eqsel does not model"},
    {rf"neon\.(?:{pattern})": reading for pattern, reading in _NEON.items()} | _OTHERS,
)
