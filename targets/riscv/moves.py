"""Instructions that move lanes, other than for the constant shuffles of fixed vectors."""

from collections.abc import Iterator

from eqsel import terms as T
from eqsel.rules.analysis.scalable import tidied
from eqsel.terms import Term, Type, extract_element, i16, i32, i64, insert_element, ult, var
from eqsel.terms.predication import splice_within
from eqsel.terms.term import CONST
from eqsel.terms.vector import INSERT_SUBVECTOR

from ..instruction import SEPARATOR, Instruction, Output, operands
from ..operands import OperandClass, immediate
from .configuration import ANY_LENGTH, lane_count, under
from .registers import (
    FPR,
    SECOND_SCRATCH,
    SIGN,
    UIMM5,
    VEC,
    ZERO,
    define,
    fills_its_group,
    group_size,
    holds,
    multiplier,
)

INDEX = SECOND_SCRATCH


def copy(to: str, source: str, t: Type) -> str:
    return f"vmv{group_size(t)}r.v {to}, {source}{under(t, None, 'valid')}"


def _scalar_kinds(t: Type) -> tuple[str, str, OperandClass]:
    """Returns the letters that name a scalar in a mnemonic, and the form that it comes out in."""
    return ("f", "f", FPR) if t.is_float else ("", "x", SIGN)


def lanes(t: Type) -> Iterator[Instruction]:
    if not t.lanes or t.bits == 1:
        return
    (a,), s, k, (f, x, out) = operands(t, "a"), var("s", t.element), var("k", i64), _scalar_kinds(t)
    single, scratch = under(t.element.with_lanes(1), ANY_LENGTH, "width"), [Output("t", t, VEC)]
    in_range = ult(k, t.lanes)
    yield define(f"v{f}mv.{x}.s $d, $a{single}", extract_element(a, 0), d=out)
    yield define(f"v{f}mv.s.{x} $d, $s{single} tu", insert_element(a, s, 0), tied="a")
    for lane in range(1, min(t.lanes, 31)):
        # Only the registers up to the lane's own need to slide.
        low = t.with_lanes(1 << lane.bit_length())
        slide = f"vslidedown.vi $t, $a, {lane}{under(low, 1)}; v{f}mv.{x}.s $d, $t{single}"
        yield define(slide, extract_element(a, lane), d=out, also=[Output("t", low, VEC)])
        slide = f"v{f}mv.s.{x} $t, $s{single}; vslideup.vi $d, $t, {lane}{under(low, lane + 1, 'tu')}"
        yield define(slide, insert_element(a, s, lane), tied="a", also=[Output("t", low, VEC)])
    fetch = f"vslidedown.vx $t, $a, $k{under(t, 1)}; v{f}mv.{x}.s $d, $t{single}"
    # Sliding in from past the end gives zeros, but a fixed vector may end before its registers do.
    yield define(fetch, extract_element(a, k), d=out, also=scratch, when=None if fills_its_group(t) else in_range)
    place = f"v{f}mv.s.{x} $t, $s{single}; addi {INDEX}, $k, 1; vslideup.vx $d, $t, $k{under(t, INDEX, 'tu')}"
    yield define(place, insert_element(a, s, k), tied="a", also=scratch, when=in_range)
    gathers = {"vrgather": t.with_bits(t.bits)}
    if holds(t.with_element(i16)) and t.bits != 16:
        gathers["vrgatherei16"] = t.with_element(i16)
    for name, index in gathers.items():
        indices = var("i", index)
        when = None if fills_its_group(t) else ult(indices, t.lanes)
        yield define(f"{name}.vv $d, $a, $i{under(t)}", T.permute(a, indices), early=True, when=when)
    first = immediate("first lanes", lambda lane, _: lane if lane < min(t.lanes, 32) else None, sample="0")
    yield define(f"vrgather.vi $d, $a, $k{under(t)}", T.splat(extract_element(a, k), t), k=first, early=True)


def _lane_count(lanes: int) -> str:
    return SEPARATOR.join(lane_count(INDEX, lanes))


