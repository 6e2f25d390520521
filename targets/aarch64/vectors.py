"""Lane-wise integer instructions on NEON vectors, constants, and masks."""

from collections.abc import Callable, Iterator
from functools import partial

from eqsel import terms as T
from eqsel.terms import Term, Type, eq, from_bits, i1, lshr, select, sext, sle, slt, ule, ult, var
from eqsel.terms import fixed_point as F
from eqsel.terms.term import constant_lanes
from eqsel.terms.types import power_of_two_above

from ..instruction import Instruction, operands
from ..operands import BELOW_WIDTH, Data, Immediate, OperandClass, immediate
from . import immediates as I
from .operations import sshl, ushl
from .registers import (
    MASKS,
    REPEATED,
    SPREAD,
    SPREAD_MASKS,
    SUFFIXES,
    UNIFORM,
    VEC,
    addressing_operand,
    arrangement,
    holds_fixed,
    is_neon,
    is_spreadable,
    plain,
    register_bits,
)

Binary = Callable[[Term, Term], Term]

EVERY_WIDTH: dict[str, Binary] = {
    "add": T.add,
    "sub": T.sub,
    "sqadd": T.sadd_sat,
    "uqadd": T.uadd_sat,
    "sqsub": T.ssub_sat,
    "uqsub": T.usub_sat,
}
BELOW_64_BITS: dict[str, Binary] = {
    "mul": T.mul,
    "smin": T.smin,
    "smax": T.smax,
    "umin": T.umin,
    "umax": T.umax,
    "sabd": F.sabd,
    "uabd": F.uabd,
    "shadd": F.savg,
    "uhadd": F.uavg,
    "shsub": F.shalf_difference,
    "uhsub": F.uhalf_difference,
    "srhadd": F.savg_round,
    "urhadd": T.uavg_round,
}
UNARY: dict[str, Callable[[Term], Term]] = {
    "neg": lambda a: -a,
    "abs": T.abs_,
    "sqneg": lambda a: T.ssub_sat(0, a),
    "sqabs": lambda a: T.umin(T.abs_(a), a.type.max_signed),
}
LOGIC: dict[str, Binary] = {"and": T.and_, "orr": T.or_, "eor": T.xor, "bic": lambda a, b: a & ~b}
_NEON_LOGIC: dict[str, Binary] = LOGIC | {"orn": lambda a, b: a | ~b}
_MOVES = (("movi", I.movi, "4s, #1"), ("mvni", I.mvni, "4s, #1"), ("fmov", I.fmov, "4s, #1.0"))
RIGHT_SHIFTS: dict[str, Binary] = {"us": lshr, "ss": T.ashr, "urs": F.lshr_round, "srs": F.ashr_round}


def is_integers(t: Type) -> bool:
    return t.is_int and is_neon(t)


def lanes_view(t: Type, size: int = 0) -> str:
    """Returns the view of a register as a type's lanes, for an operand that has another type or another size."""
    return f"v.{arrangement(t.bits, size or register_bits(t))}"


def bytes_view(t: Type) -> str:
    return "v.8b" if t.size <= 64 else "v.16b"


def high_half_of(half: Term) -> Term:
    """Returns the high half of a whole register of the same name."""
    lanes = half.type.lanes
    return T.shuffle(var(half.name, half.type.with_lanes(2 * lanes)), mask=range(lanes, 2 * lanes))


def by_element(t: Type) -> tuple[OperandClass, ...]:
    """Returns one lane of a register, in place of a splat."""
    return (addressing_operand("one lane", f"v1.{SUFFIXES[t.bits]}[1]", is_partial=True),) if t.bits >= 16 else ()


def add_signed_to_unsigned(a: Term, b: Term) -> Term:
    return T.sadd_sat(a ^ a.type.min_signed, b) ^ a.type.min_signed


def bit_selects(m: Term, a: Term, b: Term) -> list[Term]:
    """Ways to spell the bits of `a` where `m` has ones, and those of `b` elsewhere."""
    return [m & a | ~m & b, (a ^ b) & m ^ b]


def _images(t: Type, form: OperandClass, widened: Callable[[Term], Term] = lambda k: k) -> Iterator[Instruction]:
    (k,) = operands(t, "k")

    def encoded(name: str, encode: Callable[[int], str | Data | None], sample: str, *, alike: bool) -> Immediate:
        def spelled(constant: Term) -> str | Data | None:
            return encode(I.register_image(widened(constant))) if alike == (constant.value is not None) else None

        return Immediate(name, sample=sample, encode=spelled)

    for alike in (True, False) if t.lanes > 1 else (True,):
        result = form if form is not VEC or not t.lanes else UNIFORM if alike else _repeating(t)
        for name, encode, sample in _MOVES:
            yield plain(f"{name} $d:v.$k", k, d=result, k=encoded(name, encode, sample, alike=alike))
        pool = encoded("pool", lambda image: Data(image.to_bytes(16, "little")), "0", alike=alike)
        yield plain("ldr $d:q, $k", k, d=result, k=pool)


