"""Scalable vectors: their length, their step vectors, and their single lanes."""

from ..prelude import *


@rule(types=[i64])
def shifted_vscale_is_a_multiple(c: Const) -> Equation:
    """Addressing modes and length instructions take one multiple of the vector length."""
    return equal(vscale() << c, vscale() * (1 << c))


@rule(types=WORDS[:3])
def shifted_short_vscale_is_a_multiple(c: Const) -> Equation:
    return equal(trunc(vscale(), c.type) << c, trunc(vscale(), c.type) * (1 << c))


@rule(types=[i64])
def multiples_of_vscale_gather(base: Int, c: Const, d: Const) -> Equation:
    return equal(base + vscale() * c + vscale() * d, base + vscale() * (c + d))


@rule(types=[i64])
def vscale_joins_its_multiple(base: Int, c: Const) -> Equation:
    return equal(base + vscale() * c + vscale(), base + vscale() * (c + 1))


@rule(types=[i64])
def multiple_joins_vscale(base: Int, c: Const) -> Equation:
    return equal(base + vscale() + vscale() * c, base + vscale() * (c + 1))


@rule(types=WORDS, on=scalable_vectors)
def steps_below_a_count_are_a_prefix(count: Int | Const, steps: VectorType) -> Equation | None:
    if steps.count_at(MAX_VSCALE) > steps.max_unsigned:
        return None
    return equal(ult(step_vector(steps), splat(count, steps)), lanes_below(count, steps.with_bits(1)))


@rule(types=INTEGERS, on=scalable_vectors)
def trunc_of_steps(steps: VectorType, narrow: Narrower) -> Equation:
    return equal(trunc(step_vector(steps), narrow), step_vector(steps.with_element(narrow)))


@rule(on=scalable_vectors)
def lane_of_a_splat(x: Value, vector: VectorType, index: Index) -> Equation:
    return equal(extract_element(splat(x, vector), index), x, when=ult(index, vector.lanes))


@rule(on=scalable_vectors)
def lane_is_what_was_inserted(v: Vector, x: Value, index: Index) -> Equation:
    return equal(extract_element(insert_element(v, x, index), index), x, when=ult(index, v.type.lanes))