def scalable_halves(t: Type) -> Iterator[Instruction]:
    """A half that is whole registers is copied, and a smaller one slides."""
    if not fills_its_group(t) or t.bits == 1 or t.lanes == 1:
        return
    half = t.with_lanes(t.lanes // 2, True)
    (whole,), (a, b), high = operands(t, "a"), operands(half, "ab"), group_size(half)
    low_half, high_half = (T.extract_subvector(whole, half, index=at) for at in (0, half.lanes))
    if multiplier(half) >= 1:
        yield define(copy("$d", "$a", half), low_half)
        yield define(copy("$d", f"$a:{high}", half), high_half)
        yield define(f"{copy('$d', '$a', half)}; {copy(f'$d:{high}', '$b', half)}", T.concat(a, b), early=True)
    else:
        yield define("", low_half)
        count = _lane_count(half.lanes)
        yield define(f"{count}; vslidedown.vx $d, $a, {INDEX}{under(t)}", high_half)
        yield define(f"{count}; vslideup.vx $d, $b, {INDEX}{under(t)}", T.concat(a, b), tied="a", early=True)
    if t.bits < 64:
        for odd in (0, 1):
            yield define(every_other("$d", "$a", half, odd), T.deinterleave(whole, odd=odd), early=True)
        yield define(interleaving("$d", "$a", "$b", half), T.interleave(a, b), early=True)


def scalable_parts(t: Type) -> Iterator[Instruction]:
    """A part that is whole registers is one copy, however many times the whole was halved for it."""
    if not fills_its_group(t) or t.bits == 1 or multiplier(t) < 1:
        return
    size = group_size(t)
    for count in (2, 4, 8):
        if count > 2 and count * size <= 8:
            for at in range(count):
                part = T.extract_subvector(var("a", t.with_lanes(count * t.lanes, True)), t, index=at * t.lanes)
                yield define(copy("$d", f"$a:{at * size}", t), tidied(part))
        if count <= size:
            for at in range(count):
                b = var("b", t.with_lanes(t.lanes // count, True))
                inserted = T.insert_subvector(var("a", t), b, index=at * b.type.lanes)
                yield define(copy(f"$d:{at * size // count}", "$b", b.type), tidied(inserted), tied="a")


def reversals(t: Type) -> Iterator[Instruction]:
    """Reverses each register of a group by itself, into the opposite one."""
    if fills_its_group(t) and (size := group_size(t)) > 1:
        one = t.with_lanes(t.lanes // size, True)
        places, gather = one.with_bits(max(t.bits, 16)), "vrgather" + ("ei16" if t.bits == 8 else "")
        lines = [_lane_count(one.lanes), f"addi {INDEX}, {INDEX}, -1", f"vid.v $i{under(places)}"]
        lines.append(f"vrsub.vx $i, $i, {INDEX}{under(places)}")
        lines += [f"{gather}.vv $d:{size - 1 - at}, $a:{at}, $i{under(one)}" for at in range(size)]
        yield define(SEPARATOR.join(lines), T.reverse(var("a", t)), also=[Output("i", places, VEC)], early=True)


def lookups(t: Type) -> Iterator[Instruction]:
    """A table that fits one register serves each register of a group in turn, for far less than the group's gather."""
    if t.element is T.i8 and t.lanes in (32, 64, 128) and not t.scalable:
        indices, whole = var("i", t), under(t.with_lanes(8, True))
        syntax = SEPARATOR.join(f"vrgather.vv $d:{at}, $a, $i:{at}{whole}" for at in range(group_size(t)))
        yield define(syntax, T.permute(var("a", t.with_lanes(16)), indices), early=True, when=ult(indices, 16))


def every_other(to: str, source: str, half: Type, odd: int) -> str:
    """Each pair of lanes is one of twice the width."""
    if odd * half.bits < 32:
        return f"vnsrl.wi {to}, {source}, {odd * half.bits}{under(half)}"
    return f"li {INDEX}, {half.bits}; vnsrl.wx {to}, {source}, {INDEX}{under(half)}"


def interleaving(to: str, a: str, b: str, half: Type) -> str:
    """Interleaves as a + b + b * (2**width - 1), at twice the width."""
    return f"vwaddu.vv {to}, {a}, {b}{under(half)}; li {INDEX}, -1; vwmaccu.vx {to}, {INDEX}, {b}{under(half)}"


def splices(term: Term) -> Iterator[Instruction]:
    (offset,), t = term.attrs, term.type
    if t.bits > 1 and 0 < abs(offset) <= min(t.lanes, 31):
        rest = f"{_lane_count(t.lanes)}; addi {INDEX}, {INDEX}, {-abs(offset)}"
        if offset > 0:
            down, up = f"vi $d, $a, {offset}", f"vx $d, $b, {INDEX}"
        else:
            down, up = f"vx $d, $a, {INDEX}", f"vi $d, $b, {-offset}"
        yield define(f"{rest}; vslidedown.{down}{under(t)}; vslideup.{up}{under(t)}", term, early=True)


def splices_within(t: Type) -> Iterator[Instruction]:
    """The first vector's lanes slide down, and the second's slide up to where those end."""
    if not t.lanes or t.bits == 1:
        return
    (a, b), (s, n, k), down = operands(t, "ab"), operands(i32, "snk"), under(t)
    back = immediate("-31..-1", lambda bits, _: -i32.signed(bits) if -32 < i32.signed(bits) < 0 else None)
    up = f"vslideup.vx $d, $b, {INDEX}{under(t)}"
    syntax = f"vslidedown.vx $d, $a, $s{down}; subw {INDEX}, $n, $s; {up}"
    yield define(syntax, splice_within(a, b, s, n), s=ZERO, early=True)
    syntax = f"vslidedown.vi $d, $a, $s{down}; addiw {INDEX}, $n, -$s; {up}"
    yield define(syntax, splice_within(a, b, s, n), s=UIMM5, early=True)
    syntax = f"addiw {INDEX}, $n, -$k; vslidedown.vx $d, $a, {INDEX}{down}; vslideup.vi $d, $b, $k{down}"
    yield define(syntax, splice_within(a, b, n + k, n), k=back, early=True)


def fixed_parts(term: Term) -> Iterator[Instruction]:
    """A fixed vector lies in its registers as the first lanes of a scalable one do."""
    whole, part = term.args[0].type, term.args[-1].type if term.op is INSERT_SUBVECTOR else term.type
    if term.attrs == (0,) and whole.scalable and not part.scalable and part.bits > 1 and part.lanes <= 2 * whole.lanes:
        if term.op is INSERT_SUBVECTOR:
            yield define(f"vmv.v.v $d, $b{under(part, None, 'tu')}", term, tied="a")
        else:
            yield define("" if group_size(part) == group_size(whole) else copy("$d", "$a", part), term)


def bitcasts(term: Term) -> Iterator[Instruction]:
    (source,), t = term.args, term.type
    if source.op is CONST:
        return
    if source.type.lanes and t.lanes:
        if group_size(source.type) == group_size(t):
            yield define("", term)
    elif t.lanes:
        yield define(f"vmv.s.x $d, $a{under(source.type.with_lanes(1), ANY_LENGTH, 'width')}", term)
    else:
        yield define(f"vmv.x.s $d, $a{under(t.with_lanes(1), ANY_LENGTH, 'width')}", term, d=SIGN)
