"""Operations that move lanes. Each is defined by the scalar terms that its lanes hold."""

from collections.abc import Callable, Sequence
from functools import reduce as reduce_left

from .errors import TermTypeError
from .floating import bits_of, with_type
from .integers import resize, smax, smin, umax, umin
from .op import SPLAT as SPLAT
from .op import LaneOp, Lanes, StructuralOp, as_term
from .primitives import add, and_, eq, lshr, mul, or_, select, ult, xor
from .term import CONST, Op, Operand, Term, constant_lanes, from_bits, node
from .types import Type, i64, mem, vec

UNDEF_LANE, ZERO_LANE = -1, -2


def _vector(op: Op | str, operand: object) -> Type:
    if not isinstance(operand, Term) or not operand.type.lanes:
        raise TermTypeError(f"{op} takes a vector, not {operand.type if isinstance(operand, Term) else operand!r}")
    return operand.type


def _index(op: Op, index: Operand) -> Term:
    if isinstance(index, Term) and index.type.is_int and not index.type.lanes:
        return resize(index, i64) if index.value is None else from_bits(index.value, i64)
    return as_term(op, index, i64)


# Single lanes


def splat(x: Operand, type_: Type) -> Term:
    """Returns a vector with `x` in every lane."""
    if not isinstance(type_, Type) or not type_.lanes:
        raise TermTypeError(f"splat makes a vector, not {type_}: give its type, such as vec(4, i32)")
    return node(SPLAT, type_, (as_term(SPLAT, x, type_.element),))


def pick(lanes: Lanes, index: Term) -> Term:
    """Returns the lane at an index, or zero past the last lane. A variable index gives a chain of selects."""
    picked = from_bits(0, lanes[0].type)
    if index.value is not None:
        return lanes[index.value] if index.value < len(lanes) else picked
    for place, lane in enumerate(lanes[: index.type.max_unsigned + 1]):
        picked = select(eq(index, place), lane, picked)
    return picked


def _replace(_: Term, args: Sequence[Lanes], __: int) -> Lanes:
    lanes, (new,), (index,) = args
    if index.value is not None:
        return [new if place == index.value else lane for place, lane in enumerate(lanes)]
    return [select(eq(index, place), new, lane) for place, lane in enumerate(lanes)]


EXTRACT_ELEMENT = StructuralOp("extract_element", lambda _, args, __: [pick(args[0], args[1][0])])
INSERT_ELEMENT = StructuralOp("insert_element", _replace)
PERMUTE = StructuralOp("permute", lambda _, args, __: [pick(args[0], index) for index in args[1]])


def extract_element(vector: Term, index: Operand) -> Term:
    """The result is zero past the last lane."""
    return node(EXTRACT_ELEMENT, _vector(EXTRACT_ELEMENT, vector).element, (vector, _index(EXTRACT_ELEMENT, index)))


def insert_element(vector: Term, x: Operand, index: Operand) -> Term:
    """Returns the vector unchanged past the last lane."""
    type_ = _vector(INSERT_ELEMENT, vector)
    return node(
        INSERT_ELEMENT, type_, (vector, as_term(INSERT_ELEMENT, x, type_.element), _index(INSERT_ELEMENT, index))
    )


def permute(vector: Term, indices: Term) -> Term:
    """Each lane is `extract_element(vector, index)`."""
    if not _vector(PERMUTE, indices).is_int:
        raise TermTypeError(f"permute takes integer indices, not {indices.type}")
    return node(PERMUTE, indices.type.with_element(_vector(PERMUTE, vector)), (vector, indices))


# Constant permutations


def _shuffled(term: Term, args: Sequence[Lanes], mask: Sequence[int]) -> Lanes:
    lanes = [lane for source in args for lane in source]
    return [lanes[index] if index >= 0 else from_bits(0, term.type.element) for index in mask]


SHUFFLE = StructuralOp("shuffle", lambda term, args, _: _shuffled(term, args, term.attrs[0]), attributes=("mask",))


VARIABLE_SHUFFLE = StructuralOp(
    "variable_shuffle",
    lambda _, args, __: [pick([lane for source in args[:-1] for lane in source], index) for index in args[-1]],
)


def variable_shuffle(*operands: Term) -> Term:
    """Returns the shuffle whose mask is the last operand."""
    return shuffle(*operands[:-1], mask=operands[-1])


