"""What is particular to RISC-V: register groups, the vector unit's settings, and the extensions."""

import pytest

from eqsel import f16, f32, i1, i8, i16, i32, i64, memory, optimize, ptr, read_llvm, var, vec
from eqsel import terms as t
from eqsel.terms.floating import bits_of

from support.differential import assert_right
from support.programs import mnemonics

p, q = var("p", ptr), var("q", ptr)


def test_small_operands_make_way_for_groups_of_eight():
    bytes_ = [var(name, vec(32, i8)) for name in "abcd"]
    a, b, c, d = (t.zext(each, i32) for each in bytes_)
    total = (a + 70000) * (b + 80000)
    wide = (total + c * d) * (total + a * d) ^ (total + b * c)
    wanted = t.reduce(wide, by=t.add), t.reduce(bytes_[0] ^ bytes_[1] ^ bytes_[2] ^ bytes_[3], by=t.add)
    assert_right([optimize(wanted, "riscv64")])


def test_independent_work_of_one_width_shares_a_setting():
    narrow, wide = (var("a", vec(4, i16)), var("b", vec(4, i16))), var("c", vec(4, i32))
    total = wide
    for k in (3, 5, 7):
        total ^= t.zext((narrow[0] + k) * narrow[1], i32) + wide
    program = optimize(total, "riscv64")
    assert sum(each.startswith("vset") for each in mnemonics(program)) == 2
    assert_right([program])


