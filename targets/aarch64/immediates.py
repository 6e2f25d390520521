"""Which constants an instruction can hold, and how they are spelled."""

from collections.abc import Callable, Iterator
from functools import lru_cache

from eqsel.terms import Term, Type, ieee
from eqsel.terms.term import constant_lanes
from eqsel.terms.types import f16, f32, f64

from ..operands import Immediate, immediate
from .registers import arrangement, width


def repeated(bits: int, period: int, size: int = 64) -> int:
    return bits % (1 << period) * (((1 << size) - 1) // ((1 << period) - 1))


@lru_cache(maxsize=4096)
def is_bitmask(bits: int, size: int) -> bool:
    """Tells whether it is one rotated run of ones, repeated at a period that is a power of two."""
    bits = repeated(bits, size)
    period = min(each for each in (2, 4, 8, 16, 32, 64) if bits == repeated(bits, each))
    edges = (bits ^ (bits >> 1 | bits << 63)) % (1 << period)
    return edges.bit_count() == 2


def _bitmask(bits: int, t: Type) -> str | None:
    """The bits above a narrow scalar are free."""
    choices = (bits, repeated(bits, t.bits, width(t))) if t.bits > 1 else (bits,)
    return next((hex(choice) for choice in choices if is_bitmask(choice, width(t))), None)


def is_addend(number: int) -> bool:
    return 0 <= number < 1 << 12 or (0 < number < 1 << 24 and number % (1 << 12) == 0)


def where(name: str, value: Callable[[int, Type], int], test: Callable[[int], bool], sample: str = "2") -> Immediate:
    """Returns a number that is computed from a constant's bits, if it passes a test."""
    return immediate(name, lambda bits, t: value(bits, t) if test(value(bits, t)) else None, sample)


def unsigned(bits: int, _: Type) -> int:
    return bits


def signed(bits: int, t: Type) -> int:
    return t.signed(bits)


def negated(bits: int, t: Type) -> int:
    return -t.signed(bits)


def among(numbers: range, value: Callable[[int, Type], int] = signed) -> Immediate:
    return where(f"{value.__name__} in {numbers}", value, numbers.__contains__, str(numbers[-1]))


def multiple(step: int, counts: range) -> Immediate:
    """Matches a number of steps. It is the count that is spelled."""

    def count(bits: int, t: Type) -> int | None:
        return t.signed(bits) // step if t.signed(bits) % step == 0 and t.signed(bits) // step in counts else None

    return immediate(f"{step} times {counts}", count, str(counts[-1]))


def first_part(lanes: int, parts: int) -> Immediate:
    """Returns the index of a lane, spelled as that of the first of the parts that each lane has."""
    return immediate(f"lane of {lanes} in {parts}", lambda index, _: index * parts if index < lanes else None, "0")


def small_float(bits: int, t: Type) -> str | None:
    """Returns a sign, four bits of fraction and three of exponent."""
    """Spells the bits as an IEEE float of their width, which also serves an integer that has those bits."""
    float_ = {16: f16, 32: f32, 64: f64}.get(t.bits)
    value = ieee.decode(float_, bits) if float_ else 0
    return f"{value:.7f}" if any(abs(value) * 2.0**power in range(16, 32) for power in range(8)) else None


BITMASK = immediate("bitmask", _bitmask, "1")
EXACT_BITMASK = immediate("whole bitmask", lambda bits, t: hex(bits) if is_bitmask(bits, width(t)) else None, "1")
LANE_BITMASK = immediate("lane bitmask", lambda bits, t: hex(bits) if is_bitmask(bits, t.bits) else None, "1")
ADDEND, SIGNED_ADDEND, SUBTRAHEND = (
    where(f"{each.__name__} addend", each, is_addend) for each in (unsigned, signed, negated)
)
RIGHT_SHIFT = immediate("1..width", lambda bits, t: bits if 0 < bits <= t.bits else None)
SMALL_FLOAT = immediate("small float", small_float, "1.0")


def moves(bits: int, size: int) -> list[str]:
    """Returns the fewest instructions that put a number in `$d`, of those that patch a first one 16 bits at a time."""
    d, places = "$d:x" if size == 64 else "$d:w", range(0, size, 16)
    chunks = [bits >> place & 0xFFFF for place in places]
    starts = [chunk << place for chunk, place in zip(chunks, places, strict=True)]
    starts += [bits | ((1 << size) - 1 ^ 0xFFFF << place) for place in places]
    patterns = [repeated(bits >> place, period, size) for period in (16, 32) for place in range(0, size, period)]
    patterns += [bits, *(bits & ~(0xFFFF << at) | fill << at for at in places for fill in (0, 0xFFFF))]
    starts += [pattern for pattern in patterns if is_bitmask(pattern, size)]

    def patched(start: int) -> list[str]:
        wrong = [(chunk, at) for chunk, at in zip(chunks, places, strict=True) if start >> at & 0xFFFF != chunk]
        return [f"mov {d}, #{start:#x}", *(f"movk {d}, #{chunk:#x}, lsl #{at}" for chunk, at in wrong)]

    return min(map(patched, starts), key=len)


@lru_cache(maxsize=1024)
def register_image(constant: Term) -> int:
    """Returns the 128 bits of a register that holds a constant, with its lanes over again as often as they fit."""
    lanes, bits = constant_lanes(constant), constant.type.bits
    return sum(lanes[place % len(lanes)] << place * bits for place in range(128 // bits))


def shifted_bytes(image: int, *, filling: bool) -> Iterator[str]:
    """Yields each way to spell an image as one byte in every lane, moved left over zeros or, if `filling`, over
    ones.
    """
    for size in (each for each in (16, 32) if image == repeated(image, each, 128)):
        lane = image % (1 << size)
        for place in range(0, size, 8):
            if lane == (lane >> place & 0xFF) << place:
                yield f"{arrangement(size)}, #{lane >> place}, lsl #{place}"
            if filling and size == 32 and place in (8, 16) and lane + 1 == (lane >> place & 0xFF) + 1 << place:
                yield f"4s, #{lane >> place}, msl #{place}"


@lru_cache(maxsize=1024)
def movi(image: int) -> str | None:
    if image == repeated(image, 64, 128) and {*image.to_bytes(16, "little")} <= {0, 0xFF}:
        return f"2d, #{image % (1 << 64):#x}"
    if image == repeated(image, 8, 128):
        return f"16b, #{image & 0xFF}"
    return next(shifted_bytes(image, filling=True), None)


@lru_cache(maxsize=1024)
def mvni(image: int) -> str | None:
    return next(shifted_bytes(image ^ (1 << 128) - 1, filling=True), None)


@lru_cache(maxsize=1024)
def fmov(image: int) -> str | None:
    for type_ in (each for each in (f16, f32, f64) if image == repeated(image, each.bits, 128)):
        if text := small_float(image & type_.max_unsigned, type_):
            return f"{arrangement(type_.bits)}, #{text}"
    return None
