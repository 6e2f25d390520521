"""Hypothesis strategies for types, values and well-typed terms."""

from collections.abc import Sequence
from functools import lru_cache
from random import Random

from hypothesis import strategies as st

from . import primitives as p
from . import vector as v
from .edges import edges
from .evaluator import Value, lane_value
from .integers import ne, smax, smin, umax, umin
from .llvm.printing import type_suffix
from .meaning import OPEN
from .op import LaneOp
from .operations import OPERATIONS
from .term import Term, from_bits, var
from .types import FLOATS, INTEGERS, MAX_BITS, Type, i1, integer, vec

TOTAL = tuple(op for op in OPERATIONS.values() if isinstance(op, LaneOp) and op not in (*OPEN, p.frem))
"""The lane-wise operations that have one right answer and need no library call."""


def integer_types(max_bits: int = MAX_BITS) -> st.SearchStrategy[Type]:
    """Draws mostly the usual widths."""
    usual = st.sampled_from([integer_type for integer_type in (*INTEGERS, i1) if integer_type.bits <= max_bits])
    return st.one_of(usual, usual, st.integers(1, max_bits).map(integer))


def element_types() -> st.SearchStrategy[Type]:
    return st.one_of(integer_types(), st.sampled_from(FLOATS))


@st.composite
def types(
    draw: st.DrawFn, elements: st.SearchStrategy[Type] | None = None, *, max_lanes: int = 16, scalable: bool = False
) -> Type:
    """Scalars and vectors, and scalable ones too if asked."""
    element = draw(element_types() if elements is None else elements)
    lanes = draw(st.sampled_from([count for count in (0, 0, 1, 2, 3, 4, 5, 8, 16, 32, 64) if count <= max_lanes]))
    return (
        vec(lanes, element, scalable=scalable and lanes.bit_count() == 1 and draw(st.booleans())) if lanes else element
    )


def lane_bits(type_: Type) -> st.SearchStrategy[int]:
    anything = st.integers(0, type_.max_unsigned)
    return st.one_of(
        st.sampled_from(edges(type_)), anything, anything.map(lambda bits: bits % (2 * type_.bits) & type_.max_unsigned)
    )


def bits(type_: Type, vscale: int = 1) -> st.SearchStrategy[tuple[int, ...]]:
    """Values as `evaluate_bits` takes them."""
    return st.tuples(*[lane_bits(type_)] * type_.count_at(vscale))


def values(type_: Type, vscale: int = 1) -> st.SearchStrategy[Value]:
    """Values as `evaluate` takes them."""
    lane = lane_bits(type_).map(lambda drawn: lane_value(drawn, type_))
    return st.tuples(*[lane] * type_.count_at(vscale)) if type_.lanes else lane


def constants(type_: Type) -> st.SearchStrategy[Term]:
    alike = lane_bits(type_).map(lambda drawn: from_bits(drawn, type_))
    return alike if type_.scalable else st.one_of(alike, alike, bits(type_).map(lambda drawn: from_bits(drawn, type_)))


def _variables(type_: Type) -> list[Term]:
    """Returns three variables of a type. Their names tell the type, so that no two types share a name."""
    return [var(f"{name}_{type_suffix(type_)}", type_) for name in "xyz"]


def variables(type_: Type) -> st.SearchStrategy[Term]:
    return st.sampled_from(_variables(type_))


def _operand_types(op: LaneOp, result: Type, elements: Sequence[Type]) -> list[Type]:
    signature = op.signature
    if signature.converts:
        candidates = [element for element in elements if signature.converts(element, result.element)]
    elif signature.compares:
        candidates = list(elements) if result.element is i1 else []
    else:
        candidates = [result.element]
    # The bits of a NaN that arithmetic gave are open.
    usable = [
        candidate
        for candidate in candidates
        if signature.kind in (None, candidate.kind) and not (op is p.reinterpret and candidate.is_float)
    ]
    return [result.with_element(element) for element in usable]