@pytest.mark.parametrize("count", [2, 3, 4])
def test_arrays_of_structures(count):
    whole = t.load(memory, p, vec(16 * count, i8))
    fields = [t.shuffle(whole, mask=range(at, 16 * count, count)) + at + 1 for at in range(count)]
    woven = t.shuffle(*fields, mask=[at % count * 16 + at // count for at in range(16 * count)])
    assert_right([optimize(each, "riscv64") for each in (tuple(fields), t.store(memory, q, woven))])


@pytest.mark.parametrize("type_", [vec(8, f16), vec(4, f16, scalable=True)], ids=str)
def test_zvfh_computes_on_halves(type_):
    a, b, x = var("a", type_), var("b", type_), var("x", f16)
    cases = {
        "vfmul.vf": a * t.splat(x, type_),
        "vfwmul.vv": t.fpext(a, f32) * t.fpext(b, f32),
        "vfncvt.f.f.w": t.fptrunc(var("wide", type_.with_element(f32)), f16),
        "vmflt.vv": t.select(t.flt(a, b), a + 1.5, b),
        "vfredosum.vs": t.reduce(a, x, by=t.fadd),
        "vfcvt.f.x.v": t.floor(a),
        "vfmin.vv": t.minimum(a, b),
        "fcvt.h.s": x * x,
    }
    programs = {name: optimize(term, "riscv64+zvfh") for name, term in cases.items()}
    assert [name for name, each in programs.items() if name not in mnemonics(each)] == []
    assert_right(list(programs.values()))


def test_zvbb_and_zicond_are_used_only_when_switched_on():
    a, b, x, y = var("a", vec(4, i32)), var("b", vec(4, i32)), var("x", i64), var("y", i64)
    cases = {
        "vclz.v": t.ctlz(a),
        "vcpop.v": t.ctpop(a),
        "vrev8.v": t.bswap(a),
        "vandn.vv": a & ~b,
        "vror.vi": t.rotl(a, 7),
        "vwsll.vi": t.zext(var("h", vec(4, i16)), i32) << 20,
        "czero.eqz": t.select(var("on", i1), x + y, 0),
    }
    programs = {name: optimize(term, "riscv64+zicond+zvbb") for name, term in cases.items()}
    assert [name for name, each in programs.items() if name not in mnemonics(each)] == []
    assert [name for name, term in cases.items() if name in mnemonics(optimize(term, "riscv64"))] == []
    assert_right(list(programs.values()))


@pytest.mark.parametrize("type_", [vec(4, i32), vec(16, i16), vec(2, i32, scalable=True)], ids=str)
def test_a_read_that_leaves_its_off_lanes_open_gives_its_on_lanes(type_):
    on = var("m", type_.with_bits(1)) & t.lanes_within(var("n", i32) & 1, type_.with_bits(1))
    addresses = t.ptradd(t.splat(p, type_.with_element(ptr)), t.zext(var("i", type_) & 63, i64))
    reads = t.masked_load(memory, p, on, t.undef(type_)), t.gather(memory, addresses, on, t.undef(type_))
    assert_right([optimize(t.select(on, each + 1, var("a", type_)), "riscv64") for each in reads])


@pytest.mark.parametrize("type_", [vec(64, i32), vec(32, i32, scalable=True), vec(4, f16)], ids=str)
def test_an_argument_after_one_that_comes_by_reference(type_):
    a, b = (bits_of(var(name, type_)) for name in "ab")
    assert_right([optimize(t.zext(t.reduce(a ^ b, by=t.add), i64) + var("c", i64), "riscv64")])


def test_scalable_pairs_are_segments():
    whole = t.load(memory, p, vec(8, i16, scalable=True), align=2)
    even, odd = (t.deinterleave(whole, odd=at) for at in (0, 1))
    program = optimize(t.store(memory, q, t.interleave(even + odd, even - odd), align=2), "riscv64", objective="size")
    assert {"vlseg2e16.v", "vsseg2e16.v"} <= set(mnemonics(program))
    assert_right([program])


@pytest.mark.parametrize("offset", [1, -2])
@pytest.mark.parametrize("shape", ["vscale x 4", "4"])
def test_a_splice_within_a_length_is_two_slides(shape, offset):
    v, on = f"<{shape} x i32>", f"<{shape} x i1> splat (i1 true)"
    text = f"""define {v} @f({v} %a, {v} %b, i32 %x) {{
        %y = and i32 %x, 1
        %n = add i32 %y, 3
        %s = call {v} @llvm.experimental.vp.splice({v} %a, {v} %b, i32 {offset}, {on}, i32 %n, i32 3)
        %r = call {v} @llvm.vp.merge({on}, {v} %s, {v} %a, i32 3)
        ret {v} %r
    }}"""
    program = optimize(read_llvm(text)["f"], "riscv64")
    assert [each.partition(".")[0] for each in mnemonics(program) if "slide" in each] == ["vslidedown", "vslideup"]
    assert program.evaluate(a=(1, 2, 3, 4), b=(5, 6, 7, 8), x=0) == (2, 3, 5, 4)
    assert_right([program])


def _settings(program):
    return sum(each.startswith("vset") for each in mnemonics(program))


@pytest.mark.parametrize("type_", [vec(8, i32), vec(2, i32, scalable=True), vec(3, i32, scalable=True)], ids=str)
def test_work_between_accesses_of_one_length_runs_at_that_length(type_):
    on, a = t.lanes_within(var("n", i32) & 1, type_.with_bits(1)), var("a", type_)
    total = t.masked_load(memory, p, on, t.undef(type_), align=4) * a + 3
    only_stored = t.masked_store(memory, q, total, on, align=4)
    also_given = t.masked_store(memory, q, a * a, on, align=4), a * a
    programs = [optimize(each, "riscv64") for each in (only_stored, also_given)]
    assert list(map(_settings, programs)) == [1, 2]
    assert_right(programs)


def test_a_length_is_not_shortened_across_a_change_of_lanes():
    pairs = t.bitcast(var("a", vec(2, i8)) * 3, vec(1, i16)) + 1
    wide = t.bitcast(var("b", vec(8, i8)) + 5, vec(4, i16))
    assert_right(
        [
            optimize(each, "riscv64")
            for each in (pairs, t.shuffle(wide, var("c", vec(8, i16)), mask=[0, 1, *range(6, 12)]))
        ]
    )


def test_rows_are_woven_and_fields_are_gathered_without_a_gather_from_a_group():
    rows, whole = [var(name, vec(8, i16)) for name in "abcd"], t.load(memory, p, vec(48, i8))
    woven = optimize(t.shuffle(*rows, mask=[at % 4 * 8 + at // 4 for at in range(32)]), "riscv64")
    field = optimize(t.shuffle(whole, mask=range(1, 48, 3)), "riscv64")
    assert max(woven.cost.cycles, field.cost.cycles) <= 8
    assert_right([woven, field])


def test_searches_for_a_zero_byte():
    x, lanes = var("x", i64), var("a", vec(8, i8, scalable=True))
    steps = t.step_vector(lanes.type.with_bits(32))
    first = t.reduce(t.select(t.eq(lanes, 0), steps, 9999), by=t.umin)
    marks = (x - 0x0101_0101_0101_0101) & ~x & 0x8080_8080_8080_8080
    cases = {"orc.b": t.lshr(t.cttz(marks), 3), "vfirst.m": first}
    programs = {name: optimize(term, "riscv64") for name, term in cases.items()}
    assert [name for name, each in programs.items() if name not in mnemonics(each)] == []
    assert_right(list(programs.values()))


@pytest.mark.parametrize("profile", ["riscv64", "aarch64-sve2"])
def test_a_predicated_remainder_leaves_its_off_lanes_open(profile):
    lanes, mask = "<vscale x 4 x i32>", "<vscale x 4 x i1>"
    module = read_llvm(f"""define {lanes} @f({lanes} %a, {lanes} %b, {mask} %m, i32 zeroext %n) {{
      %r = call {lanes} @llvm.vp.urem({lanes} %a, {lanes} %b, {mask} %m, i32 %n)
      ret {lanes} %r
    }}""")
    program = optimize(module["f"], profile)
    assert profile != "riscv64" or mnemonics(program) == ["vsetvli", "vremu.vv"]
    assert_right([program])


def test_a_sorting_network_is_ordered_so_as_not_to_spill():
    def ordered(a, b, c):
        low, high = t.umin(a, b), t.umax(a, b)
        return t.umin(low, t.umin(high, c)), t.umax(low, t.umin(high, c)), t.umax(high, c)

    rows = [[t.load(memory, t.ptradd(p, 64 * row + at), vec(32, i8)) for row in range(3)] for at in range(3)]
    lows, middles, highs = zip(*(ordered(*each) for each in rows), strict=True)
    program = optimize(ordered(ordered(*lows)[2], ordered(*middles)[1], ordered(*highs)[0])[1], "riscv64")
    assert "vs2r.v" not in mnemonics(program)
    assert_right([program])


def test_a_long_length_shares_the_register_of_an_equal_constant():
    x = var("x", vec(32, i8))
    program = optimize(x + 32, "riscv64")
    assert [each.mnemonic for each in program.instructions] == ["li", "vsetvli", "vadd.vx"]
    assert_right([program, optimize(x * x + 32, "riscv64")])
