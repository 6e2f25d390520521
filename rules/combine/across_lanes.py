"""The same work on several scalars or short vectors done at once, and questions about all of a mask's lanes."""

from collections.abc import Iterator, Sequence

from eqsel import terms as t
from eqsel.terms import Term, eq, extract_element, i1, i16, ne, var
from eqsel.terms.integers import resize
from eqsel.terms.op import LaneOp
from eqsel.terms.primitives import DIVISIONS
from eqsel.terms.term import CONST, Op, constant_lanes, from_bits, node
from eqsel.terms.vector import BITCAST, EXTRACT_ELEMENT, SHUFFLE, SPLAT

from ..analysis.lanes import Lane, assemble, join, lanes_of, moves_lanes
from ..language import WORDS, computed
from ..lower.masks import mask_bits, padded
from ..matching import View
from ..samples import Draws

PAIRED = (t.add, t.sub, t.mul, t.fadd, t.fsub, t.fmul)


def _built_vectors(draw: Draws) -> Term:
    a, b = (var(name, i16.with_lanes(4)) for name in "ab")
    lanes = [
        draw.one_of((t.add, t.sub))(*[extract_element(draw.one_of((a, b)), draw.one_of(range(4))) for _ in range(2)])
        for _ in range(3)
    ]
    op = draw.one_of((t.add, t.ult))
    return draw.one_of(
        (t.shuffle(*lanes, mask=draw.mask(4, lanes)), t.concat(op(a, 3), op(b, draw.one_of((t.const(3, b.type), b)))))
    )


def on_extracted_lanes(scalar: Term, view: View) -> tuple[Op, Sequence[Lane]] | None:
    spelling = view.nodes(scalar)[0]
    operands = [view.nodes(arg)[0] for arg in spelling.args]
    if spelling.op in PAIRED and all(each.op is EXTRACT_ELEMENT and moves_lanes(each) for each in operands):
        return spelling.op, [lanes_of(each)[0] for each in operands]
    return None


@computed(SHUFFLE, SPLAT, samples=_built_vectors)
def scalars_are_computed_as_lanes(term: Term, view: View) -> Iterator[Term]:
    """A vector that is built from arithmetic on other vectors' lanes. Each operation is done once, on every lane."""
    lanes = lanes_of(term) if moves_lanes(term) and term.type.bits > 1 else []
    scalars = {at: each for at, (each, _) in enumerate(lanes) if each.op is not CONST and not each.type.lanes}
    found = {at: work for at, each in scalars.items() if (work := on_extracted_lanes(each, view))}
    if not found or len(found) < len(scalars):
        return
    spare = next(iter(found.values()))[1]
    sides = zip(*[found[at][1] if at in found else spare for at in range(len(lanes))], strict=True)
    operands = tuple(assemble(side, term.type) for side in sides)
    yield assemble(
        [(node(found[at][0], term.type, operands), at) if at in found else lane for at, lane in enumerate(lanes)],
        term.type,
    )


def _as_one_vector(scalars: Sequence[Term], view: View, depth: int = 4) -> Term | None:
    """If each is the same lane-wise work on constants and on lanes of vectors."""
    spellings, type_ = [view.nodes(each)[0] for each in scalars], scalars[0].type.with_lanes(len(scalars))
    if all(each.op is CONST or (each.op is EXTRACT_ELEMENT and moves_lanes(each)) for each in spellings):
        return assemble([lanes_of(each)[0] for each in spellings], type_)
    op, kinds = spellings[0].op, {(each.op, *(arg.type for arg in each.args)) for each in spellings}
    if not depth or len(kinds) > 1 or not isinstance(op, LaneOp) or op in DIVISIONS:
        return None
    operands = [
        _as_one_vector(column, view, depth - 1) for column in zip(*[each.args for each in spellings], strict=True)
    ]
    found = tuple(each for each in operands if each is not None)
    return node(op, type_, found) if len(found) == len(operands) else None


def _looked_up_lanes(draw: Draws) -> Term:
    table, indices = var("a", i16.with_lanes(4)), var("i", draw.one_of((i16, t.i8)).with_lanes(4))
    kept = draw.one_of((3, 7, -1))
    return t.concat(*[extract_element(table, extract_element(indices, lane) & kept) for lane in range(4)])


