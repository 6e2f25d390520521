"""Instructions that work across lanes: sums of neighbours, and tests of a whole register."""

from collections.abc import Callable, Iterator

from eqsel import terms as T
from eqsel.rules.analysis.lanes import mask_bits
from eqsel.terms import Term, Type, eq, i1, i16, i32, ne, shuffle
from eqsel.terms.op import LaneOp

from ..instruction import Instruction, operands
from .features import Cpu
from .floats import float_suffix
from .masks import masks_in_vectors
from .memory import vectors_of
from .registers import SUFFIXES, is_general, plain, view_of
from .scalars import conditions, setting_flags

ON_NEIGHBOURS = {T.add: "vphadd", T.sub: "vphsub", T.fadd: "vhadd", T.fsub: "vhsub"}


def evens(t: Type) -> list[int]:
    """Each 128 bits take their low half from the first operand's pairs, and their high half from the second's."""
    half = 64 // t.bits
    return [at // half % 2 * t.lanes + at // (2 * half) * 2 * half + at % half * 2 for at in range(t.lanes)]


def of_neighbours(op: LaneOp, a: Term, b: Term) -> Term:
    return op(*[shuffle(a, b, mask=[even + odd for even in evens(a.type)]) for odd in (0, 1)])


def alternating(a: Term, b: Term) -> Term:
    return shuffle(a - b, a + b, mask=[at % 2 * a.type.lanes + at for at in range(a.type.lanes)])


def has_neighbours(t: Type) -> bool:
    return t.size in (128, 256) and t.element in (i16, i32, T.f32, T.f64)


def neighbours(_: Cpu, t: Type) -> Iterator[Instruction]:
    if not has_neighbours(t):
        return
    (a, b), suffix = operands(t, "ab"), SUFFIXES[t.bits] if t.is_int else float_suffix(t)
    for op, name in ON_NEIGHBOURS.items():
        if op.signature.kind is t.kind:
            yield plain(f"{name}{suffix} $d, $a, $b", of_neighbours(op, a, b))
    if t.is_float:
        yield plain(f"vaddsub{suffix} $d, $a, $b", alternating(a, b))


def any_bit(x: Term) -> Term:
    return T.reduce(x, by=T.or_)


def signs(x: Term) -> Term:
    return mask_bits(T.slt(x, 0))


def tested_bits(gathered: Callable[[Term], Term], a: Term, b: Term) -> tuple[Term, Term]:
    """The zero flag tests the bits that both registers have, and the carry flag those that only the second has."""
    return gathered(a if a is b else a & b), gathered(~a if b.value == b.type.max_unsigned else ~a & b)


def _test(name: str, a: Term, b: Term, gathered: Callable[[Term], Term]) -> Instruction:
    both, second = tested_bits(gathered, a, b)
    return setting_flags(f"{name} $a, $b", conditions(e=eq(both, 0), ne=ne(both, 0), b=eq(second, 0), ae=ne(second, 0)))


def register_tests(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    for vector in (each for each in vectors_of(cpu, t) if is_general(t) and t is not i1 and each.size in (128, 256)):
        a, b = operands(vector, "ab")
        yield setting_flags("vptest $a, $a", conditions(e=eq(any_bit(a), 0), ne=ne(any_bit(a), 0)))
        yield _test("vptest", a, b, any_bit)
        ones, lacking = {"k": T.const(-1, vector)}, any_bit(~a)
        yield setting_flags("vptest $a, $k", conditions(b=eq(lacking, 0), ae=ne(lacking, 0)), given=ones)
    if t is T.i8 and "avx2" in cpu:
        for vector in vectors_of(cpu, i32) + vectors_of(cpu, T.i64):
            (a, b), name = operands(vector, "ab"), f"vtest{float_suffix(vector)}"
            syntax = f"{name} $a:{view_of(vector)}, $a:{view_of(vector)}"
            if vector.size in (128, 256):
                yield _test(name, a, b, signs)
                for mask, form in masks_in_vectors(vector):
                    yield setting_flags(syntax, conditions(e=eq(mask_bits(mask), 0), ne=ne(mask_bits(mask), 0)), a=form)
