"""LLVM's x86 intrinsics, each read as the meaning of its instruction. Floats round to nearest, as C code may assume."""

from collections.abc import Callable, Sequence

from eqsel import terms as T
from eqsel.rules.analysis.lanes import assemble, lanes_of, mask_bits, take
from eqsel.rules.combine.bit_maps import deposit_bits, extract_bits
from eqsel.terms import (
    ZERO_LANE,
    Term,
    Type,
    UnsupportedError,
    access,
    eq,
    extract_element,
    i1,
    i8,
    i32,
    i64,
    ne,
    select,
    sext,
    slt,
    zext,
)
from eqsel.terms.floating import bits_of, with_type
from eqsel.terms.integers import resize
from eqsel.terms.llvm.intrinsics import Call, masked_read, masked_write
from eqsel.terms.llvm.operations import compare
from eqsel.terms.llvm.values import TablePointer, Value, as_term
from eqsel.terms.op import LaneOp

from ..estimates import estimate
from ..expansion import as_lanes, as_type, picked
from ..intrinsics import Intrinsics, Reading, immediate_of, of_terms
from ..polynomials import CASTAGNOLI, crc32
from . import operations as X
from .casts import NARROWINGS, PACKS, packed
from .floats import BINARY, ROUNDINGS, as_float_mask, float_suffix
from .reductions import ON_NEIGHBOURS, alternating, any_bit, of_neighbours, signs, tested_bits
from .registers import SUFFIXES
from .specials import DIRECTIONS, SPECIALS, directed_conversion, x86_instruction
from .vectors import MEANINGS, SHIFTS, by_low_word

_PREDICATES = "oeq olt ole uno une uge ugt ord ueq ult ule false one oge ogt true".split()  # noqa: SIM905
_RELATIONS = {"eq": "oeq", "lt": "olt", "le": "ole", "gt": "ogt", "ge": "oge", "neq": "une"}
_MACHINE_MODES = {"qi": "b", "hi": "w", "si": "d", "di": "q", "sf": "ps", "df": "pd"}  # GCC names lanes so.
_CURRENT_MODE, _NO_EXCEPTIONS = 4, 8
_MODES = {mode - _NO_EXCEPTIONS: rounding for rounding, mode in ROUNDINGS.items()}


def _rounding(mode: Term) -> LaneOp:
    return T.roundeven if immediate_of(mode) & _CURRENT_MODE else _MODES[immediate_of(mode) & 3]


def _check_nearest(*modes: Term) -> None:
    if any(_rounding(mode) is not T.roundeven for mode in modes):
        raise UnsupportedError("has a rounding mode other than to nearest, which eqsel does not model")


def _first(x: Term) -> Term:
    return extract_element(x, 0) if x.type.lanes else x


def _low(x: Term, lanes: int) -> Term:
    return take(x, range(lanes))


def _padded(x: Term, type_: Type) -> Term:
    """An instruction clears the lanes past its result."""
    places = [at if at < x.type.lanes else ZERO_LANE for at in range(type_.lanes)]
    return x if x.type is type_ else T.shuffle(x, mask=places)


def _lanes_on(mask: Term, lanes: int) -> Term:
    """A mask comes as a vector of truths, as the signs of a vector, or as the bits of an integer."""
    if mask.type.bits > 1 and mask.type.lanes:
        return _low(slt(bits_of(mask), 0), lanes)
    return _low(mask if mask.type.lanes else as_lanes(mask, 1), lanes)


def _merged(x: Term, old: Term, mask: Term) -> Term:
    on = _lanes_on(mask, x.type.lanes)
    return _padded(x if on.value == 1 else select(on, x, _low(old, x.type.lanes)), old.type)


def _into_first(a: Term, x: Term, old: Term | None = None, mask: Term | None = None) -> Term:
    """A scalar instruction keeps the other lanes of its first source."""
    if old is not None and mask is not None and not (mask.value or 0) & 1:
        x = select(T.trunc(mask, i1), x, _first(old))
    return T.insert_element(a, x, 0)


