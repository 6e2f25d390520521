"""x86's own rules and lowerings, and the values that it gives to open results."""

from collections.abc import Callable, Iterator

from eqsel.rules import samples
from eqsel.rules.lanes import assemble, lanes_of, moves_lanes, take
from eqsel.rules.language import AnyInt, Const, Equation, Float, Int, RuleSet, computed, equal, rule, scalars
from eqsel.rules.matching import View
from eqsel.terms import (
    Term,
    bitcast,
    extract_element,
    f32,
    f64,
    fle,
    flt,
    fma,
    fmuladd,
    fptosi,
    fptosi_sat,
    fptoui,
    fptoui_sat,
    from_bits,
    i32,
    i64,
    insert_element,
    maxnum,
    minnum,
    ne,
    select,
    shift_amount,
    shuffle,
    trunc,
    truncate_ssat_s,
    truncate_ssat_u,
    ule,
    ult,
    unordered,
    zext,
)
from eqsel.terms.integers import resize
from eqsel.terms.term import CONST, Op
from eqsel.terms.vector import EXTRACT_ELEMENT, INSERT_ELEMENT, SHUFFLE

from .floats import fptosi_or_least
from .registers import holds
from .vectors import pack_order

# Optional rules


@rule(on=scalars)
def above_constant_is_at_least(x: Int, c: Const) -> Equation:
    return equal(ult(c, x), ule(c + 1, x), when=ne(c, -1))


@computed(SHUFFLE, samples=samples.joined_saturations)
def pack_then_permute(term: Term, view: View) -> Iterator[Term]:
    """Two saturated halves are packed in one step, whatever order their lanes are wanted in."""
    saturated = (
        any(each.op in (truncate_ssat_s, truncate_ssat_u) for each in view.spellings(arg)) for arg in term.args
    )
    if term.type.bits <= 16 and [arg.type.size for arg in term.args] == [128, 128] and all(saturated):
        order = pack_order(term.type.with_lanes(2 * term.args[0].type.lanes))
        places = [order.index(index) if index >= 0 else index for index in term.attrs[0]]
        if places != list(range(len(order))):
            yield shuffle(shuffle(*term.args, mask=order), mask=places)


