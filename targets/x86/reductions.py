"""Instructions that work across lanes: sums of neighbours, and tests of a whole register. Rules lead to each."""

from collections.abc import Iterator

from eqsel import terms as T
from eqsel.rules.analysis.lanes import assemble, lanes_of, mask_bits
from eqsel.rules.combine.masks import questions, witness_of
from eqsel.rules.language import computed
from eqsel.rules.matching import View
from eqsel.rules.samples import Draws
from eqsel.terms import Term, Type, eq, i1, i16, i32, ne, shuffle
from eqsel.terms.op import LaneOp
from eqsel.terms.vector import REDUCE, SHUFFLE

from ..instruction import Instruction, operands
from .features import Cpu
from .masks import masks_in_vectors
from .memory import vectors_of
from .registers import SUFFIXES, is_general, plain, view_of
from .scalars import conditions, setting_flags

_ON_NEIGHBOURS = {T.add: "vphadd", T.sub: "vphsub", T.fadd: "vhadd", T.fsub: "vhsub"}


def _evens(t: Type) -> list[int]:
    """Each 128 bits take their low half from the first operand's pairs, and their high half from the second's."""
    half = 64 // t.bits
    return [at // half % 2 * t.lanes + at // (2 * half) * 2 * half + at % half * 2 for at in range(t.lanes)]


def _of_neighbours(op: LaneOp, a: Term, b: Term) -> Term:
    return op(*[shuffle(a, b, mask=[each + odd for each in _evens(a.type)]) for odd in (0, 1)])


def _has_neighbours(t: Type) -> bool:
    return t.size in (128, 256) and t.element in (i16, i32, T.f32, T.f64)


def neighbours(_: Cpu, t: Type) -> Iterator[Instruction]:
    for op, name in _ON_NEIGHBOURS.items() if _has_neighbours(t) else ():
        if op.signature.kind is t.kind:
            suffix = SUFFIXES[t.bits] if t.is_int else "ps" if t.bits == 32 else "pd"
            yield plain(f"{name}{suffix} $d, $a, $b", _of_neighbours(op, *operands(t, "ab")))
    if _has_neighbours(t) and t.is_float:
        a, b = operands(t, "ab")
        alternating = shuffle(a - b, a + b, mask=[at % 2 * t.lanes + at for at in range(t.lanes)])
        yield plain(f"vaddsub{'ps' if t.bits == 32 else 'pd'} $d, $a, $b", alternating)


def _pairs(draw: Draws) -> Term:
    a, b = operands(i32.with_lanes(4), "ab")
    evens = [2 * draw.one_of(range(4)) for _ in range(4)]
    return draw.one_of((T.add, T.sub))(*[shuffle(a, b, mask=[each + odd for each in evens]) for odd in (0, 1)])


@computed(*_ON_NEIGHBOURS, samples=_pairs)
def neighbours_first_then_permute(term: Term, view: View) -> Iterator[Term]:
    left, right = (view.nodes(arg)[0] for arg in term.args)
    if left.op is not SHUFFLE or right.op is not SHUFFLE or not isinstance(op := term.op, LaneOp):
        return
    pairs = [
        sorted(each, key=lambda lane: lane[1] * op.commutative)
        for each in zip(lanes_of(left), lanes_of(right), strict=True)
    ]
    sources = list(dict.fromkeys(source for (source, _), _ in pairs))
    a, b = sources[0], sources[-1]
    are_neighbours = all(second == (source, at + 1) and at % 2 == 0 for (source, at), second in pairs)
    if are_neighbours and len(sources) <= 2 and a.type is b.type and _has_neighbours(a.type):
        summed, evens = _of_neighbours(op, a, b), _evens(a.type)
        yield assemble(
            [(summed, evens.index(sources.index(source) * a.type.lanes + at)) for (source, at), _ in pairs], term.type
        )


def _any_bit(x: Term) -> Term:
    return T.reduce(x, by=T.or_)


def register_tests(cpu: Cpu, t: Type) -> Iterator[Instruction]:
    for vector in (each for each in vectors_of(cpu, t) if is_general(t) and t is not i1 and each.size in (128, 256)):
        a, b = operands(vector, "ab")
        yield setting_flags("vptest $a, $a", conditions(e=eq(_any_bit(a), 0), ne=ne(_any_bit(a), 0)))
        yield setting_flags("vptest $a, $b", conditions(e=eq(_any_bit(a & b), 0), ne=ne(_any_bit(a & b), 0)))
        yield setting_flags("vptest $a, $b", conditions(b=eq(_any_bit(~a & b), 0), ae=ne(_any_bit(~a & b), 0)))
        ones, lacking = {"k": T.const(-1, vector)}, _any_bit(~a)
        yield setting_flags("vptest $a, $k", conditions(b=eq(lacking, 0), ae=ne(lacking, 0)), given=ones)
    for vector in vectors_of(cpu, i32) + vectors_of(cpu, T.i64) if t is T.i8 and "avx2" in cpu else ():
        syntax = f"vtest{'ps' if vector.bits == 32 else 'pd'} $a:{view_of(vector)}, $a:{view_of(vector)}"
        for mask, form in masks_in_vectors(vector) if vector.size in (128, 256) else ():
            yield setting_flags(syntax, conditions(e=eq(mask_bits(mask), 0), ne=ne(mask_bits(mask), 0)), a=form)


@computed(REDUCE, eq, ne, samples=questions)
def ask_a_whole_register(term: Term, view: View) -> Iterator[Term]:
    if term.op is not REDUCE:
        for inner in view.nodes(term.args[0]) if term.args[1].value == term.args[1].type.max_unsigned else ():
            if inner.op is REDUCE and inner.attrs == (T.and_,) and len(inner.args) == 1 and inner.type is not i1:
                yield term.with_args((_any_bit(~inner.args[0]), T.const(0, inner.type)))
    elif term.type is i1 and len(term.args) == 1 and term.attrs[0] in (T.or_, T.and_):
        is_any = term.attrs[0] is T.or_
        if (witness := witness_of(term.args[0], is_any, view)) is not None:
            yield (ne if is_any else eq)(_any_bit(witness), 0)
