"""The mechanisms for fixed vectors: their code is right, and its cost does not depend on the variant."""

from functools import reduce as reduce_left

import pytest

from eqsel import (
    ZERO_LANE,
    add,
    concat,
    const,
    eq,
    extract_element,
    i8,
    i16,
    i32,
    i64,
    load,
    lshr,
    memory,
    ne,
    optimize,
    or_,
    ptr,
    ptradd,
    reduce,
    sdiv,
    select,
    sext,
    shuffle,
    sle,
    slt,
    smax,
    smin,
    splat,
    store,
    trunc,
    uadd_sat,
    udiv,
    ult,
    umax,
    umin,
    var,
    vec,
    zext,
)
from eqsel.rules.analysis.lanes import take

from support.differential import assert_right

PROFILES = ("x86-64-v2", "x86-64-v3", "icelake-server", "aarch64")
p, q = var("p", ptr), var("q", ptr)


def transposed(element, rows, columns):
    whole = concat(*[var(f"r{at}", vec(columns, element)) for at in range(rows)])
    return shuffle(whole, mask=[row * columns + column for column in range(columns) for row in range(rows)])


def with_alpha():
    pixels = load(memory, p, vec(48, i8))
    return shuffle(pixels, const(255, i8), mask=[at // 4 * 3 + 2 - at % 4 if at % 4 < 3 else 48 for at in range(64)])


def taps():
    a, b, c = (zext(load(memory, ptradd(p, at), vec(16, i8)), i16) for at in range(3))
    return trunc(lshr(a * 3 + b * 10 + c * 3 + 8, 4), i8)


@pytest.mark.parametrize("profile", PROFILES)
def test_moves_of_many_registers_and_of_overlapping_loads_are_right(profile):
    set_bytes = shuffle(var("x", vec(16, i8)), mask=[2, 1, 0, ZERO_LANE] * 4) | const([0, 0, 0, 255] * 4, vec(16, i8))
    shapes = ((i16, 8, 8), (i8, 4, 16), (i32, 4, 4), (i8, 4, 8))
    stored = [store(memory, q, each) for each in (*(transposed(*shape) for shape in shapes), with_alpha(), taps())]
    assert_right([optimize(each, profile) for each in (*stored, set_bytes)], 8)


def test_a_transpose_shares_its_stages():
    program = optimize(store(memory, q, transposed(i16, 8, 8)), "aarch64")
    assert sum(each.mnemonic[:3] in ("zip", "uzp", "trn") for each in program.instructions) == 24


def _means():
    a, b = (var(name, vec(16, i8)) for name in "ab")
    for wide in (i16, i32):
        x, y = zext(a, wide), zext(b, wide)
        yield from (trunc(each, i8) for each in (lshr(x + y + 1, 1), udiv(y + (x + 1), 2), sdiv(1 + y + x, 2)))
    yield (a | b) - lshr(a ^ b, 1)


def _saturations():
    x = var("x", vec(8, i16))
    for y in (x, sext(x, i32)):
        by_selects = select(slt(y, 0), 0, select(slt(255, y), 255, y))
        by_one_test = select(ult(y, 256), y, select(slt(y, 0), const(0, y.type), 255))
        yield from (trunc(each, i8) for each in (smin(smax(y, 0), 255), smax(smin(y, 255), 0), by_selects, by_one_test))
        yield trunc(umin(smax(y, 0), 255), i8)


def _weighted_pairs():
    x = var("x", vec(16, i8))
    for wide in (i16, i32):
        for even, odd in (
            [shuffle(zext(x, wide), mask=range(at, 16, 2)) for at in (0, 1)],
            [zext(shuffle(x, mask=range(at, 16, 2)), wide) for at in (0, 1)],
        ):
            totals = (even * 16 + odd * 3, (odd + odd + odd) + (even << 4))
            yield from (each if wide is i16 else trunc(each, i16) for each in totals)


def _totals():
    x = var("x", vec(4, i32))
    halves = x + shuffle(x, mask=[2, 3, 0, 1])
    a, b, c, d = (extract_element(x, place) for place in range(4))
    yield extract_element(halves + shuffle(halves, mask=[1, 0, 3, 2]), 0)
    yield from (a + b + c + d, (d + a) + (b + c))


def _orders():
    x, y = (var(name, vec(4, i32)) for name in "xy")
    tests = (slt(x, y), ne(smin(x, y), y), ne(smax(x, y), x), slt(smin(x, y), y), ~sle(y, x))
    yield from (sext(each, i32) for each in tests)


@pytest.mark.parametrize("profile", ["x86-64-v3", "aarch64"])
@pytest.mark.parametrize("variants", [_means, _saturations, _weighted_pairs, _totals, _orders])
def test_cost_does_not_depend_on_the_variant(variants, profile):
    cycles = [optimize(each, profile).cost.cycles for each in variants()]
    assert len(set(cycles)) == 1, cycles


def _channels(x, count):
    return [shuffle(x, mask=range(first, x.type.lanes, count)) for first in range(count)]


def _woven(*parts):
    lanes, count = parts[0].type.lanes, len(parts)
    return shuffle(*parts, mask=[at % count * lanes + at // count for at in range(lanes * count)])


def _idioms():
    """Yields a term, a profile, and an instruction that only the good code has."""
    words, a, b = var("w", vec(32, i16)), var("a", vec(64, i8)), var("b", vec(64, i8))
    x, y, long = var("x", vec(8, i32)), var("y", vec(8, i32)), var("z", vec(32, i32))
    red, green, blue = _channels(load(memory, p, vec(48, i8)), 3)
    yield ult(reduce(words, by=or_), 128), "x86-64-v3", "vptest"
    yield reduce(select(slt(x, y), const([1 << at for at in range(8)], x.type), 0), by=add), "x86-64-v3", "vmovmskps"
    yield reduce(sext(a, i32) * sext(b, i32), by=add), "x86-64-v3", "vpmaddubsw"
    yield trunc(smin(smax(long, -128), 127), i8), "x86-64-v3", "vpermd"
    yield trunc(udiv(zext(take(words, range(16)) << 4, i32) + 1664, 3329), i16), "x86-64-v3", "vpmulhuw"
    yield store(memory, q, _woven(blue, green, red, const(255, red.type))), "aarch64", "st4"
    yield zext(red, i16) * 66 + zext(green, i16) * 129 + zext(blue, i16) * 25, "aarch64", "ld3"
    yield reduce_left(umin, _channels(load(memory, p, vec(64, i8)), 4)), "aarch64", "ld4"


@pytest.mark.parametrize(("term", "profile", "mnemonic"), list(_idioms()), ids=[row[2] for row in _idioms()])
def test_an_idiom_gets_its_instruction(term, profile, mnemonic):
    program = optimize(term, profile)
    assert mnemonic in [line.mnemonic for line in program.instructions]
    assert_right([program], 8)


def _gains():
    """Yields a name, a term, a profile and the cycles that it may take."""
    a, b = (var(name, vec(16, i8)) for name in "ab")
    c, d = (var(name, vec(32, i8)) for name in "cd")
    v, w, u = (var(name, vec(16, i16)) for name in "vwu")
    x, y, z = (sext(each, i32) for each in (v, w, u))
    long, (m, n) = var("long", vec(16, i32)), (var(name, vec(4, i64)) for name in "mn")
    left, right = _channels(x, 2)
    step, square = splat(var("s", i32), vec(8, i32)), sext(a, i32) - sext(b, i32)
    v3, v4, neon = "x86-64-v3", "x86-64-v4", "aarch64"

    def saturated(wide):
        return trunc(smin(smax(wide, -32768), 32767), i16)

    yield "truncated product", trunc(lshr(x * y, 13), i16), v3, 4
    yield "truncated fraction", trunc(lshr(x * sext(w | 1, i32), 15), i16), "aarch64-sve2", 1
    yield "large fraction", trunc(lshr(x * 50000, 16), i16), v3, 1
    yield "rounded fraction", trunc(lshr(zext(v & 2047, i32) * 3329 + 1024, 11), i16), v3, 1.25
    yield "product less from a sum", saturated(z - (x * y + 16384 >> 15)), v3, 1
    yield "byte times a fraction", trunc(sext(c, i16) * 45 + 64 >> 7, i8), v3, 3
    yield "signed bytes", trunc(smin(sext(c, i16) * sext(d, i16) + 64 >> 7, 127), i8), v3, 5
    yield "limited sum", trunc(umin(zext(v, i32) + zext(w, i32), 255), i8), neon, 2
    yield "small squares", trunc(umin(square * square + zext(v, i32), 9999), i16), v3, 2.5
    yield "moved clamp", trunc(smin(smax(long >> 9, -135), 120), i8) + 7, v4, 2
    yield "range test", sext(ult(long + -900, 50), i8), "x86-64-v2", 4
    yield "top field", trunc(lshr(long, 27), i8), neon, 2.5
    yield "small maximum", ult(reduce(v, by=umax), 2048), v3, 1
    yield "woven means", trunc(lshr(_woven(left - right, left + right), 1), i16), neon, 3
    yield "nibbles", uadd_sat(_woven(lshr(a, 4), a & 15), 250), v3, 2
    yield "first channel", zext(a, i16) * zext(take(a, [at & -4 for at in range(16)]), i16), v3, 2
    yield "three signs", select(eq(v, 0), 0, select(slt(v, 0), -w, w)), "riscv64", 3
    yield "opposite differences", select(slt(v, 0), w + -9, 9 - w), v3, 1.25
    yield "both extremes", concat(umin(m, n), umax(m, n)), neon, 3
    yield "last butterfly", abs((v >> 3) + (w >> 3)) + u + abs((v >> 3) - (w >> 3)), v3, 2.5
    yield "shared splat", (take(long, range(8)) & step) + splat(lshr(step.args[0], 1), step.type), v3, 2
    yield "swapped bytes", long & 0x00FF_00FF | lshr(long, 16) & 0xFF00 | long << 16 & -0x0100_0000, "riscv64", 4


@pytest.mark.parametrize(("term", "profile", "cycles"), [row[1:] for row in _gains()], ids=[row[0] for row in _gains()])
def test_a_gain_is_kept(term, profile, cycles):
    program = optimize(term, profile)
    assert program.cost.cycles <= cycles
    assert_right([program], 8)


@pytest.mark.parametrize("profile", PROFILES)
def test_a_sum_of_sign_bits_is_right(profile):
    """A rule once asked the e-graph about a comparison that it had only just built."""
    a, b = (var(name, vec(16, i16)) for name in "ab")
    assert_right([optimize(reduce(zext(lshr(a ^ b, 15), i32), by=add), profile)], 8)