def _repeating(t: Type) -> OperandClass:
    return REPEATED if t.lanes == power_of_two_above(t.lanes) else VEC


def constants(t: Type) -> Iterator[Instruction]:
    if t.bits > 1 and not t.scalable:
        yield from _images(t, VEC)
    if is_spreadable(t):
        wide = t.with_bits(64 // t.lanes)
        images = _images(t, SPREAD, lambda constant: from_bits(constant_lanes(constant), wide))
        yield from (image for image in images if not image.syntax.startswith("fmov"))


def arithmetic(t: Type) -> Iterator[Instruction]:
    """The lanes of a spread vector have junk lanes between them, which lane-wise instructions may work on too."""
    if is_integers(t):
        for form, _ in _with_masks(t):
            yield from _arithmetic(t, form)


def _arithmetic(t: Type, form: OperandClass) -> Iterator[Instruction]:
    (a, b, c), v = operands(t, "abc"), bytes_view(t)

    def define(
        syntax: str, meaning: Term, tied: str = "", when: Term | None = None, **forms: OperandClass
    ) -> Instruction:
        return plain(syntax, meaning, tied=tied, when=when, forms=dict.fromkeys("abcd", form) | forms)

    binary = EVERY_WIDTH | {"ushl": ushl, "sshl": sshl} | (BELOW_64_BITS if t.bits < 64 else {})
    yield from (define(f"{name} $d, $a, $b", op(a, b)) for name, op in binary.items())
    yield from (define(f"{name} $d:{v}, $a:{v}, $b:{v}", op(a, b)) for name, op in _NEON_LOGIC.items())
    yield define(f"mvn $d:{v}, $a:{v}", ~a)
    unary = {name: op(a) for name, op in UNARY.items()}
    if t.bits < 64:
        unary["clz"] = T.ctlz(a)
    if t.bits == 8:
        unary |= {"cnt": T.ctpop(a), "rbit": T.bitreverse(a)}
    yield from (define(f"{name} $d, $a", meaning) for name, meaning in unary.items())
    yield define("add $d, $a, $a", a << 1)
    yield define("cmlt $d, $a, #0", a >> t.bits - 1)
    for name, op in (("shl", T.shl), ("sqshl", T.sshl_sat), ("uqshl", T.ushl_sat)):
        yield define(f"{name} $d, $a, #$b", op(a, b), b=BELOW_WIDTH)
    for name, shift in RIGHT_SHIFTS.items():
        yield define(f"{name}hr $d, $a, #$b", shift(a, b), b=I.RIGHT_SHIFT)
        yield define(f"{name}ra $d, $a, #$b", c + shift(a, b), "c", b=I.RIGHT_SHIFT)
    if t.bits < 64:
        sums = {"mla": c + a * b, "mls": c - a * b, "saba": c + F.sabd(a, b), "uaba": c + F.uabd(a, b)}
        yield from (define(f"{name} $d, $a, $b", result, "c") for name, result in sums.items())


ANY_SPLAT = immediate("any splat", lambda bits, _: bits)


def insertions(t: Type) -> Iterator[Instruction]:
    """Shifts of `b` that keep the bits of `a` which they do not fill. SVE spells them as NEON does."""
    (a, b, n, m), ones = operands(t, "abnm"), from_bits(-1, t)
    for name, shift, amount in (("sli", T.shl, BELOW_WIDTH), ("sri", lshr, I.RIGHT_SHIFT)):
        syntax, filled = f"{name} $d, $b, #$n", shift(ones, n)
        yield plain(syntax, a & m | shift(b, n), when=eq(m, ~filled), n=amount, m=ANY_SPLAT, tied="a")
        yield plain(syntax, a | shift(b, n), when=eq(a & filled, 0), n=amount, tied="a")


def bitwise(t: Type) -> Iterator[Instruction]:
    if not is_integers(t):
        return
    (a, b, c, k), v = operands(t, "abck"), bytes_view(t)
    yield from insertions(t)
    for meaning in bit_selects(c, a, b):
        yield from _blends(meaning, v)
    yield from _blends(a & c | b & k, v, when=eq(k, ~c), k=Immediate("any", encode=lambda _: ""))
    yield from _blends(a & c | b, v, when=eq(b & c, 0))
    yield plain("usqadd $d, $b", add_signed_to_unsigned(a, b), tied="a")
    for name, meaning, flip in (("orr", a | k, 0), ("bic", a & k, (1 << 128) - 1)):

        def encode(constant: Term, flip: int = flip) -> str | None:
            return next(I.shifted_bytes(I.register_image(constant) ^ flip, filling=False), None)

        yield plain(f"{name} $d:v.$k", meaning, k=Immediate("byte", sample="4s, #1", encode=encode), tied="a")
    if t.bits > 8:
        yield plain(f"rev{t.bits} $d:{v}, $a:{v}", T.bswap(a))
        yield plain(f"rev{t.bits} $d:{v}, $a:{v}; rbit $d:{v}, $d:{v}", T.bitreverse(a))
        halves = lanes_view(t.with_bits(t.bits // 2), 128)
        yield plain(f"rev{t.bits} $d:{halves}, $a:{halves}", T.rotl(a, t.bits // 2))


def _blends(meaning: Term, v: str, when: Term | None = None, **forms: OperandClass) -> Iterator[Instruction]:
    """Yields the same choice by `c` of `a` or `b`, with each of the three overwritten."""
    for name, tied, first, second in (("bsl", "c", "a", "b"), ("bit", "b", "a", "c"), ("bif", "a", "b", "c")):
        yield plain(f"{name} $d:{v}, ${first}:{v}, ${second}:{v}", meaning, tied=tied, when=when, forms=forms)


def products(t: Type) -> Iterator[Instruction]:
    if not is_integers(t) or t.bits not in (16, 32):
        return
    a, b, c = operands(t, "abc")
    for form in (VEC, *by_element(t)):
        yield plain("sqdmulh $d, $a, $b", F.fixed_mul_sat(a, b), b=form)
        yield plain("sqrdmulh $d, $a, $b", F.fixed_mul_round_sat(a, b), b=form)
        yield plain("sqrdmulh $d, $a, $b", T.fixed_mul_round(a, b), b=form, when=slt(t.min_signed, b))
    for form in by_element(t):
        yield plain("mul $d, $a, $b", a * b, b=form)
        yield plain("mla $d, $a, $b", c + a * b, b=form, tied="c")
        yield plain("mls $d, $a, $b", c - a * b, b=form, tied="c")


def _with_masks(t: Type) -> list[tuple[OperandClass, OperandClass]]:
    """Lists the forms in which a type's lanes are worked on, each with the form of its masks."""
    forms = [(VEC, MASKS[t.bits])]
    return [*forms, (SPREAD, SPREAD_MASKS[t.bits])] if is_spreadable(t) else forms


def comparisons(t: Type) -> Iterator[Instruction]:
    if not is_integers(t):
        return
    (a, b), d = operands(t, "ab"), f"$d:{lanes_view(t)}"
    tests = {"eq": eq(a, b), "gt": slt(b, a), "ge": sle(b, a), "hi": ult(b, a), "hs": ule(b, a), "tst": T.ne(a & b, 0)}
    against_zero = {"eq": eq(a, 0), "gt": slt(0, a), "ge": slt(-1, a), "lt": slt(a, 0), "le": slt(a, 1)}
    for form, mask in _with_masks(t):
        define = partial(plain, d=mask, a=form, b=form)
        yield from (define(f"cm{name} {d}, $a, $b", test) for name, test in tests.items())
        yield define(f"cmtst {d}, $a, $a", T.ne(a, 0))
        yield from (define(f"cm{name} {d}, $a, #0", test) for name, test in against_zero.items())
        yield define("", slt(a, 0), when=ult(a + 1, 2))
        yield plain("", sext(var("a", t.with_bits(1)), t), d=form, a=mask)


def selects(t: Type) -> Iterator[Instruction]:
    if is_neon(t):
        meaning = select(var("c", t.with_bits(1)), *operands(t, "ab"))
        for form, mask in _with_masks(t):
            yield from _blends(meaning, bytes_view(t), c=mask, a=form, b=form, d=form)


def _mask_logic(t: Type, view: str, form: OperandClass) -> Iterator[Instruction]:
    a, b = operands(t, "ab")
    for name, op in _NEON_LOGIC.items():
        yield plain(f"{name} $d:{view}, $a:{view}, $b:{view}", op(a, b), d=form, a=form, b=form)
    yield plain(f"mvn $d:{view}, $a:{view}", ~a, d=form, a=form)


def masks(t: Type) -> Iterator[Instruction]:
    if t.element is i1 and t.lanes and not t.scalable:
        for bits, form in MASKS.items():
            wide = t.with_bits(bits)
            if not holds_fixed(wide):
                continue
            for _, mask in _with_masks(wide):
                yield from _mask_logic(t, bytes_view(wide), mask)

            def spread(constant: Term, wide: Type = wide) -> Term:
                return from_bits([-lane for lane in constant_lanes(constant)], wide)

            yield from _images(t, form, spread)
