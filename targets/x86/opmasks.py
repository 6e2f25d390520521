"""Masks that live in AVX-512's mask registers, one bit a lane."""

from collections.abc import Iterable, Iterator

from eqsel import terms as T
from eqsel.rules.analysis.lanes import mask_bits
from eqsel.terms import Term, Type, bitcast, eq, i1, i64, ne, select, sext, slt, var
from eqsel.terms.term import constant_lanes
from eqsel.terms.types import WORDS, power_of_two_above

from ..instruction import Instruction, Output, operands
from ..operands import ALL_ONES, NOTHING, Immediate
from .encodings import with_memory
from .features import Cpu
from .masks import has_vector_mask
from .registers import ADDRESS, GPR, K_ZERO, MASKS, MEM, SUFFIXES, ZERO, K, plain, pointer, view_of
from .scalars import conditions, setting_flags
from .vectors import LOGIC

_BITS = Immediate(
    "a bit for each lane",
    sample="2",
    encode=lambda constant: str(sum(on << lane for lane, on in enumerate(constant_lanes(constant)))),
)


def _width(t: Type) -> int:
    """Returns the width of the narrowest mask instruction that reaches every lane."""
    return max(power_of_two_above(t.count), 8)


def comparing(cpu: Cpu, syntax: str, result: Term, last: Term) -> Iterator[Instruction]:
    """Yields a comparison into a mask register, which another mask may guard."""
    out, on = K_ZERO if cpu.fills(last.type) else K, var("on", result.type)
    if syntax.count(f"${last.name}") > 1:
        yield plain(syntax, result, d=out)
    else:
        yield from with_memory(cpu, syntax, result, last, evex=True, d=out)
    yield plain(syntax.replace("$d", "$d {$on}"), on & result, d=out, on=K)


def compared_types(cpu: Cpu, t: Type, elements: Iterable[Type]) -> list[Type]:
    """Returns those whose comparisons give this type. Logic on a comparison's result is filed under it too."""
    return [each for element in elements if t.element is i1 and cpu.holds(each := t.with_element(element))]


