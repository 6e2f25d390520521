"""NEON instructions whose operands and results differ in width."""

from collections.abc import Callable, Iterator

from eqsel import terms as T
from eqsel.rules.conditions import fits, half, not_negative
from eqsel.terms import Term, Type, ashr, lshr, sext, trunc, zext
from eqsel.terms import fixed_point as F
from eqsel.terms.op import LaneOp
from eqsel.terms.term import constant_lanes, substitute, variables

from ..instruction import Instruction, Output, operands
from ..operands import OperandClass
from . import immediates as I
from .registers import REPEATED, SPREAD, VEC, addressing_operand, is_spreadable, plain
from .vectors import by_element, high_half_of, is_integers, lanes_view

SIGNS = {"u": zext, "s": sext}
HALVES = {"": 64, "2": 128}  # Each instruction's twin reads or writes the high half, and names the whole register.


def _is_wide(t: Type) -> bool:
    return is_integers(t) and t.bits > 8


def widened(extension: LaneOp, twin: str) -> OperandClass:
    """Returns a value that is the extension of one half of a register. The syntax is that register."""
    return addressing_operand(f"{extension} of a {'high' if twin else 'low'} half", "v1", is_partial=True)


def _twins(t: Type) -> dict[str, int]:
    return HALVES if t.size == 128 else {"": 64}


def halves(t: Type) -> Iterator[Instruction]:
    if not _is_wide(t):
        return
    (a,) = operands(half(t), "a")
    sources = [("", a, VEC)]
    if t.size == 128:
        sources += [("2", high_half_of(a), VEC), ("2", a, REPEATED)]
    for extension, other in ((zext, sext), (sext, zext)):
        for twin, source, form in sources:
            (whole,) = variables([source])
            yield plain("$a:v", extension(source, t), d=widened(extension, twin), a=form)
            yield plain("$a:v", extension(source, t), d=widened(other, twin), a=form, when=not_negative(whole))


def narrow_constant(term: Term) -> Iterator[Instruction]:
    """This is a custom selector: a constant that is the extension of a narrower one."""
    t = term.type
    if _is_wide(t):
        lanes, narrow = constant_lanes(term), half(t)
        for extension, read in ((zext, int), (sext, t.signed)):
            least = narrow.min_signed if extension is sext else 0
            if all(0 <= read(lane) - least <= narrow.max_unsigned for lane in lanes):
                given = {"k": T.from_bits(lanes, narrow)}
                for twin in _twins(t):
                    yield plain("$k:v", term, d=widened(extension, twin), k=REPEATED if twin else VEC, given=given)


