"""Which single instructions give a map of bytes. The decoders are run backwards through an index of their masks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import permutations

from eqsel.terms import Term, from_bits, i8

from ..byte_maps import ANY, STRIDE, ZERO, ByteMap, in_bytes, in_units, sources_of
from .decoders import DECODERS, Decoder, Mask
from .features import Cpu
from .registers import SUFFIXES, VIEWS
from .steps import BLOCK, Encoding, Plan, Step, crosses_blocks, working_size

SIZES = (8, 4, 2, 1)
_ZEROS = -1  # This takes the place of a source's number.
_DUPLICATES = ("vpermil", "vpermpd", "vperm2f", "vshuff", "vunpck", "vmovlh", "vblendpd", "vmovss", "vmovsd")
"""Others do all that these do, as cheaply."""
_BY_VECTOR = {decoder.mnemonic: decoder for decoder in reversed(DECODERS) if decoder.by_vector}


@lru_cache(maxsize=1024)
def constant(content: bytes, size: int) -> Term:
    return from_bits([*content, *[0] * (size - len(content))], i8.with_lanes(size))


@dataclass(frozen=True, eq=False)
class Choice:
    """An instruction with its immediate."""

    decoder: Decoder
    width: int
    immediate: int
    mask: Mask

    def _commuted(self, words: Sequence[str]) -> Iterator[Encoding]:
        """A blend can overwrite, or read from memory, whichever source suits."""
        if "blend" in self.decoder.mnemonic:
            inverse = self.immediate ^ (1 << min(len(self.mask), 8)) - 1
            yield Encoding(f"{self.decoder.mnemonic} {words[0]}, {words[2]}, {words[1]}, {inverse}", folds="a")

    @cached_property
    def _encodings(self) -> tuple[Encoding, ...]:
        decoder = self.decoder
        names = "dab"[: decoder.sources + 1]
        words = [f"${name}:{VIEWS[bits]}" for name, bits in zip(names, decoder.registers(self.width), strict=False)]
        words += [str(self.immediate)] if decoder.immediates is not None else []
        encoding = Encoding(f"{decoder.mnemonic} {', '.join(words)}", folds=names[-1] * decoder.folds)
        return encoding, *self._commuted(words)

    @cached_property
    def _picks(self) -> ByteMap:
        return in_bytes(self.mask, self.decoder.bits // 8, self.width // self.decoder.bits)

    def step(self, operands: Sequence[Plan]) -> Step:
        return Step(self._encodings, self._picks, self.decoder.bits // 8, tuple(operands[: self.decoder.sources]))


class Index:
    """The choices that move lanes of one size at one width. A set of them is the bits of a number."""

    def __init__(self, cpu: Cpu, width: int, size: int) -> None:
        self.size, self.lanes = size, width // 8 // size
        self.choices: list[Choice] = []
        self._groups: list[int] = []  # There is one for each decoder.
        # These go by place, and then by index.
        self._giving: list[dict[int, int]] = [defaultdict(int) for _ in range(self.lanes)]
        for decoder in DECODERS:
            is_usable = width in decoder.widths and decoder.widths[width] in cpu and not decoder.by_vector
            if is_usable and decoder.bits == 8 * size and not decoder.mnemonic.startswith(_DUPLICATES):
                self._add(decoder, width)
        self._from_slot = [
            [sum(found for index, found in row.items() if index // self.lanes == slot) for row in self._giving]
            for slot in (0, 1)
        ]
        self._in_block: dict[tuple[int, int], int] = defaultdict(int)  # The keys are a block, or ANY, and an index.
        for place, row in enumerate(self._giving):
            for index, found in row.items():
                self._in_block[place * size // BLOCK, index] |= found
                self._in_block[ANY, index] |= found

    def _add(self, decoder: Decoder, width: int) -> None:
        first = len(self.choices)
        masks = {tuple(decoder.mask(width, each)): each for each in reversed(decoder.immediates or [0])}
        for mask, immediate in sorted(masks.items(), key=lambda each: each[1]):
            for row, index in zip(self._giving, mask, strict=False):
                row[index] |= 1 << len(self.choices)
            self.choices.append(Choice(decoder, width, immediate, mask))
        self._groups.append((1 << len(self.choices)) - (1 << first))

    def one_of_each(self, *preferences: int) -> Iterator[Choice]:
        if any(preferences):
            for group in self._groups:
                if found := next((preference & group for preference in preferences if preference & group), 0):
                    yield self.choices[(found & -found).bit_length() - 1]

    def giving(self, units: Sequence[int], slots: tuple[int, int]) -> Iterator[Choice]:
        """Returns those that give these units, with these sources as their operands."""
        found, (first, second) = -1, slots
        for place, unit in enumerate(units):
            if unit == ANY:
                continue
            row = self._giving[place]
            if unit == ZERO:
                found &= row[ZERO] | (self._from_slot[slots.index(_ZEROS)][place] if _ZEROS in slots else 0)
            else:
                source, index = unit // STRIDE, unit % STRIDE // self.size
                found &= (source == first and row[index]) | (source == second and row[self.lanes + index])
            if not found:
                break
        return self.one_of_each(found)

    def keeping(self, wanted: ByteMap, slots: tuple[int, int]) -> Iterator[Choice]:
        """Returns those whose result has every wanted byte somewhere: in the block where it is wanted, if that can
        be.
        """
        near = anywhere = -1
        for block, byte in {(at // BLOCK, byte - byte % self.size) for at, byte in enumerate(wanted) if byte >= 0}:
            index = slots.index(byte // STRIDE) * self.lanes + byte % STRIDE // self.size
            near &= self._in_block[block, index]
            anywhere &= self._in_block[ANY, index]
        return self.one_of_each(near, anywhere)


index = cache(Index)


def _by_immediates(cpu: Cpu, wanted: ByteMap) -> Iterator[Step]:
    sources, size = sources_of(wanted), working_size(wanted)
    first, second = sources[0], sources[-1]
    orders = [(first, second), (second, first)] if first != second else [(first, first)]
    orders += [(first, _ZEROS), (_ZEROS, first)] if first == second and ZERO in wanted else []
    for unit in SIZES:
        if (units := in_units(wanted, unit)) is not None:
            for slots in orders:
                operands = [constant(b"", size) if slot == _ZEROS else slot for slot in slots]
                yield from (choice.step(operands) for choice in index(cpu, 8 * size, unit).giving(units, slots))


def _controlled(name: str, control: Sequence[int], size: int, sources: Sequence[int], *encodings: Encoding) -> Step:
    """The control vector is the last operand."""
    decoder = _BY_VECTOR[name]
    unit = decoder.bits // 8
    lanes = [*control, *[0] * (size // unit - len(control))]
    content = bytes(lanes) if unit == 1 else b"".join([lane.to_bytes(unit, "little") for lane in lanes])
    picks = in_bytes(decoder.mask_by(lanes), unit, len(lanes))
    return Step(encodings, picks, unit, (*sources, constant(content, size)))


def _by_constants(cpu: Cpu, wanted: ByteMap) -> Iterator[Step]:
    sources, size = sources_of(wanted), working_size(wanted)
    d, a, b, c = (f"${name}:{VIEWS[8 * size]}" for name in "dabc")
    in_place = all(byte < 0 or byte % STRIDE == place for place, byte in enumerate(wanted))
    if len(sources) == 1 and in_place:
        picks = tuple([place if byte >= 0 else ZERO for place, byte in enumerate(wanted)])
        kept = constant(bytes([255 if byte >= 0 else 0 for byte in wanted]), size)
        yield Step(
            (Encoding(f"vpand{'q' if size == 64 else ''} {d}, {a}, {b}", folds="b"),), picks, 1, (*sources, kept)
        )
    elif len(sources) == 1 and not crosses_blocks(wanted):
        control = [byte % BLOCK if byte >= 0 else 128 for byte in wanted]
        yield _controlled("vpshufb", control, size, sources, Encoding(f"vpshufb {d}, {a}, {b}", folds="b"))
    if ZERO in wanted:
        return
    if len(sources) == 2 and in_place:
        second = [255 * (byte // STRIDE == sources[1]) for byte in wanted]
        blend = Encoding(f"vpblendvb {d}, {a}, {b}, {c}")
        bitwise = Encoding(f"vpternlogq {d}, {b}, {c}, 216", tied="a", folds="c")
        yield _controlled("vpblendvb", second, size, sources, bitwise if "avx512" in cpu else blend)
    for unit in SIZES:
        suffix = SUFFIXES[8 * unit]
        name = f"vperm{suffix}" if len(sources) == 1 else f"vpermt2{suffix}"
        if _BY_VECTOR[name].widths.get(8 * size, "none") in cpu and (units := in_units(wanted, unit)) is not None:
            of_two = Encoding(f"{name} {d}, {c}, {b}", "a", "b"), Encoding(f"vpermi2{suffix} {d}, {a}, {b}", "c", "b")
            of_one = (Encoding(f"{name} {d}, {b}, {a}", folds="a"),)
            for order in permutations(sources):  # Either may be the one that is overwritten.
                control = [0 if u < 0 else (order.index(u // STRIDE) * size + u % STRIDE) // unit for u in units]
                yield _controlled(name, control, size, order, *(of_two if len(sources) == 2 else of_one))
            return


@lru_cache(maxsize=4096)
def single_steps(cpu: Cpu, wanted: ByteMap) -> Sequence[Step]:
    if len(sources_of(wanted)) > 2:
        return []
    return [*_by_immediates(cpu, wanted), *_by_constants(cpu, wanted)]