@computed(zext, samples=samples.extended_shuffles)
def extend_by_interleaving_zeros(term: Term, view: View) -> Iterator[Term]:
    (narrow,), zero = term.args, from_bits(0, term.args[0].type.element)
    for picked in view.spellings(narrow) if narrow.type.lanes and narrow.type.bits > 1 else ():
        if picked.op is SHUFFLE and len(picked.args) == 1 and picked.args[0].type.lanes:
            padding = [(zero, 0)] * (term.type.bits // narrow.type.bits - 1)
            lanes = [each for lane in lanes_of(picked) for each in (lane, *padding)]
            spread = assemble(lanes, narrow.type.with_lanes(len(lanes)))
            yield bitcast(spread, term.type)
            if spread.op is SHUFFLE and len(padding) == 1:
                source, mask = picked.args[0], spread.attrs[0]
                zeros = [source.type.lanes + max(mask[place & ~1], 0) for place in range(len(mask))]
                indices = [index if index >= 0 else zeros[place] for place, index in enumerate(mask)]
                yield bitcast(shuffle(source, from_bits(0, source.type), mask=indices), term.type)


RULES = RuleSet.of(above_constant_is_at_least, pack_then_permute, extend_by_interleaving_zeros)

# Lowerings


@computed(trunc, samples=samples.truncations)
def trunc_by_shuffle(term: Term, _: View) -> Iterator[Term]:
    (wide,), lanes = term.args, term.type.lanes
    if lanes and term.type.bits > 1 and holds(wide.type):
        step = wide.type.bits // term.type.bits
        yield take(bitcast(wide, term.type.with_lanes(lanes * step)), range(0, lanes * step, step))


@computed(SHUFFLE, samples=samples.permutations)
def shuffle_across_halves(term: Term, _: View) -> Iterator[Term]:
    """Most shuffles stay within 128 bits, so lanes that cross come from a copy whose halves are the other way round."""
    source, half = term.args[0], 128 // term.type.bits
    if (
        len(term.args) > 1
        or term.type.bits == 1
        or not source.type.lanes
        or not (holds(source.type) and holds(term.type))
    ):
        return
    mask = term.attrs[0]
    if any(index >= 0 and index // half != place // half for place, index in enumerate(mask)):
        count = half if term.type.size <= 128 else 2 * half
        swapped = shuffle(
            source,
            mask=[
                (place + half) % (2 * half) if (place + half) % (2 * half) < source.type.lanes else 0
                for place in range(count)
            ],
        )
        crossed = [
            (source, index) if index // half == place // half else (swapped, (index + half) % (2 * half))
            for place, index in enumerate(mask)
        ]
        zero = from_bits(0, term.type.element), 0
        yield assemble([lane if index >= 0 else zero for lane, index in zip(crossed, mask, strict=True)], term.type)


@computed(EXTRACT_ELEMENT, INSERT_ELEMENT, samples=samples.lane_moves(i32))
def reach_lane_in_its_half(term: Term, _: View) -> Iterator[Term]:
    vector, half = term.args[0], 128 // term.args[0].type.bits
    if not moves_lanes(term) or vector.type.lanes <= half or (index := term.args[-1].attrs[0]) >= vector.type.lanes:
        return
    halves = [take(vector, range(half)), take(vector, range(half, vector.type.lanes))]
    if term.op is EXTRACT_ELEMENT:
        yield extract_element(halves[index // half], index % half)
    else:
        halves[index // half] = insert_element(halves[index // half], term.args[1], index % half)
        yield shuffle(*halves, mask=range(vector.type.lanes))


@rule(types=(f32, f64))
def fptosi_sat_by_conversion(x: Float, to: AnyInt) -> Equation | None:
    if to.bits > 64:
        return None
    wide = i64 if to is i64 else i32
    converted = resize(fptosi_or_least(select(flt(x, to.min_signed), to.min_signed, x), wide), to)
    return equal(
        fptosi_sat(x, to), select(unordered(x, x), 0, select(fle(to.max_signed + 1, x), to.max_signed, converted))
    )


@rule(types=(f32, f64))
def fptoui_sat_by_conversion(x: Float, to: AnyInt) -> Equation | None:
    if to.bits > 64:
        return None
    wide, positive = i64 if to is i64 else i32, select(flt(0, x), x, 0)
    converted = fptosi_or_least(positive, wide)
    if to is wide:  # the top bit is out of the signed conversion's reach
        converted |= fptosi_or_least(positive + to.min_signed, wide) & converted >> to.bits - 1
    return equal(fptoui_sat(x, to), select(fle(to.max_unsigned + 1, x), -1, resize(converted, to)))


LOWERINGS = RuleSet.of(
    trunc_by_shuffle, shuffle_across_halves, reach_lane_in_its_half, fptosi_sat_by_conversion, fptoui_sat_by_conversion
)

# Open results


def _amount(term: Term) -> Term:
    """Scalar shifts wrap their amount, and vector shifts do not."""
    (amount,), bits = term.args, term.type.bits
    return amount if term.type.lanes or bits < 8 or bits & bits - 1 else amount & max(bits, 32) - 1


def _to_integer(term: Term) -> Term:
    bits = term.type.bits + (term.op is fptoui)
    if bits > 64 or (bits > 32 and term.type.lanes) or term.args[0].type.element not in (f32, f64):
        return (fptoui_sat if term.op is fptoui else fptosi_sat)(term.args[0], term.type)
    return resize(fptosi_or_least(term.args[0], i32 if bits <= 32 else i64), term.type)


def _extreme(term: Term) -> Term:
    a, b = term.args if term.args[0].op is not CONST else reversed(term.args)
    ordered = select(flt(a, b) if term.op is minnum else flt(b, a), a, b)
    return select(unordered(b, b), a, ordered)


COMMITMENTS: dict[Op, Callable[[Term], Term]] = {
    shift_amount: _amount,
    fptosi: _to_integer,
    fptoui: _to_integer,
    minnum: _extreme,
    maxnum: _extreme,
    fmuladd: lambda term: (
        fma(*term.args) if term.type.element in (f32, f64) else term.args[0] * term.args[1] + term.args[2]
    ),
}