def shuffle(*sources: Term, mask: Sequence[int] | Term) -> Term:
    """Picks lanes from the sources laid end to end: any number of fixed vectors and scalars of one element type.

    An entry of the mask is an index, `UNDEF_LANE` or `ZERO_LANE`. The mask may also be a vector of integers, as it is
    in a rule about every mask. An entry past the last lane then gives zero.
    """
    if not sources or not all(isinstance(source, Term) for source in sources):
        raise TermTypeError(f"shuffle takes terms, not {sources!r}")
    first = sources[0].type
    for source in sources:
        if source.type.scalable or source.type.element is not first.element:
            raise TermTypeError(f"shuffle takes fixed vectors of one element type, not {first} and {source.type}")
    total = sum(source.type.count for source in sources)
    if isinstance(mask, Term):
        if not _vector(SHUFFLE, mask).is_int or mask.type.scalable:
            raise TermTypeError(f"shuffle takes a fixed vector of integers for its mask, not {mask.type}")
        if mask.op is not CONST:
            return node(VARIABLE_SHUFFLE, mask.type.with_element(first), (*sources, mask))
        mask = [index if index < total else ZERO_LANE for index in constant_lanes(mask)]
    if not all(isinstance(index, int) and ZERO_LANE <= index < total for index in mask):
        raise TermTypeError(f"shuffle: {list(mask)} does not index {total} lanes")
    return node(SHUFFLE, vec(len(mask), first.element), sources, (tuple(mask),))


CONCAT = StructuralOp("concat", lambda _, args, __: [*args[0], *args[1]])


def concat(*sources: Term) -> Term:
    """Returns fixed vectors and scalars, or two scalable vectors, laid end to end."""
    if len(sources) == 2 and all(source.type.scalable for source in sources):
        low, high = (source.type for source in sources)
        if low.element is high.element:
            return node(CONCAT, vec(low.lanes + high.lanes, low.element, scalable=True), sources)
    return shuffle(*sources, mask=range(sum(source.type.count for source in sources)))


_Mask = Callable[[Term, int], Sequence[int]]  # It gives a term's mask at a vscale.


def _permutation(
    name: str, mask: _Mask, *attributes: str, takes_type: bool = False
) -> tuple[StructuralOp, Callable[..., Term]]:
    """Returns a permutation that depends on the vector length. On fixed vectors it is a plain shuffle."""
    op = StructuralOp(
        name, lambda term, args, vscale: _shuffled(term, args, mask(term, vscale)), None, attributes, takes_type
    )

    def build(type_: Type, args: tuple[Term, ...], *attrs: int) -> Term:
        for arg in args:
            if _vector(op, arg).element is not type_.element:
                raise TermTypeError(f"{op} takes vectors of one element type, not {type_} and {arg.type}")
        term = node(op, type_, args, attrs)
        return term if any(part.type.scalable for part in (term, *args)) else shuffle(*args, mask=mask(term, 1))

    return op, build


def _lanes(term: Term, vscale: int) -> range:
    return range(term.type.count_at(vscale))


def _start(part: Type, index: int, vscale: int) -> int:
    return index * vscale if part.scalable else index


def _splice_mask(term: Term, vscale: int) -> Sequence[int]:
    count, (offset,) = term.type.count_at(vscale), term.attrs
    start = offset if offset >= 0 else count + offset
    return [start + lane if 0 <= start <= count else UNDEF_LANE for lane in range(count)]


def _extract_mask(term: Term, vscale: int) -> Sequence[int]:
    start, whole = _start(term.type, term.attrs[0], vscale), _lanes(term.args[0], vscale)
    return [start + lane if start + lane in whole else UNDEF_LANE for lane in _lanes(term, vscale)]


def _insert_mask(term: Term, vscale: int) -> Sequence[int]:
    whole, part = (_lanes(arg, vscale) for arg in term.args)
    start = _start(term.args[1].type, term.attrs[0], vscale)
    return [len(whole) + lane - start if lane - start in part else lane for lane in whole]


