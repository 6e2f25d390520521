"""Instructions that selection uses only where an intrinsic names them. Each is defined on whole vectors.

They are all one operation, `x86_instruction`, whose attributes are the mnemonic and the immediate.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import product
from typing import NamedTuple

from eqsel import terms as T
from eqsel.rules.analysis.lanes import join, take
from eqsel.terms import ZERO_LANE, Term, Type, f32, f64, i1, i8, i16, i32, i64, lshr, select, shuffle, slt, var, zext
from eqsel.terms.compression import compressed, spread_out
from eqsel.terms.fixed_point import uabd
from eqsel.terms.floating import bits_of, with_type
from eqsel.terms.llvm.intrinsics import in_classes
from eqsel.terms.op import LaneOp, StructuralOp
from eqsel.terms.term import node

from ..covers import operand_variables
from ..estimates import estimate
from ..expansion import as_lanes, by_definition
from ..instruction import Instruction, Output
from ..polynomials import CASTAGNOLI, carryless_high_product, carryless_product, crc32
from .encodings import with_memory
from .features import Cpu
from .floats import float_suffix, into_first_lane, masked_into_first_lane
from .operations import byte_dot, fptosi_or_least, fptoui_or_most, least_word, word_dot
from .reductions import any_bit, of_neighbours, signs, tested_bits
from .registers import FLAGS, GPR, K_ZERO, MASKS, SUFFIXES, VEC, ZERO, K, flagged, plain
from .strings import compared_strings


def _sums_of_distances(a: Term, b: Term, starts: Sequence[tuple[int, int]]) -> Term:
    """Each word compares four bytes of each operand, from its pair of starts."""
    columns = [[take(x, [pair[side] + at for pair in starts]) for side, x in enumerate((a, b))] for at in range(4)]
    return reduce(T.add, [zext(uabd(*column), i16) for column in columns])


def _sliding_distances(a: Term, b: Term, control: int) -> Term:
    controls = {block: control >> 3 * block // 16 for block in range(0, a.type.lanes, 16)}
    starts = [(at + (bits & 4) + word, at + 4 * (bits & 3)) for at, bits in controls.items() for word in range(8)]
    return _sums_of_distances(a, b, starts)


def _double_block_distances(a: Term, b: Term, control: int) -> Term:
    moved = take(b, [at & -16 | (control >> (at >> 1 & 6) & 3) << 2 | at & 3 for at in range(b.type.lanes)])
    starts = [(at + 2 * (word & 2), at + word) for at in range(0, a.type.lanes, 8) for word in range(4)]
    return _sums_of_distances(a, moved, starts)


def _float_dot(a: Term, b: Term, control: int) -> Term:
    count, lanes = 128 // a.type.bits, range(a.type.lanes)
    total = shuffle(a * b, mask=[at if control >> 4 + at % count & 1 else ZERO_LANE for at in lanes])
    for distance in range(1, count // 2 + 1):
        total += take(total, [at ^ distance for at in lanes])
    return shuffle(total, mask=[at if control >> at % count & 1 else ZERO_LANE for at in lanes])


def _permuted(indices: Term, *tables: Term) -> Term:
    """The indices wrap. Each table is looked up by itself, as two together may not fit a register."""
    lanes = indices.type.lanes
    found = [with_type(T.permute(bits_of(table), indices & lanes - 1), table.type) for table in tables]
    return found[0] if len(found) == 1 else select(T.eq(indices & lanes, 0), *found)


def _permuted_in_blocks(table: Term, indices: Term) -> Term:
    count = 128 // table.type.bits
    indices = lshr(indices, 1) if count == 2 else indices
    blocks = [range(start, start + count) for start in range(0, table.type.lanes, count)]
    return join([_permuted(take(indices, block), take(table, block)) for block in blocks])


def _least_word_and_place(words: Term) -> Term:
    return as_lanes(T.insert_element(T.const(0, i32.with_lanes(4)), least_word(words), 0), 16)


def _affine(x: Term, matrices: Term, offset: int) -> Term:
    rows = (take(matrices, [at & ~7 | 7 - bit for at in range(x.type.lanes)]) for bit in range(8))
    return reduce(T.or_, [(T.ctpop(row & x) & 1) << bit for bit, row in enumerate(rows)]) ^ offset


def _field_product(a: Term, b: Term) -> Term:
    """Multiplies in GF(2^8), by the polynomial that AES uses."""
    result = T.const(0, a.type)
    for bit in range(8):
        result ^= select(T.trunc(lshr(b, bit), i1), a, 0)
        a = a << 1 ^ select(slt(a, 0), T.const(0x1B, a.type), 0)
    return result


def _multishift(amounts: Term, source: Term) -> Term:
    words, controls = as_lanes(source, 64), as_lanes(amounts, 64)
    fields = [(T.fshr(words, words, lshr(controls, start)) & 0xFF) << start for start in range(0, 64, 8)]
    return as_lanes(reduce(T.or_, fields), 8)


def _overlaps_in_part(gathered: Callable[[Term], Term], a: Term, b: Term) -> Term:
    both, second = tested_bits(gathered, a, b)
    return T.ne(both, 0) & T.ne(second, 0)


def _chosen_bits(source: Term, places: Term) -> Term:
    return T.trunc(_multishift(places, source), i1)


def _classified(x: Term, control: int) -> Term:
    """These are LLVM's bits for x86's: quiet NaN, +0, -0, +inf, -inf, denormal, negative and finite, signalling NaN."""
    classes = (0x002, 0x040, 0x020, 0x200, 0x004, 0x090, 0x018, 0x001)
    return in_classes(x, reduce(int.__or__, [bits for at, bits in enumerate(classes) if control >> at & 1], 0))


def _conflicts(x: Term) -> Term:
    lanes = range(x.type.lanes)
    bits = [T.const([1 << first if first < at else 0 for at in lanes], x.type) for first in lanes[:-1]]
    return reduce(T.or_, [select(T.eq(x, take(x, [at] * len(lanes))), bit, 0) for at, bit in enumerate(bits)])


def add_word_dot_saturating(total: Term, a: Term, b: Term) -> Term:
    """The dot product overflows only to the least integer, and then stands for its negation."""
    dot = word_dot(a, b)
    return select(T.eq(dot, i32.min_signed), T.ssub_sat(total, dot), T.sadd_sat(total, dot))


def _alternating_fma(a: Term, b: Term, c: Term) -> Term:
    flips = T.const([c.type.min_signed * (1 - at % 2) for at in range(c.type.lanes)], bits_of(c).type)
    return T.fma(a, b, with_type(bits_of(c) ^ flips, c.type))


def _bit_field(x: Term, control: Term) -> Term:
    return lshr(x, control & 0xFF) & ~(-1 << (lshr(control, 8) & 0xFF))


def _add_product_of_52_bits(half: str, total: Term, a: Term, b: Term) -> Term:
    mask = (1 << 52) - 1
    return total + (a * b & mask if half == "l" else T.umulh(a << 12, b & mask))


def _carryless(a: Term, b: Term, control: int) -> Term:
    halves = []
    for start in range(0, a.type.lanes, 2):
        x, y = T.extract_element(a, start + (control & 1)), T.extract_element(b, start + (control >> 4 & 1))
        halves += [carryless_product(x, y), carryless_high_product(x, y)]
    return T.concat(*halves)


class Special(NamedTuple):
    define: Callable[..., Term]  # It takes the operands, and then the immediate if the syntax has one.
    elements: tuple[Type, ...]
    syntax: str = "$d, $a, $b"
    feature: str = ""
    sizes: tuple[int, ...] = (128, 256, 512)  # of its vectors. Zero says that the elements are the operands' types.
    tied: str = ""
    # It makes the only instruction from a syntax and a meaning. Without it, there is also a twin that reads memory.
    build: Callable[[str, Term], Instruction] | None = None
    wide_feature: str = ""  # Vectors of more than 128 bits need this instead.

    def types(self, size: int) -> list[Type]:
        """A mask has as many lanes as the first operand."""
        if self.sizes == (0,):
            return list(self.elements)
        bits = [self.elements[0].bits if element is i1 else element.bits for element in self.elements]
        return [element.with_lanes(size // width) for element, width in zip(self.elements, bits, strict=True)]


_WITH_IMMEDIATE, _ACCUMULATING, _SHORT, _LONG = "$d, $a, $b, {}", "$d, $b, $c", (128, 256), (256, 512)
_TO_MASK, _TO_WORD = partial(plain, d=K_ZERO), partial(flagged, d=ZERO)
_ELEMENTS = {suffix: T.integer(bits) for bits, suffix in SUFFIXES.items()} | {"ps": f32, "pd": f64}


def _permutations() -> Iterator[tuple[str, Special]]:
    under_mask = partial(plain, b=K, tied="c")
    for suffix, element in _ELEMENTS.items():
        index = element.with_bits(element.bits)
        feature = "avx512vbmi" if element.bits == 8 else "avx512"
        packing = "avx512vbmi2" if element.bits < 32 else "avx512"
        one = Special(_permuted, (index, element), feature="avx2" if element.bits == 32 else feature)
        yield f"vperm{suffix}", one if element.bits < 32 else one._replace(sizes=_LONG)
        yield f"vpermi2{suffix}", Special(_permuted, (index, element, element), _ACCUMULATING, feature, tied="a")
        if element.is_float:
            yield f"vpermil{suffix}", Special(_permuted_in_blocks, (element, index), feature="avx2")
        for name, define in (("compress", compressed), ("expand", spread_out)):
            mnemonic = f"v{name}{suffix}" if element.is_float else f"vp{name}{suffix}"
            yield mnemonic, Special(define, (element, i1, element), "$d {{$b}}, $a", packing, build=under_mask)


DIRECTIONS = {T.floor: "rd", T.ceil: "ru"}


def directed_conversion(source: Type, to: Type, unsigned: str, rounding: LaneOp) -> str:
    """Names the conversion to integers that rounds in a direction of its own."""
    kind = f"{SUFFIXES[to.bits]}q" if source.lanes else "si"
    return f"vcvt{float_suffix(source)}2{unsigned}{kind}.{to.bits}.{DIRECTIONS[rounding]}"


def _converted(convert: LaneOp, rounding: LaneOp, to: Type, x: Term) -> Term:
    return convert(rounding(x), to)


def _directed_conversions() -> Iterator[tuple[str, Special]]:
    """Only scalars and the longest vectors can name a rounding mode."""
    kinds = {"": fptosi_or_least, "u": fptoui_or_most}
    for element, to, unsigned, rounding in product((f32, f64), (i32, i64), kinds, DIRECTIONS):
        define = partial(_converted, kinds[unsigned], rounding, to)
        syntax = "$d, $a, {{" + DIRECTIONS[rounding] + "-sae}}"
        for lanes in (0, 512 // max(element.bits, to.bits)):
            name = directed_conversion(element.with_lanes(lanes), to, unsigned, rounding)
            build = partial(plain, d=VEC if lanes else ZERO)
            yield name, Special(define, (element,), syntax, "avx512", (lanes * element.bits,), build=build)


STRING_FLAGS = {"a": "a", "c": "b", "o": "o", "s": "s", "z": "e"}  # These are the conditions that read each flag.


def _string_comparisons() -> Iterator[tuple[str, Special]]:
    """The lengths and the results are in fixed registers, which the syntax does not name."""
    string, index = i8.with_lanes(16), Output("t", i32, GPR, "rcx")
    implicit = "i", (string,) * 2, "$a, $b, {}", dict[str, str]()
    explicit = "e", (string, i32) * 2, "$a, $c, {}", {"b": "rax", "s3": "rdx"}
    results = {"m": (VEC, "0"), "i": (ZERO, "rcx")} | {
        f"i.{flag}": (FLAGS, code) for flag, code in STRING_FLAGS.items()
    }
    for (kind, types, syntax, lengths), (output, (form, register)) in product((implicit, explicit), results.items()):
        define = partial(compared_strings, output.replace(".", ""))
        build = partial(flagged, d=form, pinned={"d": register, **lengths}, also=[index] if form is FLAGS else [])
        yield f"vpcmp{kind}str{output}", Special(define, types, syntax, sizes=(0,), build=build)


def _partial_overlap(gathered: Callable[[Term], Term], element: Type, feature: str = "") -> Special:
    build = partial(flagged, d=FLAGS, pinned={"d": "a"})
    return Special(partial(_overlaps_in_part, gathered), (element, element), "$a, $b", feature, _SHORT, build=build)


def _signs_as_mask(_: str, meaning: Term) -> Instruction:
    """The mask of `vmaskmovdqu` is an ordinary comparison where that store is not its user."""
    return plain("vpcmpgtb $d:x, $z, $a", meaning, d=MASKS[8], given={"z": T.const(0, meaning.args[0].type)})


SPECIALS: dict[str, Special] = {
    "vphaddsw": Special(partial(of_neighbours, T.sadd_sat), (i16, i16), sizes=_SHORT),
    "vphsubsw": Special(partial(of_neighbours, T.ssub_sat), (i16, i16), sizes=_SHORT),
    "vmpsadbw": Special(_sliding_distances, (i8, i8), _WITH_IMMEDIATE, sizes=_SHORT),
    "vdbpsadbw": Special(_double_block_distances, (i8, i8), _WITH_IMMEDIATE, "avx512"),
    "vdpps": Special(_float_dot, (f32, f32), _WITH_IMMEDIATE, sizes=_SHORT),
    "vdppd": Special(_float_dot, (f64, f64), _WITH_IMMEDIATE, sizes=(128,)),
    "vphminposuw": Special(_least_word_and_place, (i16,), "$d, $a", sizes=(128,)),
    "vgf2p8affineqb": Special(_affine, (i8, i8), _WITH_IMMEDIATE, "gfni"),
    "vgf2p8mulb": Special(_field_product, (i8, i8), feature="gfni"),
    "vpmultishiftqb": Special(_multishift, (i8, i8), feature="avx512vbmi"),
    "vpshufbitqmb": Special(_chosen_bits, (i8, i8), feature="avx512bitalg", build=_TO_MASK),
    "vfpclassps": Special(_classified, (f32,), "$d, $a, {}", "avx512", build=_TO_MASK),
    "vfpclasspd": Special(_classified, (f64,), "$d, $a, {}", "avx512", build=_TO_MASK),
    "vptest.a": _partial_overlap(any_bit, i64),
    "vtestps.a": _partial_overlap(signs, i32, "avx2"),
    "vtestpd.a": _partial_overlap(signs, i64, "avx2"),
    "vmaskmovdqu": Special(lambda mask: slt(mask, 0), (i8,), sizes=(128,), build=_signs_as_mask),
    **dict(_directed_conversions()),
    **{f"vpconflict{suffix}": Special(_conflicts, (_ELEMENTS[suffix],), "$d, $a", "avx512") for suffix in "dq"},
    "vpdpbusds": Special(
        lambda total, a, b: T.sadd_sat(total, byte_dot(a, b)), (i32,) * 3, _ACCUMULATING, "avx512vnni", tied="a"
    ),
    "vpdpwssds": Special(add_word_dot_saturating, (i32,) * 3, _ACCUMULATING, "avx512vnni", tied="a"),
    "vfmaddsub213ps": Special(_alternating_fma, (f32,) * 3, _ACCUMULATING, "fma", tied="a"),
    "vfmaddsub213pd": Special(_alternating_fma, (f64,) * 3, _ACCUMULATING, "fma", tied="a"),
    "vpmadd52luq": Special(partial(_add_product_of_52_bits, "l"), (i64,) * 3, _ACCUMULATING, "avx512ifma", tied="a"),
    "vpmadd52huq": Special(partial(_add_product_of_52_bits, "h"), (i64,) * 3, _ACCUMULATING, "avx512ifma", tied="a"),
    "vpclmulqdq": Special(_carryless, (i64, i64), _WITH_IMMEDIATE, "pclmul", wide_feature="vpclmulqdq"),
    **dict(_permutations()),
    **dict(_string_comparisons()),
    "bextr.32": Special(_bit_field, (i32, i32), feature="bmi", sizes=(0,), build=_TO_WORD),
    "bextr.64": Special(_bit_field, (i64, i64), feature="bmi", sizes=(0,), build=_TO_WORD),
}
"""A mnemonic that serves several widths is followed by a dot and the width, and one for a flag by its letter."""


def definition(term: Term) -> Term:
    name, immediates = term.attrs
    return SPECIALS[name].define(*term.args, *immediates)


X86_INSTRUCTION = StructuralOp("x86_instruction", by_definition(definition), attributes=("name", "immediates"))


def x86_instruction(*operands: Term, name: str, immediates: tuple[int, ...] = ()) -> Term:
    result = SPECIALS[name].define(*operands, *immediates).type
    return node(X86_INSTRUCTION, result, operands, (name, tuple(immediates)))


def instructions(cpu: Cpu, term: Term) -> Iterator[Instruction]:
    """This is the custom selector. An operand that is a constant is taken in a register all the same."""
    (name, immediates), special = term.attrs, SPECIALS[term.attrs[0]]
    feature = special.wide_feature if special.wide_feature and term.type.size > 128 else special.feature
    if feature not in cpu:
        return
    operands = operand_variables(*(arg.type for arg in term.args))
    meaning, syntax = term.with_args(operands), f"{name.partition('.')[0]} {special.syntax.format(*immediates)}"
    if special.build:
        yield special.build(syntax, meaning)
    else:
        yield from with_memory(cpu, syntax, meaning, operands[-1], tied=special.tied)


def stores_past_the_cache(_: Cpu, t: Type) -> Iterator[Instruction]:
    """This store evicts its line, so it is chosen only for a mask that its intrinsic has marked."""
    if t is i8.with_lanes(16):
        stored = T.masked_store(T.memory, var("p", i64), var("a", t), x86_instruction(var("m", t), name="vmaskmovdqu"))
        yield plain("vmaskmovdqu $a, $m", stored, pinned={"p": "rdi"})


def check_sums(_: Cpu, t: Type) -> Iterator[Instruction]:
    if t is i32:
        for data in (i8, i16, i32, i64):
            meaning = crc32(var("a", t), var("b", data), polynomial=CASTAGNOLI)
            yield plain(f"crc32 $d:{max(data.bits, 32)}, $b:{data.bits}", meaning, d=ZERO, tied="a")


_AVX512_ESTIMATES = ("rcp14", "rsqrt14")
_ESTIMATES = ("rcp", "rsqrt", *_AVX512_ESTIMATES)


def estimates(cpu: Cpu, term: Term) -> Iterator[Instruction]:
    """This is the custom selector. The older estimates are only for up to eight singles."""
    (name,), t = term.attrs, term.type
    is_possible = "avx512" in cpu if name in _AVX512_ESTIMATES else t.element is f32 and t.size <= 256
    if name in _ESTIMATES and is_possible and t.element in (f32, f64):
        source = f"${term.args[0].name}"
        yield plain(f"v{name}{float_suffix(t)} $d, {source if t.lanes else f'{source}, {source}'}", term)


def estimates_in_first_lane(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    if t.size == 128:
        for name in _ESTIMATES:
            for instruction in estimates(cpu, result := estimate(var("b", t.element), name=name)):
                syntax = f"{instruction.mnemonics[0]} $d, $a, $b"
                yield plain(syntax, into_first_lane(result))
                if name in _AVX512_ESTIMATES:
                    yield from masked_into_first_lane(cpu, syntax, result)


def samples(cpu: Cpu) -> Iterator[Instruction]:
    """Yields each instruction at each of its lengths, for the cost table."""
    for name, element, size in product(_ESTIMATES, (f32, f64), (0, 128, 256, 512)):
        if size <= cpu.vector_bits:
            yield from estimates(cpu, estimate(var("a", element.with_lanes(size // element.bits)), name=name))
    for name, special in SPECIALS.items():
        for size in special.sizes:
            if size <= cpu.vector_bits:
                operands = operand_variables(*special.types(size))
                immediates = (0,) if "{}" in special.syntax else ()
                yield from instructions(cpu, x86_instruction(*operands, name=name, immediates=immediates))
