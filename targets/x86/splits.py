"""Ways to take a shuffle apart: some inner shuffles of its sources, and an outer one of their results."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice, permutations, product, zip_longest
from typing import NamedTuple

from ..byte_maps import ANY, STRIDE, ZERO, ByteMap, in_bytes, in_units, sources_of, trimmed
from .decoders import DECODERS
from .features import Cpu
from .matching import SIZES, index
from .registers import VIEWS
from .steps import BLOCK, Encoding, Plan, Step, origin, register_size, working_size

_PLACEMENTS = 4


class Split(NamedTuple):
    """The outer shuffle's source n is the result of inner shuffle n. Each is a map yet to be solved, or a plan."""

    outer: ByteMap | Plan
    inner: Sequence[ByteMap | Plan]


def _only(wanted: ByteMap, sources: Sequence[int], rest: int = ANY) -> ByteMap:
    return trimmed([byte if byte == ANY or byte // STRIDE in sources else rest for byte in wanted])


def _binary(name: str, size: int, picks: Iterable[int]) -> Step:
    return Step(_encodings(name, VIEWS[8 * size]), tuple(picks), 1, (0, 1))


@cache
def _encodings(name: str, view: str) -> tuple[Encoding, ...]:
    orders = ("ab", "ba") if name.startswith("vpor") else ("ab",)
    encodings = (Encoding(f"{name} $d:{view}, ${each[0]}:{view}, ${each[1]}:{view}", folds=each[1]) for each in orders)
    return tuple(encodings)


def by_sources(wanted: ByteMap) -> Iterator[Split]:
    """Each half of the sources is put in place, and they are blended, or have zeros between and are ORed."""
    sources, size = sources_of(wanted), register_size(len(wanted))
    groups = sources[: (len(sources) + 1) // 2], sources[(len(sources) + 1) // 2 :]
    blend = [byte if byte < 0 else (byte // STRIDE in groups[1]) * STRIDE + place for place, byte in enumerate(wanted)]
    if groups[1]:
        yield Split(
            _binary("vpor" + ("q" if size == 64 else ""), size, blend), [_only(wanted, group, ZERO) for group in groups]
        )
    if ZERO not in wanted and groups[1]:
        yield Split(tuple(blend), [_only(wanted, group) for group in groups])
    elif ZERO in wanted:
        kept = tuple(byte if byte < 0 else place for place, byte in enumerate(wanted))
        yield Split(kept, [_only(wanted, sources)])


def by_one_source(wanted: ByteMap) -> Iterator[Split]:
    """One source is put in place, and one more instruction brings in the other."""
    sources = sources_of(wanted)
    if len(sources) == 2:
        for placed, other in permutations(sources):
            outer = [
                b if b < 0 else at if b // STRIDE == placed else STRIDE + b % STRIDE for at, b in enumerate(wanted)
            ]
            yield Split(tuple(outer), [_only(wanted, [placed]), other])


def _pulled_back(wanted: ByteMap, picks: Sequence[int], spare: int = ANY) -> list[ByteMap]:
    """Returns what two operands must hold for an instruction to give the wanted bytes."""
    operands = [[spare] * (STRIDE if spare == ANY else len(picks)) for _ in range(2)]
    for pick, byte in zip(picks, (*wanted, *[ANY] * len(picks)), strict=False):
        if pick >= 0:
            operands[pick // STRIDE][pick % STRIDE] = byte
    return [trimmed(operand) for operand in operands]


@cache
def _interleavings(size: int) -> list[ByteMap]:
    unpacks = [decoder for decoder in DECODERS if decoder.mnemonic.startswith("vpunpck")]
    return [in_bytes(unpack.mask(8 * size), unpack.bits // 8, 8 * size // unpack.bits) for unpack in unpacks]


def by_unpacking(wanted: ByteMap) -> Iterator[Split]:
    for picks in _interleavings(register_size(len(wanted))):
        first, second = operands = _pulled_back(wanted, picks)
        if first and second and set(sources_of(first)).isdisjoint(sources_of(second)):
            yield Split(trimmed(ANY if b == ANY else pick for pick, b in zip(picks, wanted, strict=False)), operands)


def by_packing(wanted: ByteMap) -> Iterator[Split]:
    """A pack takes the low half of each lane, if the high half is zero."""
    size = register_size(len(wanted))
    for name, unit in (("vpackuswb", 1), ("vpackusdw", 2)):
        picks = tuple(
            at % BLOCK // 8 * STRIDE + at - at % BLOCK + at % 8 // unit * 2 * unit + at % unit for at in range(size)
        )
        first, second = operands = _pulled_back(wanted, picks, ZERO)
        if sources_of(first) and sources_of(second) and set(sources_of(first)).isdisjoint(sources_of(second)):
            yield Split(_binary(name, size, picks), operands)


def by_joining(wanted: ByteMap) -> Iterator[Split]:
    """Sources that fill at most half of the register go two to a register."""
    sources, half = sources_of(wanted), working_size(wanted) // 2
    reach = register_size(max(byte % STRIDE for byte in wanted if byte >= 0) + 1)
    if len(sources) > 1 and reach <= half:
        ranks = {source: divmod(rank, 2) for rank, source in enumerate(sources)}
        outer = [
            b if b < 0 else ranks[b // STRIDE][0] * STRIDE + ranks[b // STRIDE][1] * reach + b % STRIDE for b in wanted
        ]
        pairs = [sources[start : start + 2] for start in range(0, len(sources), 2)]
        yield Split(tuple(outer), [tuple(each * STRIDE + at for each in pair for at in range(reach)) for pair in pairs])


def by_pairs(wanted: ByteMap) -> Iterator[Split]:
    """`shufps` takes two lanes from each operand. A pair that mixes sources is first gathered by another."""
    outer, inner = [], []
    for half in (0, 1):
        places = [at for at, byte in enumerate(wanted) if at // 8 % 2 == half and byte >= 0]
        sources = sources_of(tuple([wanted[at] for at in places]))
        picks = {
            at: wanted[at] % STRIDE if len(sources) < 2 else at - at % BLOCK + at // 4 % 2 * 8 + at % 4 for at in places
        }
        gathered = {pick: wanted[at] for at, pick in picks.items()}
        inner.append(trimmed(gathered.get(at, ANY) for at in range(STRIDE)))
        outer.append({at: half * STRIDE + pick for at, pick in picks.items()})
    if in_units(wanted, 4) is not None and ZERO not in wanted:
        yield Split(tuple((outer[0] | outer[1]).get(at, ANY) for at in range(len(wanted))), inner)


def by_halves(wanted: ByteMap) -> Iterator[Split]:
    half = register_size(len(wanted)) // 2
    if half >= BLOCK:
        outer = tuple(ANY if byte == ANY else at // half * STRIDE + at % half for at, byte in enumerate(wanted))
        yield Split(outer, [trimmed(wanted[:half]), wanted[half:]])
        halves = list(zip_longest(wanted[:half], wanted[half:], fillvalue=ANY))
        if all(low == high or ANY in (low, high) for low, high in halves):
            twice = tuple(ANY if byte == ANY else at % half for at, byte in enumerate(wanted))
            yield Split(twice, [trimmed(high if low == ANY else low for low, high in halves)])


def blocks_first(wanted: ByteMap) -> Iterator[Split]:
    """Whole blocks are brought to where their bytes are wanted, so that the rest stays within blocks."""
    chunks = [wanted[start : start + BLOCK] for start in range(0, len(wanted), BLOCK)]
    needs = [list(dict.fromkeys(byte // BLOCK for byte in chunk if byte >= 0)) for chunk in chunks]
    count = max(map(len, needs))
    # A block that is already in place goes first, so that its source may serve as it is.
    for place, blocks in enumerate(needs):
        blocks.sort(key={block: block % (STRIDE // BLOCK) != place for block in blocks}.__getitem__)
    orders = [list(dict.fromkeys(islice(permutations([*need, *[ANY] * (count - len(need))]), 6))) for need in needs]
    for placement in islice(product(orders[0][:1], *orders[1:]), _PLACEMENTS):
        outer = [
            byte if byte < 0 else placement[at // BLOCK].index(byte // BLOCK) * STRIDE + at - at % BLOCK + byte % BLOCK
            for at, byte in enumerate(wanted)
        ]
        moved = [
            [ANY if each == ANY else each * BLOCK + at for each in row for at in range(BLOCK)]
            for row in zip(*placement, strict=True)
        ]
        yield Split(tuple(outer), [trimmed(each) for each in moved])


def blocks_last(wanted: ByteMap) -> Iterator[Split]:
    """Each piece of the result is made in the block where its bytes are, and then the pieces move."""
    for size in (16, 8, 4):
        made: list[list[ByteMap]] = [[] for _ in range(working_size(wanted) // BLOCK)]
        outer: list[int] = []
        for piece in (wanted[start : start + size] for start in range(0, len(wanted), size)):
            blocks = {byte % STRIDE // BLOCK for byte in piece if byte >= 0}
            block = min(blocks, default=0)
            if not (is_open := not trimmed(piece)) and piece not in made[block]:
                made[block].append(piece)
            if len(blocks) > 1 or len(made[block]) * size > BLOCK:
                break
            start = 0 if is_open else block * BLOCK + made[block].index(piece) * size
            outer += [ANY if byte == ANY else start + at for at, byte in enumerate(piece)]
        else:
            yield Split(tuple(outer), _pulled_back(wanted, outer)[:1])


def _located(wanted: ByteMap, step: Step) -> ByteMap:
    places: dict[int, list[int]] = {}
    for place in range(len(step.picks)):
        places.setdefault(origin(step, place), []).append(place)

    def nearest(byte: int, at: int) -> int:
        found = places[byte]
        return found[0] if len(found) == 1 else min(found, key=lambda p: (p // BLOCK != at // BLOCK, p != at))

    return tuple([byte if byte < 0 else nearest(byte, at) for at, byte in enumerate(wanted)])


def combining_first(cpu: Cpu, wanted: ByteMap) -> Iterator[Split]:
    """One instruction gets all the wanted bytes into a register, and then they are put in order."""
    sources, width = sources_of(wanted), 8 * working_size(wanted)
    if len(sources) <= 2:
        for slots in dict.fromkeys([(sources[0], sources[-1]), (sources[-1], sources[0])]):
            for choice in (each for size in SIZES for each in index(cpu, width, size).keeping(wanted, slots)):
                if choice.decoder.sources == len(sources) and (len(sources) == 2 or choice.decoder.bits == 64):
                    step = choice.step(slots)
                    yield Split(_located(wanted, step), [step])