def _special(name: str, terms: Sequence[Term]) -> Term:
    special = SPECIALS[name]
    count = len(special.elements)
    types = special.types(terms[0].type.size if terms[0].type.lanes else 0)
    operands = [as_type(term, type_) for term, type_ in zip(terms[:count], types, strict=True)]
    return x86_instruction(*operands, name=name, immediates=tuple(immediate_of(term) & 0xFF for term in terms[count:]))


def _mnemonic(name: str) -> str:
    return "v" + name.replace(".", "").removeprefix("v")


# Integers


def _lane_wise(call: Call, name: str) -> Term:
    return MEANINGS[_mnemonic(name)](*(as_type(term, call.type) for term in call.terms))


def _by_mnemonic(call: Call, name: str) -> Term:
    return _special(_mnemonic(name), call.terms)


def _short_count(counts: Term) -> Term | None:
    """A count is 64 bits of a vector. It has usually come from a narrower scalar, with zeros above it."""
    for bits in (8, 16, 32):
        if picked(counts, bits, range(1, 64 // bits)).value == 0:
            low = picked(counts, bits, [0])
            return assemble(lanes_of(low), low.type.element)
    return None


def _shift(call: Call, name: str) -> Term:
    (x, given), shift = call.terms, SHIFTS[f"v{name}"]
    if (count := _short_count(given) if given.type.lanes else given) is None:
        return by_low_word(shift, x, as_lanes(given, 64))
    if count.value is not None:
        return shift(x, min(count.value, x.type.bits - (shift is T.ashr)))
    element = x.type.element
    amount = T.truncate_usat_u(count, element) if element.bits < count.type.bits else resize(count, element)
    return shift(x, T.splat(amount, x.type))


def _test(kind: str, a: Term, b: Term, gathered: Callable[[Term], Term]) -> Term:
    """Gives the carry flag or the zero flag of a test of two registers."""
    both, second = tested_bits(gathered, a, b)
    return zext(eq(second if kind == "c" else both, 0), i32)


def _permute(call: Call, name: str, suffix: str) -> Term:
    table, indices, *second = call.terms
    return _special(f"v{name}{_MACHINE_MODES.get(suffix, suffix)}", [indices, table, *second])


def _with_mask(call: Call, name: str) -> Term:
    x, rest, on = call.terms
    return as_type(_special(f"vp{name}{SUFFIXES[x.type.bits]}", [x, on, rest]), call.type)


def _dot(call: Call, kind: str) -> Term:
    total, a, b = (as_type(term, call.type) for term in call.terms)
    return total + (X.byte_dot if kind == "bus" else X.word_dot)(a, b)


def _affine(call: Call) -> Term:
    x, matrices, offset = call.terms
    if (matrix := as_lanes(matrices, 64).value) is None:
        return _special("vgf2p8affineqb", call.terms)
    images = tuple(sum((matrix >> 8 * (7 - row) + bit & 1) << row for row in range(8)) for bit in range(8))
    return X.affine_map(x, images=images, offset=immediate_of(offset))


def _narrow(call: Call, kind: str, suffix: str) -> Term:
    x, old, mask = call.terms
    return _merged(NARROWINGS[f"vpmov{kind}"](x, old.type.element), old, mask)


def _with_carry(call: Call, name: str) -> Value:
    carry, a, b = call.terms
    one = zext(ne(carry, 0), a.type)
    if name == "addcarry":
        return zext(T.carry_out(a, b, one), i8), a + b + one
    return zext(T.borrow_out(a, b, one), i8), a - b - one


def _crc(call: Call) -> Term:
    check, data = call.terms
    return resize(crc32(resize(check, i32), data, polynomial=CASTAGNOLI), call.type)


# Floats


def _arithmetic(call: Call, name: str) -> Term:
    a, b, *mode = call.terms
    _check_nearest(*mode)
    return BINARY[name](a, b)


def _scalar_arithmetic(call: Call, name: str) -> Term:
    a, b, *masking = call.terms
    _check_nearest(*masking[2:])
    return _into_first(a, T.sqrt(_first(b)) if name == "sqrt" else BINARY[name](_first(a), _first(b)), *masking[:2])


def _to_nearest(build: Callable[..., Term], count: int) -> Reading:
    """Reads an operation whose operands may be followed by a rounding mode."""

    def read(call: Call) -> Term:
        _check_nearest(*call.terms[count:])
        return build(call.type, *call.terms[:count])

    return read


def _compared(a: Term, b: Term, predicate: Term) -> Term:
    return compare(_PREDICATES[immediate_of(predicate) % 16], a, b)


def _scalar_comparison(a: Term, b: Term, predicate: Term) -> Term:
    return _into_first(a, as_float_mask(_compared(_first(a), _first(b), predicate), _first(a)))


def _classified(x: Term, control: Term) -> Term:
    return _special(f"vfpclass{float_suffix(x.type)}", [x, control])


def _rounded(x: Term, control: Term) -> Term:
    if immediate_of(control) >> 4 & 15:
        raise UnsupportedError("keeps bits of the fraction, which eqsel does not model")
    return _rounding(control)(x)


def _to_integer(x: Term, to: Type, truncates: str, unsigned: str, modes: Sequence[Term]) -> Term:
    rounding = T.ftrunc if truncates else _rounding(modes[0]) if modes else T.roundeven
    if rounding in DIRECTIONS:
        return _special(directed_conversion(x.type, to.element, unsigned, rounding), [x])
    return (X.fptoui_or_most if unsigned else X.fptosi_or_least)(x if rounding is T.ftrunc else rounding(x), to.element)


def _masked_to_integer(call: Call, truncates: str, unsigned: str) -> Term:
    x, old, mask, *modes = call.terms
    return _merged(
        _to_integer(_low(x, min(x.type.lanes, old.type.lanes)), old.type, truncates, unsigned, modes), old, mask
    )


def _resized(x: Term, to: Type) -> Term:
    return (T.fpext if to.bits > x.type.bits else T.fptrunc)(x, to.element)


def _to_halves(x: Term, control: Term) -> Term:
    _check_nearest(control)
    return bits_of(T.fptrunc(x, T.f16))


def _inserted(a: Term, b: Term, control: Term) -> Term:
    bits = immediate_of(control)
    places = [ZERO_LANE if bits >> at & 1 else 4 + (bits >> 6) if at == bits >> 4 & 3 else at for at in range(4)]
    return T.shuffle(a, b, mask=places)


# Memory


def _masked_load(call: Call) -> Term:
    pointer, mask = call.arguments
    on, zero = _lanes_on(as_term(mask), call.type.lanes), T.from_bits(0, call.type)
    return masked_read(access.masked_load, call, pointer, on, zero)


def _masked_store(call: Call, x: Term, pointer: Term, mask: Term) -> Value:
    return masked_write(access.masked_store, call, x, pointer, _lanes_on(mask, x.type.lanes))


def _narrowing_store(call: Call, kind: str, suffix: str) -> Value:
    pointer, x, mask = call.terms
    narrow = T.integer({"b": 8, "w": 16, "d": 32}[suffix])
    return _masked_store(call, NARROWINGS[f"vpmov{kind}"](x, narrow), pointer, mask)


def _addresses(base: Value, indices: Value, scale: Value, data: Type) -> tuple[Value, int]:
    """It also gives the number of lanes, which is the lesser of the indices' and the data's."""
    lanes = min(as_term(indices).type.lanes, data.lanes)
    offsets = resize(_low(as_term(indices), lanes), i64, sext)
    if (factor := immediate_of(as_term(scale))) > 1:
        offsets *= factor
    if isinstance(base, TablePointer):
        return TablePointer(base.table, T.splat(base.offset, offsets.type) + offsets), lanes
    return T.splat(bits_of(as_term(base)), offsets.type) + offsets, lanes


def _gather(call: Call) -> Term:
    old, base, indices, mask, scale = call.arguments
    addresses, lanes = _addresses(base, indices, scale, call.type)
    on, rest = _lanes_on(as_term(mask), lanes), _low(as_term(old), lanes)
    return _padded(masked_read(access.gather, call, addresses, on, rest), call.type)


def _scatter(call: Call) -> Value:
    base, mask, indices, x, scale = call.terms
    addresses, lanes = _addresses(base, indices, scale, x.type)
    return masked_write(access.scatter, call, _low(x, lanes), as_term(addresses), _lanes_on(mask, lanes))


_READINGS: dict[str, Reading] = {
    r"(pavg\.[bw]|pmulhu?\.w|pmul\.hr\.sw|psign\.[bwd]|ps(?:ll|rl|ra)v\.[wdq])": _lane_wise,
    r"(pmadd\.wd|pmaddw\.d|pmadd\.ub\.sw|pmaddubs\.w)": _lane_wise,
    r"psad\.bw": lambda call: X.byte_distance(*(as_type(term, call.type) for term in call.terms)),
    r"(ps(?:ll|rl|ra))i?\.[wdq]": _shift,
    r"pack(ss|us)(?:wb|dw)": lambda call, kind: packed(PACKS[kind][0], call.terms[0], call.terms[1]),
    r"(p?h(?:add|sub))\.(?:[wd]|p[sd])": lambda call, name: of_neighbours(
        next(op for op, stem in ON_NEIGHBOURS.items() if stem == f"v{name}"), *call.terms
    ),
    r"(ph(?:add|sub)\.sw|mpsadbw|dbpsadbw|dp\.?p[sd]|phminposuw|pmultishift\.qb|vgf2p8mulb)": _by_mnemonic,
    r"conflict\.([dq])": lambda call, suffix: _special(f"vpconflict{suffix}", call.terms),
    r"pshuf\.b": of_terms(X.block_lookup),
    r"(perm)(d|ps)": _permute,
    r"(perm)var\.([qhsd]i|[sd]f)": _permute,
    r"v(permi2)var\.([qh]i|[dq]|p[sd])": _permute,
    r"vpermilvar\.(p[sd])": lambda call, suffix: _special(f"vpermil{suffix}", call.terms),
    r"mask\.(compress|expand)": _with_mask,
    r"pblendvb|blendv\.?p[sd]": of_terms(lambda a, b, mask: select(_lanes_on(mask, a.type.lanes), b, a)),
    r"pmovmskb|movmsk\.p[sd]": of_terms(lambda x: resize(mask_bits(_lanes_on(x, x.type.lanes)), i32)),
    r"ptest(z|c)": lambda call, kind: _test(kind, call.terms[0], call.terms[1], any_bit),
    r"vtest(z|c)\.p[sd]": lambda call, kind: _test(kind, bits_of(call.terms[0]), bits_of(call.terms[1]), signs),
    r"ptestnzc": lambda call: zext(_special("vptest.a", call.terms), i32),
    r"vtestnzc\.(p[sd])": lambda call, suffix: zext(_special(f"vtest{suffix}.a", call.terms), i32),
    r"ktest(z|c)\.[bwdq]": lambda call, kind: _test(kind, call.terms[0], call.terms[1], mask_bits),
    r"kadd\.[bwdq]": of_terms(lambda a, b: as_type(mask_bits(a) + mask_bits(b), a.type)),
    r"broadcastm[bw]": lambda call: T.splat(zext(call.terms[0], call.type.element), call.type),
    r"pternlog\.[dq]": of_terms(lambda a, b, c, table: X.ternary_logic(a, b, c, table=immediate_of(table))),
    r"vpshufbitqmb": lambda call: _special("vpshufbitqmb", call.terms),
    r"vpdp(bus|wss)d": _dot,
    r"(vpdp(?:bus|wss)ds)": _by_mnemonic,
    r"(vpmadd52[lh]\.uq|pclmulqdq)": _by_mnemonic,
    r"vgf2p8affineqb": _affine,
    r"mask\.pmov(|s|us)\.[wdq]([bwd])": _narrow,
    r"(pcmp[ie]str(?:m|i))": _by_mnemonic,
    r"(pcmp[ie]stri)([acosz])": lambda call, name, flag: zext(_special(f"v{name}.{flag}", call.terms), i32),
    r"crc32\.(?:32|64)\.(?:8|16|32|64)": _crc,
    r"(addcarry|subborrow)\.(?:32|64)": _with_carry,
    r"bextr\.(32|64)": lambda call, bits: _special(f"bextr.{bits}", call.terms),
    r"bzhi\.(?:32|64)": of_terms(lambda x, count: x & ~(-1 << (count & 0xFF))),
    r"pdep\.(?:32|64)": of_terms(deposit_bits),
    r"pext\.(?:32|64)": of_terms(extract_bits),
    # Floats
    r"(add|sub|mul|div|min|max)\.p[sd]": _arithmetic,
    r"(?:mask\.)?(add|sub|mul|div|min|max|sqrt)\.s[sd](?:\.round)?": _scalar_arithmetic,
    r"sqrt\.p[sd]": _to_nearest(lambda _, x: T.sqrt(x), 1),
    r"vfmadd(?:\.p[sd])?": _to_nearest(lambda _, a, b, c: T.fma(a, b, c), 3),
    r"vfmaddsub\.p[sd]": _to_nearest(lambda t, *terms: _special(f"vfmaddsub213{float_suffix(t)}", terms), 3),
    r"addsub\.p[sd]": of_terms(alternating),
    r"cmp\.p[sd]": of_terms(lambda a, b, predicate: as_float_mask(_compared(a, b, predicate), a)),
    r"cmp\.s[sd]": of_terms(_scalar_comparison),
    r"mask\.cmp\.p[sd]": of_terms(lambda a, b, predicate, on, *_: _compared(a, b, predicate) & on),
    r"mask\.cmp\.s[sd]": of_terms(lambda a, b, test, on, _: zext(_compared(_first(a), _first(b), test), i8) & on),
    r"vcomi\.s[sd]": of_terms(lambda a, b, predicate, _: zext(_compared(_first(a), _first(b), predicate), i32)),
    r"u?comi(eq|lt|le|gt|ge|neq)\.s[sd]": lambda call, name: zext(
        compare(_RELATIONS[name], *map(_first, call.terms)), i32
    ),
    r"fpclass\.p[sd]": of_terms(_classified),
    r"mask\.fpclass\.s[sd]": of_terms(lambda x, control, on: zext(_first(_classified(x, control)), i8) & on),
    r"round\.p[sd]": of_terms(lambda x, control: _rounding(control)(x)),
    r"round\.s[sd]": of_terms(lambda a, b, control: _into_first(a, _rounding(control)(_first(b)))),
    r"mask\.rndscale\.p[sd]": of_terms(lambda x, control, old, on, *_: _merged(_rounded(x, control), old, on)),
    r"mask\.rndscale\.s[sd]": of_terms(
        lambda a, b, old, on, control, _: _into_first(a, _rounded(_first(b), control), old, on)
    ),
    r"(rcp|rsqrt)\.ps": lambda call, name: estimate(call.terms[0], name=name),
    r"(rcp|rsqrt)\.ss": lambda call, name: _into_first(call.terms[0], estimate(_first(call.terms[0]), name=name)),
    r"(rcp14|rsqrt14)\.p[sd]": lambda call, name: _merged(estimate(call.terms[0], name=name), *call.terms[1:]),
    r"(rcp14|rsqrt14)\.s[sd]": lambda call, name: _into_first(
        call.terms[0], estimate(_first(call.terms[1]), name=name), *call.terms[2:]
    ),
    r"insertps": of_terms(_inserted),
    # Conversions
    r"cvt(t?)\.?p[sd]2dq": lambda call, truncates: _padded(
        _to_integer(call.terms[0], i32, truncates, "", ()), call.type
    ),
    r"mask\.cvt(t?)p[sd]2(u?)[dq]q": _masked_to_integer,
    r"v?cvt(t?)s[sd]2(u?)si(?:32|64)?": lambda call, truncates, unsigned: _to_integer(
        _first(call.terms[0]), call.type, truncates, unsigned, call.terms[1:]
    ),
    r"cvt\.?pd2\.?ps": _to_nearest(lambda to, x: _padded(_resized(x, to), to), 1),
    r"mask\.cvtp[sd]2p[sd]": _to_nearest(lambda to, x, old, on: _merged(_resized(x, to), old, on), 3),
    r"cvtsd2ss": _to_nearest(lambda to, a, b: _into_first(a, _resized(_first(b), to)), 2),
    r"mask\.cvts[sd]2s[sd]\.round": _to_nearest(
        lambda to, a, b, *rest: _into_first(a, _resized(_first(b), to), *rest), 4
    ),
    r"cvtsi2s[sd](?:32|64)": _to_nearest(lambda to, a, n: _into_first(a, T.sitofp(n, to.element)), 2),
    r"cvtusi(?:64)?2s[sd]": _to_nearest(lambda to, a, n: _into_first(a, T.uitofp(n, to.element)), 2),
    r"sitofp\.round": _to_nearest(lambda to, x: T.sitofp(x, to), 1),
    r"uitofp\.round": _to_nearest(lambda to, x: T.uitofp(x, to), 1),
    r"mask\.cvtqq2ps": of_terms(lambda x, old, on: _merged(T.sitofp(x, T.f32), old, on)),
    r"mask\.cvtuqq2ps": of_terms(lambda x, old, on: _merged(T.uitofp(x, T.f32), old, on)),
    r"vcvtps2ph": lambda call: _padded(_to_halves(*call.terms), call.type),
    r"mask\.vcvtps2ph": of_terms(lambda x, control, old, on: _merged(_to_halves(x, control), old, on)),
    r"mask\.vcvtph2ps": of_terms(lambda x, old, on, _: _merged(T.fpext(with_type(x, T.f16), T.f32), old, on)),
    # Memory
    r"ldu\.dq": lambda call: call.block.load(call.arguments[0], 0, call.type, 1),
    r"maskload\.(?:[dq]|p[sd])": _masked_load,
    r"maskstore\.(?:[dq]|p[sd])": lambda call: _masked_store(call, call.terms[2], call.terms[0], call.terms[1]),
    r"maskmov\.dqu": lambda call: masked_write(
        access.masked_store, call, call.terms[0], call.terms[2], _special("vmaskmovdqu", call.terms[1:2])
    ),
    r"mask\.pmov(|s|us)\.[wdq]([bwd])\.mem": _narrowing_store,
    r"(?:mask\.)?gather(?:\.[dq]\.(?:[dq]|p[sd])|\.[dq]p[sdiq]|3[ds]iv[248]\.[sd][fi])": _gather,
    r"(?:mask\.)?scatter(?:\.[dq]p[sdiq]|[ds]iv[248]\.[sd][fi])": _scatter,
    r"vzeroupper|vzeroall": lambda _: (),  # The code that eqsel writes looks after the upper halves itself.
}
_SET = r"(?:(?:sse|sse2|s?sse3|sse4[12]|avx|avx2|avx512|fma|bmi)\.)?"
_LENGTH = r"(?:\.?(?:128|256|512))?"

INTRINSICS = Intrinsics(
    {
        r"mmx\..*|ssse3\.(?!.*128).*|sse\.(pshuf\.w|cvt.*pi.*)": "works on MMX registers, which eqsel does not model",
        r"sse\.(ld|st)mxcsr": "uses the floating-point environment, which eqsel does not model",
    },
    {f"{_SET}(?:{pattern}){_LENGTH}": reading for pattern, reading in _READINGS.items()},
)
