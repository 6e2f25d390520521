"""Instructions that move lanes. A shuffle is read as a map of bytes, so each instruction serves every lane type."""

from collections.abc import Callable, Iterator, Sequence

from eqsel.terms import Term, Type, extract_element, from_bits, i64, insert_element, splat, var

from ..forms import Data, immediate
from ..instruction import Instruction, operands
from .registers import MEM, ZERO, plain, pointer, register_bits, view_of
from .vectors import SUFFIXES

Byte = tuple[str, int] | None  # an operand and a place in its register; None is zero
ByteMap = Sequence[Byte]  # as long as the result, so the rest of the register is free


def byte_map(term: Term) -> ByteMap:
    size = term.type.bits // 8
    lanes = [(source.name, lane) for source in term.args for lane in range(source.type.count)]
    return [
        (lanes[index][0], lanes[index][1] * size + at) if index >= 0 else None
        for index in term.attrs[0]
        for at in range(size)
    ]


def _agrees(wanted: ByteMap, gives: Callable[[int], Byte]) -> bool:
    return all(byte == gives(place) for place, byte in enumerate(wanted))


def _units(wanted: ByteMap, size: int) -> list[Byte] | None:
    """The same map in units of several bytes, if it moves only whole ones."""
    firsts = wanted[::size]
    whole = _agrees(
        wanted, lambda place: (first := firsts[place // size]) and (first[0], first[1] - first[1] % size + place % size)
    )
    return [first and (first[0], first[1] // size) for first in firsts] if whole else None


def _selector(units: Sequence[Byte]) -> int:
    """Two bits for each of four units."""
    return sum(unit[1] % 4 << 2 * place for place, unit in enumerate(units[:4]) if unit)


def _of_one(wanted: ByteMap, v: str, wide_source: bool) -> Iterator[tuple[str, Data | None]]:
    if _agrees(wanted, lambda place: ("a", place)):
        yield "", None
    if v == "x" and _agrees(wanted, lambda place: ("a", 16 + place)):
        yield "vextracti128 $d, $a, 1", None
    if (dwords := _units(wanted, 4)) and _agrees(
        dwords, lambda at: ("a", at // 4 * 4 + (_selector(dwords) >> 2 * (at % 4) & 3))
    ):
        yield f"vpshufd $d, $a:{v}, {_selector(dwords)}", None
    for size, suffix in SUFFIXES.items():
        if _agrees(wanted, lambda place, size=size: ("a", place % (size // 8))):  # type: ignore[misc]
            yield f"vpbroadcast{suffix} $d, $a:x", None
    if (wide_source or v == "y") and None not in wanted:
        if qwords := _units(wanted, 8):
            yield f"vpermq $d:y, $a:y, {_selector(qwords)}", None
        elif dwords:
            control = b"".join(unit[1].to_bytes(4, "little") for unit in dwords if unit).ljust(32, b"\0")
            yield "vmovdqa $d:y, ymmword ptr [rip + $k]; vpermd $d:y, $d:y, $a:y", Data(control)
    if all(byte is None or byte[1] // 16 == place // 16 for place, byte in enumerate(wanted)):
        size = 16 if v == "x" else 32
        control = bytes(byte[1] % 16 if byte else 0x80 for byte in wanted).ljust(size, b"\x80")
        kept = bytes(0xFF * (byte is not None) for byte in wanted).ljust(size, b"\0")
        if all(byte is None or byte[1] == place for place, byte in enumerate(wanted)):
            yield f"vpand $d, $a:{v}, {pointer(8 * size)} [rip + $k]", Data(kept)
        yield f"vpshufb $d, $a:{v}, {pointer(8 * size)} [rip + $k]", Data(control)


def _of_two(wanted: ByteMap, v: str, a: str, b: str) -> Iterator[str]:
    sources = f"$d, ${a}:{v}, ${b}:{v}"
    for size, suffix in ((1, "bw"), (2, "wd"), (4, "dq"), (8, "qdq")):
        for half, start in (("l", 0), ("h", 8)):

            def unpacked(place: int, size: int = size, start: int = start) -> Byte:
                return (a, b)[place // size % 2], place // 16 * 16 + start + place % 16 // (
                    2 * size
                ) * size + place % size

            if _agrees(wanted, unpacked):
                yield f"vpunpck{half}{suffix} {sources}"
    if (dwords := _units(wanted, 4)) and None not in dwords:
        if all(unit and unit[1] == place for place, unit in enumerate(dwords)):
            yield f"vpblendd {sources}, {sum((unit == (b, place)) << place for place, unit in enumerate(dwords))}"
        if _agrees(dwords, lambda at: ((a, b)[at % 4 // 2], at // 4 * 4 + (_selector(dwords) >> 2 * (at % 4) & 3))):
            yield f"vshufps {sources}, {_selector(dwords)}"
    if (
        (first := wanted[0])
        and 0 < first[1] < 16
        and _agrees(wanted, lambda at: ((a, b)[(at % 16 + first[1]) // 16], at // 16 * 16 + (at + first[1]) % 16))
    ):
        yield f"vpalignr $d, ${b}:{v}, ${a}:{v}, {first[1]}"
    if v == "y" and (halves := _units(wanted, 16)):
        if halves == [(a, 0), (b, 0)]:
            yield f"vinserti128 $d, ${a}:y, ${b}:x, 1"
        fields = [8 if half is None else 2 * (half[0] == b) + half[1] for half in halves]
        yield f"vperm2i128 {sources}, {fields[0] | fields[1] << 4}"


def shuffles(term: Term) -> Iterator[Instruction]:
    if term.type.bits == 1 or len(term.args) > 2 or not all(arg.type.lanes for arg in term.args):
        return
    wanted, v = byte_map(term), view_of(term.type)
    if len(term.args) == 1:
        for syntax, control in _of_one(wanted, v, view_of(term.args[0].type) == "y"):
            yield plain(syntax, term, data={"k": control} if control else {}, early=";" in syntax)
    else:
        yield from (plain(syntax, term) for order in ("ab", "ba") for syntax in _of_two(wanted, v, *order))


SAMPLE_LINES = [
    "vextracti128 xmm0, ymm1, 1",
    "vinserti128 ymm0, ymm1, xmm2, 1",
    "vperm2i128 ymm0, ymm1, ymm2, 1",
    "vpermq ymm0, ymm1, 1",
    "vpermd ymm0, ymm1, ymm2",
    *(
        line.replace("V", f"{v}mm")
        for v in "xy"
        for line in (
            "vpshufd V0, V1, 1",
            "vpshufb V0, V1, Vword ptr [rdi]",
            *(f"{name} V0, V1, V2, 1" for name in ("vpblendd", "vshufps", "vpalignr")),
            *(f"vpbroadcast{suffix} V0, xmm1" for suffix in SUFFIXES.values()),
            *(f"vpunpck{half}{suffix} V0, V1, V2" for half in "lh" for suffix in ("bw", "wd", "dq", "qdq")),
        )
    ),
]
"""What the solver may give, for the cost table."""


def lanes(t: Type) -> Iterator[Instruction]:
    """Between a vector's lanes and scalars."""
    if not t.lanes or t.bits == 1:
        return
    (a,), x, k, suffix = operands(t, "a"), var("x", t.element), var("k", i64), SUFFIXES[t.bits]
    in_low_half = immediate("lane", lambda lane, _: lane if lane < min(t.lanes, 128 // t.bits) else None, sample="0")
    yield plain(f"vpbroadcast{suffix} $d, {pointer(t.bits)} $x", splat(x, t), x=MEM)
    if t.is_float:
        yield plain("", extract_element(a, 0))
        yield plain(f"vpbroadcast{suffix} $d, $x", splat(x, t))
        return
    move = "vmovq" if t.bits == 64 else "vmovd"
    yield plain(f"{move} $d, $a:x", extract_element(a, 0))
    yield plain(f"vpextr{suffix} $d, $a:x, $k", extract_element(a, k), d=ZERO, k=in_low_half)
    yield plain(f"{move} $d:x, $x" + f"; vpbroadcast{suffix} $d, $d:x" * (t.lanes > 1), splat(x, t))
    if register_bits(t) == 128:
        yield plain(f"vpinsr{suffix} $d, $a, $x, $k", insert_element(a, x, k), k=in_low_half)
        if t.bits >= 32:
            yield plain(f"{move} $d, $x", insert_element(from_bits(0, t), x, 0))


def bitcasts(term: Term) -> Iterator[Instruction]:
    source, t = term.args[0].type, term.type
    if 1 not in (source.bits, t.bits) and term.args[0].value is None:
        yield plain("" if source.lanes and t.lanes else "vmovq $d, $a" if t.size == 64 else "vmovd $d, $a", term)