@computed(SHUFFLE, samples=_looked_up_lanes)
def lanes_at_variable_indices_are_a_permutation(term: Term, view: View) -> Iterator[Term]:
    if term.type.bits not in (8, 16, 32, 64) or any(arg.type.lanes for arg in term.args) or min(term.attrs[0]) < 0:
        return
    picks = [view.nodes(source)[0] for source, _ in lanes_of(term)]
    if not all(each.op is EXTRACT_ELEMENT and not moves_lanes(each) for each in picks):
        return
    (table, *others), indices = {each.args[0] for each in picks}, [each.args[1] for each in picks]
    if not others and not table.type.scalable and (index := _as_one_vector(indices, view)) is not None:
        is_small = max(view.facts(each).umax for each in indices) < 1 << term.type.bits
        yield t.permute(table, resize(index, index.type.with_bits(term.type.bits)) if is_small else index)


@computed(SHUFFLE, samples=_built_vectors)
def halves_are_computed_as_one(term: Term, view: View) -> Iterator[Term]:
    """Only where that joins no more than before: all operands but one are constants, or halves of one vector."""
    if (
        len(term.args) != 2
        or term.attrs[0] != tuple(range(term.type.lanes))
        or term.type.lanes != 2 * term.args[0].type.lanes
    ):
        return
    low, high = (view.nodes(arg)[0] for arg in term.args)
    is_alike = low.op is high.op and [each.type for each in low.args] == [each.type for each in high.args]
    if is_alike and isinstance(low.op, LaneOp) and low.op not in DIVISIONS and not low.op.signature.converts:
        parts = [join([view.nodes(a)[0], view.nodes(b)[0]]) for a, b in zip(low.args, high.args, strict=True)]
        operands = [assemble(lanes_of(each, each.args.__contains__), each.type) for each in parts]
        if sum(each.op is SHUFFLE for each in operands) <= 1:
            yield node(low.op, term.type, tuple(operands))


def _mask_tests(draw: Draws) -> Term:
    a, b = (var(name, i1.with_lanes(lanes)) for lanes in [draw.one_of((8, 4, 16))] for name in "ab")
    bits = mask_bits(draw.one_of((a & b, a ^ b, a | b)))
    return draw.one_of((bits, draw.one_of((eq, ne))(bits, draw.one_of((0, (1 << a.type.lanes) - 1)))))


def _unpadded(mask: Term, view: View) -> Term:
    """With any off lanes that only fill an integer left out."""
    whole = view.nodes(mask)[0]
    is_padded = whole.op is SHUFFLE and whole.args[0].type.lanes and whole is padded(whole.args[0])
    return whole.args[0] if is_padded else mask


def _masks_in(bits: Term, view: View) -> Iterator[Term]:
    """The masks whose lanes are an integer's bits."""
    for cast in view.nodes(bits):
        if cast.op is BITCAST and cast.args[0].type.element is i1 and not bits.type.lanes:
            yield _unpadded(cast.args[0], view)


@computed(eq, ne, samples=_mask_tests)
def comparison_of_mask_bits_is_a_reduction(term: Term, view: View) -> Iterator[Term]:
    for mask in _masks_in(term.args[0], view) if term.args[1].op is CONST else ():
        if term.args[1].value == 0:
            yield t.reduce(mask, by=t.or_) if term.op is ne else ~t.reduce(mask, by=t.or_)
        elif term.args[1].value == (1 << mask.type.lanes) - 1:
            yield t.reduce(mask, by=t.and_) if term.op is eq else ~t.reduce(mask, by=t.and_)


@computed(BITCAST, samples=_mask_tests)
def logic_on_mask_bits(term: Term, view: View) -> Iterator[Term]:
    is_of_a_mask = term.args[0].type.element is i1 and term.type in WORDS
    for logic in view.nodes(_unpadded(term.args[0], view))[:1] if is_of_a_mask else ():
        if logic.op in (t.and_, t.or_, t.xor):
            as_bits = [
                from_bits(sum(on << at for at, on in enumerate(constant_lanes(each))), term.type)
                if each.op is CONST
                else mask_bits(each)
                for each in logic.args
            ]
            yield node(logic.op, term.type, tuple(as_bits))
