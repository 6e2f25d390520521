"""Constants in general and float registers. `li` stands for as many instructions as the assembler needs."""

from collections.abc import Iterator

from eqsel.terms import Term, Type, from_bits, i64
from eqsel.terms.types import WORDS

from ..instruction import Instruction, operands
from ..operands import NOTHING, Data, Immediate, immediate
from .registers import F_SPLAT, FLOATS, FPR, SCRATCH, SIGN, X_SPLAT, ZERO, define

_LONGEST = 3  # Past this, a load from the pool is cheaper.
_SAMPLES = {1: 1, 2: 0x12345, 3: 0x12345 << 32}
POOL_ADDRESS = f"1:; auipc {SCRATCH}, %pcrel_hi($k)"
POOL_OFFSET = f"%pcrel_lo(1b)({SCRATCH})"


def li_length(value: int) -> int:
    """Returns at most how many instructions build a signed 64-bit number."""
    low = (value + 2048) % 4096 - 2048
    if -(1 << 31) <= value < 1 << 31:
        return 1 + (low not in (0, value))
    bits = value & i64.max_unsigned
    if bits.bit_count() == 1:
        return 1
    rest = value - low
    by_shifting_up = li_length(rest >> (rest & -rest).bit_length() - 1) + 1 + (low != 0)
    is_one_step_from_short = bits & bits + 1 == 0 or bits.bit_count() == 63 or bits >> 32 == bits & 0xFFF == 0
    return 2 if is_one_step_from_short else by_shifting_up


def _built_in(length: int, signed: bool) -> Immediate:
    def encode(bits: int, type_: Type) -> int | None:
        value = type_.signed(bits) if signed else i64.signed(bits)
        return value if li_length(value) == length else None

    return immediate(f"{length} to build", encode, sample=str(_SAMPLES[length]))


def _pooled(signed: bool) -> Immediate:
    """Pools a constant, but not an integer that takes no more instructions to build."""

    def encode(constant: Term) -> Data | None:
        bits = constant.value
        if bits is None or (constant.type.is_int and li_length(constant.type.signed(bits)) <= 2):
            return None
        return Data.of(from_bits(constant.type.signed(bits) if signed else bits, i64))

    return Immediate("pool", sample="0", encode=encode)


BUILT = {signed: [_built_in(length, signed) for length in range(1, _LONGEST + 1)] for signed in (True, False)}
POOLED = {signed: _pooled(signed) for signed in (True, False)}


def constants(t: Type) -> Iterator[Instruction]:
    (k,) = operands(t, "k")
    if t.is_float:
        form, width = F_SPLAT if t.lanes else FPR, "d" if t.bits == 64 else "w"
        if t.element in FLOATS:
            yield define(f"fmv.{width}.x $d, zero", k, d=form, k=NOTHING)
            yield define(f"li {SCRATCH}, $k; fmv.{width}.x $d, {SCRATCH}", k, d=form, k=BUILT[True][0])
            yield define(f"{POOL_ADDRESS}; fl{width} $d, {POOL_OFFSET}", k, d=form, k=POOLED[True])
        else:
            yield define(f"li {SCRATCH}, $k; fmv.w.x $d, {SCRATCH}", k, d=form, k=_BOXED)
    if t.lanes and t.bits == 1:
        return
    for signed, form in [(True, X_SPLAT)] if t.lanes else ([(True, SIGN), (False, ZERO)] if t.is_int else []):
        yield from (define("li $d, $k", k, d=form, k=each) for each in BUILT[signed])
        if t.bits == 64:
            yield define(f"{POOL_ADDRESS}; ld $d, {POOL_OFFSET}", k, d=form, k=POOLED[signed])


def from_another(term: Term) -> Iterator[Instruction]:
    """A long constant is one step from its complement or its negation, which may be at hand already."""

    def effort(bits: int) -> tuple[int, bool]:
        return min(li_length(t.signed(bits)), 2), t.signed(bits) < 0

    t, bits = term.type, term.attrs[0]
    if t in WORDS:
        for name, other in (("not", ~bits & t.max_unsigned), ("neg", -bits & t.max_unsigned)):
            # The effort must fall, so that the steps come to an end.
            if effort(bits)[0] > 1 and effort(other) < effort(bits):
                yield define(f"{name} $d, $k", term, d=SIGN, k=SIGN, given={"k": from_bits(other, t)})


_BOXED = immediate("NaN-boxed half", lambda bits, _: bits - (1 << 16), sample="-65535")