def comparisons(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    if "avx512" in cpu and t.lanes:
        for compared in compared_types(cpu, t, WORDS):
            yield from _comparisons(cpu, compared)


def _comparisons(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    (a, b), suffix = operands(t, "ab"), SUFFIXES[t.bits]
    orders = {"eq": eq(a, b), "neq": ne(a, b), "gt": slt(b, a), "lt": slt(a, b), "le": T.sle(a, b), "nlt": T.sle(b, a)}
    orders |= {"ltu": T.ult(a, b), "nleu": T.ult(b, a), "leu": T.ule(a, b), "nltu": T.ule(b, a)}
    for name, result in orders.items():
        yield from comparing(cpu, f"vpcmp{name}{suffix} $d, $a, $b", result, b)
    for name, test in (("vptestm", ne), ("vptestnm", eq)):
        yield from comparing(cpu, f"{name}{suffix} $d, $a, $b", test(a & b, 0), b)
        yield from comparing(cpu, f"{name}{suffix} $d, $a, $a", test(a, 0), a)
    yield plain(f"vpmov{suffix}2m $d, $a", slt(a, 0), d=K_ZERO if cpu.fills(t) else K)
    yield plain(f"vpmovm2{suffix} $d, $a", sext(var("a", t.with_bits(1)), t), a=K)


def selects(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    if "avx512" not in cpu or t.bits == 1:
        return
    (a, b), c = operands(t, "ab"), var("c", t.with_bits(1))
    if t.lanes:
        yield from with_memory(cpu, f"vpblendm{SUFFIXES[t.bits]} $d {{$c}}, $b, $a", select(c, a, b), a, evex=True, c=K)
        yield plain(f"vmovdqu{t.bits} $d {{$c}} {{z}}, $a", select(c, a, 0), c=K)
    elif t.is_float and t.bits >= 32:
        yield plain(f"vmovs{'s' if t.bits == 32 else 'd'} $d {{$c}}, $a, $a", select(c, a, b), c=K, tied="b")


def logic(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    if "avx512" not in cpu or t.element is not i1:
        return
    (a, b, k), width = operands(t, "abk"), _width(t)
    suffix, whole = SUFFIXES[width], K_ZERO if width == t.lanes else K
    for name, result in (*((name, op(a, b)) for name, op in LOGIC.items()), ("xnor", ~(a ^ b))):
        yield plain(f"k{name}{suffix} $d, $a, $b", result, d=whole, a=K, b=K)
    yield plain(f"knot{suffix} $d, $a", ~a, d=whole, a=K)
    if not t.lanes:
        yield plain("kmovd $d, $a", a, d=K)
        yield plain("kmovd $d, $a", a, a=K)
        return
    yield plain("kxorw $d, k0, k0", k, d=K_ZERO, k=NOTHING)
    yield plain(f"kxnor{suffix} $d, k0, k0", k, d=whole, k=ALL_ONES)
    by_integer = "movabs $t, $k; kmovq $d, $t" if width == 64 else "mov $t:32, $k; kmovd $d, $t:32"
    yield plain(by_integer, k, d=K_ZERO, k=_BITS, also=[Output("t", i64, GPR)])
    if spare := width - t.lanes:
        yield plain(f"kshiftl{suffix} $d, $a, {spare}; kshiftr{suffix} $d, $d, {spare}", a, d=K_ZERO, a=K)
    else:
        yield plain(f"kmov{suffix} $d, $a", a, d=K_ZERO, a=K)


def conversions(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    """Yields the moves between a mask register, a vector's lanes and an integer's bits."""
    if "avx512" not in cpu or t.element is not i1 or not t.lanes:
        return
    a = var("a", t)
    for bits, form in MASKS.items():
        if has_vector_mask(cpu, wide := t.with_bits(bits)):
            yield plain(f"vpmovm2{SUFFIXES[bits]} $d:{view_of(wide)}, $a", a, d=form, a=K)
            yield plain(
                f"vpmov{SUFFIXES[bits]}2m $d, $a:{view_of(wide)}", a, d=K_ZERO if cpu.fills(wide) else K, a=form
            )
    if t.lanes in SUFFIXES:
        suffix, bits_of_a = SUFFIXES[t.lanes], mask_bits(a)
        yield plain(f"kmov{suffix} $d, $a", bits_of_a, d=ZERO, a=K)
        total = bitcast(bits_of_a + mask_bits(var("b", t)), t)
        yield plain(f"kadd{suffix} $d, $a, $b", total, d=K_ZERO, a=K, b=K)
        from_bits, size = bitcast(var("a", bits_of_a.type), t), pointer(t.lanes)
        yield plain(f"kmov{suffix} $d, $a", from_bits, d=K_ZERO)
        yield plain(f"kmov{suffix} $d, {size} $a", from_bits, d=K_ZERO, a=MEM)


def stores(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    if "avx512" in cpu and t.is_int and not t.lanes and t.bits in SUFFIXES:
        stored = T.store(T.memory, var("p", i64), mask_bits(var("a", i1.with_lanes(t.bits))))
        yield plain(f"kmov{SUFFIXES[t.bits]} {pointer(t.bits)} [$p], $a", stored, p=ADDRESS, a=K)


def tests(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    if "avx512" in cpu and t.is_int and not t.lanes and t.bits in SUFFIXES:
        bits = mask_bits(var("a", i1.with_lanes(t.bits)))
        flags = conditions(e=eq(bits, 0), ne=ne(bits, 0), b=eq(bits, -1), ae=ne(bits, -1))
        yield setting_flags(f"kortest{SUFFIXES[t.bits]} $a, $a", flags, a=K)


def mask_shuffles(term: Term) -> Iterator[Instruction]:
    """Parts of one mask, a mask with off lanes added, and two masks end to end."""
    (mask,), first, lanes = term.attrs, term.args[0].type.lanes, term.type.lanes
    if not all(arg.type.lanes for arg in term.args):
        return
    if len(term.args) == 1 and mask[0] >= 0 and mask == tuple(range(mask[0], mask[0] + lanes)):
        shift = f"kshiftr{SUFFIXES[_width(term.args[0].type)]} $d, $a, {mask[0]}"
        yield plain(shift if mask[0] else "", term, d=K, a=K)
    elif len(term.args) == 1 and mask == (*range(first), *[T.ZERO_LANE] * (lanes - first)):
        yield plain("", term, d=K_ZERO, a=K_ZERO)
    elif len(term.args) == 2 and mask == tuple(range(lanes)) and lanes > first:
        suffix = SUFFIXES[_width(term.type)]
        if first in (8, 16, 32) and lanes <= 2 * first:
            yield plain(f"kunpck{SUFFIXES[first]}{suffix} $d, $b, $a", term, d=K, a=K, b=K)
        else:
            joined = f"kshiftl{suffix} $d, $b, {first}; kor{suffix} $d, $d, $a"
            yield plain(joined, term, d=K, a=K_ZERO, b=K, early=True)


def mask_shuffle_samples() -> Iterator[Term]:
    for lanes in (4, 8, 16, 32):
        a, b = operands(i1.with_lanes(lanes), "ab")
        yield T.concat(a, b)
        yield T.concat(var("a", i1.with_lanes(lanes + 1)), var("b", i1.with_lanes(lanes - 1)))
        yield T.shuffle(var("a", i1.with_lanes(2 * lanes)), mask=range(lanes, 2 * lanes))