def _without_traps(op: LaneOp, a: Term, b: Term) -> Term:
    overflows = p.eq(a, a.type.min_signed) & p.eq(b, -1) if op in (p.sdiv, p.srem) else p.eq(b, 0)
    is_safe = b.value not in (None, 0, b.type.max_unsigned)
    return op(a, b) if is_safe else op(a if a.type.bits > 1 else a & 0, p.select(ne(b, 0) & ~overflows, b, 1))


@lru_cache(maxsize=1024)
def _makers(result: Type, elements: tuple[Type, ...], ops: tuple[LaneOp, ...]) -> list[tuple[LaneOp, list[Type]]]:
    """Lists the operations that can give a type, each with the operand types that it may take."""
    makers = [(op, operands) for op in ops if (operands := _operand_types(op, result, elements))]
    return makers or [(p.select, [result])]


def random_term(
    random: Random, type_: Type, size: int, elements: Sequence[Type], ops: Sequence[LaneOp] = TOTAL
) -> Term:
    """Draws a term as `terms` does, for runs that are too long for Hypothesis's bookkeeping."""
    made: dict[Type, list[Term]] = {}
    budget, choose = random.randint(1, size), random.choice

    def lane(wanted: Type) -> int:
        anything = random.getrandbits(wanted.bits)
        return choose((choose(edges(wanted)), anything, anything % (2 * wanted.bits)))

    def leaf(wanted: Type) -> Term:
        if random.randrange(3):
            return choose([*_variables(wanted), *made.get(wanted, ())])
        is_alike = wanted.scalable or random.randrange(3)
        return from_bits(lane(wanted) if is_alike else [lane(wanted) for _ in range(wanted.count)], wanted)

    def moved(wanted: Type) -> Term:
        lanes = choose((2, 4, 8))
        if not wanted.lanes:
            vector = term(wanted.with_lanes(lanes))
            if wanted.is_int and random.randrange(2):
                return v.reduce(vector, by=choose((p.add, p.or_, p.and_, p.xor, smin, smax, umin, umax)))
            return v.extract_element(vector, random.randrange(lanes))
        if wanted.scalable or random.randrange(2):
            scalar = term(wanted.element)
            if random.randrange(2):
                return v.splat(scalar, wanted)
            return v.insert_element(term(wanted), scalar, random.randrange(wanted.lanes))
        sources = [term(choose((wanted, wanted.with_lanes(lanes)))) for _ in range(2)]
        indices = [*range(sum(source.type.lanes for source in sources)), v.ZERO_LANE]
        return v.shuffle(*sources, mask=[choose(indices) for _ in range(wanted.lanes)])

    def lanewise(wanted: Type) -> Term:
        op, suitable = choose(_makers(wanted, tuple(elements), tuple(ops)))
        operands, signature = choose(suitable), op.signature
        args = [term(wanted.with_bits(1))] if signature.conditional else []
        args += [term(operands) for _ in range(signature.arity - len(args))]
        if op in p.DIVISIONS:
            return _without_traps(op, *args)
        if op.name == "copysign":  # A NaN's sign is among its open bits.
            args[1] = choose(_variables(operands))
        return op(*args, wanted) if signature.converts else op(*args)

    def term(wanted: Type) -> Term:
        nonlocal budget
        if budget <= 0 or (made and random.randrange(4) == 0):
            return leaf(wanted)
        budget -= 1
        made.setdefault(wanted, [])
        result = moved(wanted) if random.randrange(8) == 7 else lanewise(wanted)
        made[wanted].append(result)
        return result

    return term(type_)


@st.composite
def terms(
    draw: st.DrawFn,
    type_: Type | None = None,
    *,
    size: int = 8,
    elements: Sequence[Type] = (i1, *INTEGERS, *FLOATS),
    ops: Sequence[LaneOp] = TOTAL,
) -> Term:
    """Terms of up to `size` operations on these element types, with shared parts. None traps or is open."""
    return random_term(draw(st.randoms()), type_ or draw(types(st.sampled_from(elements))), size, elements, ops)