REVERSE, _reverse = _permutation("reverse", lambda term, vscale: _lanes(term, vscale)[::-1])
SPLICE, _splice = _permutation("splice", _splice_mask, "offset")
INTERLEAVE, _interleave = _permutation(
    "interleave", lambda term, vscale: [i // 2 + i % 2 * len(_lanes(term, vscale)) // 2 for i in _lanes(term, vscale)]
)
DEINTERLEAVE, _deinterleave = _permutation(
    "deinterleave", lambda term, vscale: _lanes(term.args[0], vscale)[term.attrs[0] :: 2], "odd"
)
EXTRACT_SUBVECTOR, _extract_subvector = _permutation("extract_subvector", _extract_mask, "index", takes_type=True)
INSERT_SUBVECTOR, _insert_subvector = _permutation("insert_subvector", _insert_mask, "index")
BY_LENGTH = (CONCAT, REVERSE, SPLICE, INTERLEAVE, DEINTERLEAVE, EXTRACT_SUBVECTOR, INSERT_SUBVECTOR)
"""The operations that move the lanes of scalable vectors. On fixed vectors, the same functions build shuffles."""


def _alike(name: str, a: Term, b: Term) -> Type:
    if _vector(name, a) is not _vector(name, b):
        raise TermTypeError(f"{name} takes operands of one type, not {a.type} and {b.type}")
    return a.type


def reverse(vector: Term) -> Term:
    return _reverse(_vector("reverse", vector), (vector,))


def splice(a: Term, b: Term, *, offset: int) -> Term:
    """Lays `a` and `b` end to end, and returns one vector's worth of lanes from `offset` on.

    A negative offset counts from the end of `a`.
    """
    return _splice(_alike("splice", a, b), (a, b), offset)


def interleave(a: Term, b: Term) -> Term:
    type_ = _alike("interleave", a, b)
    return _interleave(vec(2 * type_.lanes, type_.element, scalable=type_.scalable), (a, b))


def deinterleave(vector: Term, *, odd: int) -> Term:
    """Returns the even lanes, or the odd ones."""
    type_ = _vector("deinterleave", vector)
    if type_.lanes % 2:
        raise TermTypeError(f"deinterleave takes an even number of lanes, not {type_}")
    return _deinterleave(type_.with_lanes(type_.lanes // 2, type_.scalable), (vector,), int(bool(odd)))


def extract_subvector(vector: Term, type_: Type, *, index: int) -> Term:
    """Returns the lanes from `index` on, where the index is multiplied by vscale if the result is scalable."""
    return _extract_subvector(type_, (vector,), index)


def insert_subvector(vector: Term, part: Term, *, index: int) -> Term:
    """Replaces the lanes from `index` on, where the index is multiplied by vscale if the part is scalable."""
    return _insert_subvector(_vector("insert_subvector", vector), (vector, part), index)


# Whole vectors


def _regroup(term: Term, args: Sequence[Lanes], vscale: int) -> Lanes:
    """Returns the lanes of a bitcast, each joined from the pieces of the old lanes that it overlaps."""
    old, new = term.args[0].type.bits, term.type.bits

    def piece(source: int, start: int) -> Term:
        gap, lane = source * old - start, args[0][source]
        resized = resize(lshr(lane, -gap) if gap < 0 else lane, term.type)
        return resized << gap if gap > 0 else resized

    return [
        reduce_left(or_, [piece(source, start) for source in range(start // old, (start + new - 1) // old + 1)])
        for start in range(0, new * term.type.count_at(vscale), new)
    ]


BITCAST = StructuralOp("bitcast", _regroup, takes_type=True)  # It converts between integer types only.


def bitcast(x: Term, type_: Type) -> Term:
    """Returns the same bits as another type. Lane 0 holds the lowest."""
    if mem in (x.type, type_) or (x.type.size, x.type.scalable) != (type_.size, type_.scalable):
        raise TermTypeError(f"bitcast does not convert {x.type} to {type_}: it takes a whole type of the same size")
    if x.type is type_:
        return x
    bits, regrouped = bits_of(x), type_.with_bits(type_.bits)
    return with_type(bits if bits.type is regrouped else node(BITCAST, regrouped, (bits,)), type_)


REORDERABLE = (add, mul, and_, or_, xor, smin, smax, umin, umax)
"""The operations by which a reduction has the same result in any order of its lanes."""
REDUCE = StructuralOp(
    "reduce",
    lambda term, args, _: [reduce_left(term.attrs[0], [lane for arg in reversed(args) for lane in arg])],
    attributes=("by",),
)


def reduce(vector: Term, start: Operand | None = None, *, by: LaneOp) -> Term:
    """Combines `start` and then each lane, in order, by a binary operation."""
    element = _vector(REDUCE, vector).element
    if not isinstance(by, LaneOp) or by(vector, vector).type is not vector.type:
        raise TermTypeError(f"reduce cannot combine the lanes of {vector.type} by {by}")
    return node(REDUCE, element, (vector,) if start is None else (vector, as_term(REDUCE, start, element)), (by,))


VSCALE = StructuralOp("vscale", lambda _, __, vscale: [from_bits(vscale, i64)])
STEP_VECTOR = StructuralOp(
    "step_vector",
    lambda term, _, vscale: [from_bits(lane, term.type.element) for lane in _lanes(term, vscale)],
    takes_type=True,
)


LANES_BELOW = StructuralOp(
    "lanes_below", lambda term, args, vscale: [ult(lane, args[0][0]) for lane in _lanes(term, vscale)], takes_type=True
)


def lanes_below(count: Operand, type_: Type) -> Term:
    """Returns the mask in which the first `count` lanes are on."""
    if not type_.lanes or type_.bits != 1:
        raise TermTypeError(f"lanes_below makes a vector of i1, not {type_}")
    return node(LANES_BELOW, type_, (_index(LANES_BELOW, count),))


def vscale() -> Term:
    """Returns the machine's multiple of every scalable vector's length, as an i64."""
    return node(VSCALE, i64)


def step_vector(type_: Type) -> Term:
    """Returns 0, 1, 2 and so on."""
    if not type_.lanes or not type_.is_int:
        raise TermTypeError(f"step_vector makes a vector of integers, not {type_}")
    return node(STEP_VECTOR, type_) if type_.scalable else from_bits(range(type_.lanes), type_)


def as_uniform(term: Term) -> Term:
    """A constant whose lanes are equal or open becomes that value in every lane. Any other term is left as it is."""
    if term.op is SHUFFLE and len(term.args) == 1 and term.args[0].op is CONST and ZERO_LANE not in term.attrs[0]:
        lanes = constant_lanes(term.args[0])
        taken = {lanes[index] for index in term.attrs[0] if index != UNDEF_LANE}
        if len(taken) == 1:
            return from_bits(taken.pop(), term.type)
    return term
