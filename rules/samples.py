"""Terms to try computed rules on.

A sampler is a plain function of `Draws`, so that importing a rule does not import Hypothesis.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from eqsel import terms as t
from eqsel.terms import Term, Type, var
from eqsel.terms.converting import CONVERTING
from eqsel.terms.op import LaneOp
from eqsel.terms.types import INTEGERS

from .parameters import ELEMENTS, accesses_of

if TYPE_CHECKING:
    from hypothesis.strategies import DrawFn

T = TypeVar("T")
ADDRESS = var("p", t.i64)


class Draws:
    """Random choices that Hypothesis can shrink."""

    def __init__(self, draw: DrawFn) -> None:
        from hypothesis import strategies

        from eqsel.terms import strategies as of_terms

        self._draw, self._any, self._of_terms = draw, strategies, of_terms

    def one_of(self, choices: Sequence[T]) -> T:
        return self._draw(self._any.sampled_from(choices))

    def constant(self, type_: Type) -> Term:
        return self._draw(self._of_terms.constants(type_))

    def term(self) -> Term:
        return self._draw(self._of_terms.terms(size=1))

    def mask(self, lanes: int, sources: Sequence[Term]) -> list[int]:
        indices = [*range(sum(source.type.count for source in sources)), t.ZERO_LANE]
        return [self.one_of(indices) for _ in range(lanes)]


Samples = Callable[[Draws], Term]


def by_constant(op: LaneOp) -> Samples:
    """Samples an operation with a constant second operand. The first often has a smaller range than its type."""

    def sample(draw: Draws) -> Term:
        x = var("x", draw.one_of(INTEGERS).with_lanes(draw.one_of((0, 2))))
        narrowed = draw.one_of((t.lshr, t.ashr))(x, draw.one_of(range(x.type.bits)))
        return op(draw.one_of((x, narrowed)), draw.constant(x.type))

    return sample


def _vector(draw: Draws, name: str, element: Type) -> Term:
    return var(name, element.with_lanes(draw.one_of((4, 2, 1, 3, 8, 16))))


def lane_moves(element: Type) -> Samples:
    def sample(draw: Draws) -> Term:
        a, b, x = _vector(draw, "a", element), _vector(draw, "b", element), var("x", element)
        index, sources = draw.one_of(range(a.type.lanes)), draw.one_of(([a], [a, b], [a, b, x]))
        shuffled = t.shuffle(*sources, mask=draw.mask(draw.one_of((4, 3, 8, 16)), sources))
        return draw.one_of((shuffled, t.extract_element(a, index), t.insert_element(a, x, index), t.splat(x, a.type)))

    return sample


def joined_scalars(draw: Draws) -> Term:
    sources = [var("x", t.i16), draw.one_of((var("y", t.i16), _vector(draw, "a", t.i16)))]
    return t.shuffle(*sources, mask=[0, 1, *draw.mask(2, sources)])


def shuffles(draw: Draws) -> Term:
    sources = [lane_moves(t.i8)(draw), draw.constant(t.vec(4, t.i8))]
    return t.shuffle(*sources, mask=draw.mask(4, sources))


def bitcasts(draw: Draws) -> Term:
    size = draw.one_of((128, 32, 96, 256))
    types = [element.with_lanes(size // element.bits) for element in INTEGERS if size % element.bits == 0]
    types += [integer_type for integer_type in INTEGERS if integer_type.bits == size]
    first = draw.one_of(types)
    second = draw.one_of([type_ for type_ in types if type_ is not first])
    return t.bitcast(t.bitcast(var("x", first), second), draw.one_of([type_ for type_ in types if type_ is not second]))


def reductions(draw: Draws) -> Term:
    by = draw.one_of((t.add, t.mul, t.xor, t.smin, t.umax, t.minimum, t.maximumnum, t.fadd))
    vector = _vector(draw, "a", t.i8 if by.signature.kind is t.i8.kind else t.f16)
    return t.reduce(vector, draw.one_of((None, var("x", vector.type.element))), by=by)


def accesses(draw: Draws) -> Term:
    type_ = draw.one_of((t.i16, t.i64, t.integer(24), t.f32)).with_lanes(draw.one_of((0, 2, 3, 4)))
    address, value, on = ADDRESS, var("x", type_), var("on", type_.with_bits(1))
    return draw.one_of(
        (
            t.load(t.memory, address, type_),
            t.store(t.memory, address, value),
            t.masked_load(t.memory, address, on, value),
            t.masked_store(t.memory, address, value, on),
            t.lookup(address & 7, type_, table=bytes(range(100, 140))),
        )
    )


def joined_saturations(draw: Draws) -> Term:
    narrow = draw.one_of((t.i8, t.i16))
    wide = narrow.with_bits(2 * narrow.bits).with_lanes(128 // narrow.bits)
    sources = [t.truncate_ssat_s(var(name, wide), narrow) for name in "ab"]
    return t.shuffle(*sources, mask=draw.mask(2 * wide.lanes, sources))


def truncations(draw: Draws) -> Term:
    return t.trunc(_vector(draw, "a", draw.one_of((t.i32, t.i64))), draw.one_of((t.i8, t.i16)))


def converting_accesses(draw: Draws) -> Term:
    type_ = draw.one_of(ELEMENTS).with_lanes(*draw.one_of(((3, False), (2, True))))
    return draw.one_of(list(accesses_of(draw.one_of(CONVERTING), type_))).term