def extensions(t: Type) -> Iterator[Instruction]:
    if not _is_wide(t):
        return
    (a,), (k,), d = operands(half(t), "a"), operands(t, "k"), f"$d:{lanes_view(t, 128)}"
    whole, zeros = lanes_view(a.type, 128), {"z": T.from_bits(0, a.type.with_lanes(256 // t.bits))}
    for twin, size in _twins(t).items():
        source, view = high_half_of(a) if twin else a, f"$a:{lanes_view(a.type, size)}"
        for sign, extension in SIGNS.items():
            wide = extension(source, t)
            yield plain(f"{sign}shll{twin} {d}, {view}, #0", wide)
            yield plain(f"{sign}shll{twin} {d}, {view}, #$k", wide << k, k=I.among(range(a.type.bits)))
            yield plain(f"shll{twin} {d}, {view}, #{a.type.bits}", wide << a.type.bits)
        yield plain(f"zip{twin or 1} $d:{whole}, $a:{whole}, $z", zext(source, t), given=zeros)


def long_results(t: Type) -> list[tuple[str, Term, str]]:
    """Lists the name, meaning and overwritten operand of each operation that NEON and SVE do on extended halves."""
    a, b, c = operands(t, "abc")
    results = [("addl", a + b, ""), ("subl", a - b, ""), ("mull", a * b, "")]
    return [*results, ("mlal", c + a * b, "c"), ("mlsl", c - a * b, "c")]


def long_arithmetic(t: Type) -> Iterator[Instruction]:
    if not _is_wide(t):
        return
    (a, b, c), (x, y), whole = operands(t, "abc"), operands(half(t), "ab"), lanes_view(t, 128)
    for sign, extension in SIGNS.items():
        difference = F.uabd if extension is zext else F.sabd
        for twin, size in _twins(t).items():
            form, lanes = widened(extension, twin), lanes_view(x.type, size)[1:]
            for name, result, tied in long_results(t):
                yield plain(f"{sign}{name}{twin} $d:{whole}, $a{lanes}, $b{lanes}", result, a=form, b=form, tied=tied)
                if name[0] == "m":
                    for lane in by_element(x.type):
                        product = substitute([result], {b: extension(y, t)})[0]
                        yield plain(f"{sign}{name}{twin} $d:{whole}, $a{lanes}, $b", product, a=form, b=lane, tied=tied)
            yield plain(f"{sign}addw{twin} $d:{whole}, $a:{whole}, $b{lanes}", a + b, b=form)
            yield plain(f"{sign}subw{twin} $d:{whole}, $a:{whole}, $b{lanes}", a - b, b=form)
            absolute = zext(difference(*(map(high_half_of, (x, y)) if twin else (x, y))), t)
            yield plain(f"{sign}abdl{twin} $d:{whole}, $a:v{lanes}, $b:v{lanes}", absolute)
            yield plain(f"{sign}abal{twin} $d:{whole}, $a:v{lanes}, $b:v{lanes}", c + absolute, tied="c")
        low = lanes_view(x.type, 64)
        yield plain(f"{sign}mull $d:{whole}, $a:{low}, $b:{low}", extension(x, t) * extension(y, t))
        if t.bits == 64:  # These lanes have no multiplication of their own.
            syntax = f"xtn $t:{low}, $a:{whole}; xtn $d:{low}, $b:{whole}; {sign}mull $d:{whole}, $t:{low}, $d:{low}"
            yield plain(syntax, a * b, when=fits(x.type, extension, a, b), also=[Output("t", t, VEC)])


def high_products(t: Type) -> Iterator[Instruction]:
    if not is_integers(t) or t.bits == 64:
        return
    (a, b), wide = operands(t, "ab"), lanes_view(t.with_bits(2 * t.bits), 128)
    low, whole = lanes_view(t, 64), lanes_view(t, 128)
    for sign, op in (("u", T.umulh), ("s", T.smulh)):
        first = f"{sign}mull $d:{wide}, $a:{low}, $b:{low}"
        if t.size <= 64:
            yield plain(f"{first}; uzp2 $d:{whole}, $d:{whole}, $d:{whole}", op(a, b))
        else:
            syntax = f"{sign}mull2 $t:{wide}, $a, $b; {first}; uzp2 $d, $d, $t"
            yield plain(syntax, op(a, b), also=[Output("t", t, VEC)], early=True)


def narrowings(x: Term, y: Term, n: Term) -> Iterator[tuple[str, str, Term, Term | None]]:
    """Yields the name, sources, meaning and condition of each way to halve the lanes of `x`."""
    to = half(x.type).element
    saturations: dict[str, Callable[..., Term]] = {"sq{}n": T.truncate_ssat_s, "sq{}un": T.truncate_ssat_u}
    yield from ((name.format("xt"), "$x", op(x, to), None) for name, op in saturations.items())
    yield "uqxtn", "$x", T.truncate_usat_u(x, to), None
    for stem, logical, arithmetic in (("shr", lshr, ashr), ("rshr", F.lshr_round, F.ashr_round)):
        yield from ((f"{stem}n", "$x, #$n", trunc(shift(x, n), to), None) for shift in (logical, arithmetic))
        yield f"uq{stem}n", "$x, #$n", T.truncate_usat_u(logical(x, n), to), None
        for name, op in saturations.items():
            yield name.format(stem), "$x, #$n", op(arithmetic(x, n), to), None
            yield name.format(stem), "$x, #$n", op(logical(x, n), to), not_negative(x)
    for name, result in (("add", x + y), ("sub", x - y)):
        yield f"{name}hn", "$x, $y", trunc(lshr(result, to.bits), to), None
        yield f"r{name}hn", "$x, $y", trunc(F.lshr_round(result, to.bits), to), None


def narrowing(t: Type) -> Iterator[Instruction]:
    if not is_integers(t) or t.bits == 64 or 64 < t.size < 128:
        return
    narrow = t if t.size <= 64 else t.with_lanes(t.lanes // 2)
    wide, amount = narrow.with_bits(2 * t.bits), I.among(range(1, t.bits + 1))
    (x, y, n), (a,), whole = operands(wide, "xyn"), operands(narrow, "a"), lanes_view(wide, 128)
    for name, sources, meaning, when in [("xtn", "$x", trunc(x, t.element), None), *narrowings(x, y, n)]:
        sources = sources.replace("$x", f"$x:{whole}").replace("$y", f"$y:{whole}")
        if t is narrow:
            yield plain(f"{name} $d, {sources}", meaning, when=when, n=amount)
        else:
            yield plain(f"{name}2 $d, {sources}", T.concat(a, meaning), when=when, n=amount, tied="a")
    lanes = lanes_view(t, 128)
    for name, part in (("uzp1", lambda x: x), ("uzp2", lambda x: lshr(x, t.bits))):
        first, second = (trunc(part(each), t.element) for each in (x, y))
        if t is narrow:
            yield plain(f"{name} $d:{lanes}, $x:{lanes}, $x:{lanes}", first)
        else:
            yield plain(f"{name} $d, $x:{lanes}, $y:{lanes}", T.concat(first, second))


def spreading(t: Type) -> Iterator[Instruction]:
    """A vector of under 64 bits is passed with its lanes widened to fill them, so it may stay that way."""
    if not is_spreadable(t):
        return
    (a,), wide = operands(t, "a"), t.with_bits(64 // t.lanes)
    views = [lanes_view(t.with_bits(bits), 64) for bits in (8, 16) if t.bits <= bits < wide.bits]

    def steps(name: str, views: list[str]) -> str:
        sources = ["$a", *["$d"] * len(views)]
        return "; ".join(
            f"{name} $d:{v}, {source}:{v}, {source}:{v}" for v, source in zip(views, sources, strict=False)
        )

    yield plain(steps("zip1", views), a, d=SPREAD)
    yield plain(steps("uzp1", views[::-1]), a, a=SPREAD)
    (b,), gap = operands(wide, "a"), wide.bits - t.bits
    yield plain("", trunc(b, t), d=SPREAD)
    yield plain("and $d:v.8b, $a:v.8b, $k:v.8b", zext(a, wide), a=SPREAD, given={"k": T.const(t.max_unsigned, wide)})
    yield plain(f"shl $d, $a:{lanes_view(wide)}, #{gap}; sshr $d, $d, #{gap}", sext(a, wide), a=SPREAD)
    if t.bits == 16:
        (narrow,) = operands(t.with_bits(8), "a")
        yield plain("", trunc(a, narrow.type), d=SPREAD, a=SPREAD)
        yield plain("bic $d:v.4h, #255, lsl #8", zext(narrow, t), d=SPREAD, a=SPREAD, tied="a")
        yield plain("shl $d, $a:v.4h, #8; sshr $d, $d, #8", sext(narrow, t), d=SPREAD, a=SPREAD)
