"""Scalar idioms, whose cost should not hang on how they are spelled."""

from functools import reduce

import pytest

from eqsel import i8, i16, i32, i64, lshr, memory, optimize, ptr, select, udiv, urem, var
from eqsel import terms as t

from support.differential import assert_right
from support.programs import mnemonics

CPUS = ["x86-64-v3", "aarch64", "riscv64"]
x, y, byte, p = var("x", i32), var("y", i32), var("byte", i8), var("p", ptr)


def _checksums():
    mixed = x ^ t.zext(byte, i32)

    def stepped(step, start=mixed):
        return reduce(lambda crc, _: step(crc), range(8), start)

    yield stepped(lambda crc: lshr(crc, 1) ^ -(crc & 1) & 0xEDB8_8320)
    yield stepped(lambda crc: select(t.ne(crc & 1, 0), lshr(crc, 1) ^ 0x82F6_3B78, lshr(crc, 1)))
    yield stepped(lambda crc: select(t.slt(crc, 0), crc << 1 ^ 0x3D65, crc << 1), var("short", i16))


@pytest.mark.parametrize("target", CPUS)
def test_a_checksum_bit_by_bit_is_a_table(target):
    programs = [optimize(each, target) for each in _checksums()]
    assert max(each.cost.ops for each in programs) <= 13
    assert_right(programs)


def test_bits_that_keep_their_order_are_deposited():
    spread = t.zext(var("short", i16), i32)
    for distance, mask in ((8, 0x00FF_00FF), (4, 0x0F0F_0F0F), (2, 0x3333_3333), (1, 0x5555_5555)):
        spread = (spread | spread << distance) & mask
    packed = lshr(x, 3) & 0x1F | lshr(x, 5) & 0x7E0 | lshr(x, 8) & 0xF800
    programs = [optimize(each, "x86-64-v3") for each in (spread, packed)]
    assert [each for program in programs for each in mnemonics(program) if each[0] == "p"] == ["pdep", "pext"]
    assert_right(programs)


@pytest.mark.parametrize("target", [*CPUS, "gfx1100"])
def test_digits_that_are_put_back_together_cancel(target):
    assert optimize(urem(x, 10) + urem(udiv(x, 10), 10) * 10 + udiv(x, 100) * 100, target).term is x


@pytest.mark.parametrize("target", CPUS)
@pytest.mark.parametrize(("bits", "most"), [(8, 8), (16, 14)])
def test_the_same_work_on_each_field_is_short(target, bits, most):
    """Four bytes take one vector instruction. Two halves may be as cheap in scalars."""
    ones = (1 << bits) - 1
    fields = [t.smax((lshr(x, at) & ones) - (lshr(y, at) & ones), 0) << at for at in range(bits, 32, bits)]
    program = optimize(reduce(t.or_, fields, t.smax((x & ones) - (y & ones), 0)), target)
    assert len(program.instructions) <= most
    assert bits > 8 or {"vpsubusb", "uqsub", "vssubu.vv"} & {*mnemonics(program)}
    assert_right([program])


@pytest.mark.parametrize("target", CPUS)
def test_bytes_of_one_value_are_stored_at_once_unless_read_between(target):
    def stored(order, state=memory):
        for at, place in order:
            state = t.store(state, t.ptradd(p, at), t.trunc(lshr(x, 8 * place), i8))
        return state

    little, big = (stored(enumerate(places)) for places in ((0, 1, 2, 3), (3, 2, 1, 0)))
    early = stored([(0, 0)])
    watched = stored([(1, 1)], early), t.load(early, p, i16)
    programs = [optimize(each, target) for each in (little, big, stored(enumerate((0, 2, 1, 3))), watched)]
    assert [len(each.instructions) for each in programs[:2]] <= [1, 3]
    assert_right(programs)


@pytest.mark.parametrize("target", CPUS)
def test_division_that_rounds_down_needs_no_correction(target):
    wide = var("wide", i64)
    rest = t.srem(wide, 86_400)
    program = optimize((t.sdiv(wide, 86_400) + (rest >> 63), select(t.slt(rest, 0), rest + 86_400, rest)), target)
    assert program.evaluate(wide=-1) == (-1, 86_399)
    assert not [each for each in mnemonics(program) if each.startswith(("cmov", "csel", "blt", "bge"))]
    assert_right([program])


@pytest.mark.parametrize("target", [*CPUS, "gfx1100", "gfx600", "sm_90"])
def test_only_the_field_that_is_used_is_loaded(target):
    whole, narrow = t.load(memory, p, i64, align=8), t.load(memory, t.ptradd(p, 5), i8)
    fields = t.trunc(lshr(whole, 40), i8), whole >> 48, whole & 0xFFFF, t.trunc(whole >> 56, i16), whole + (whole >> 32)
    programs = [optimize(each, target) for each in fields]
    plain = mnemonics(optimize(narrow, target))
    # A flat access may hold an offset only if its base is known to be in the same object, as the wide load's is.
    assert mnemonics(programs[0]) == (plain[-1:] if target == "gfx1100" else plain)
    assert_right(programs)


@pytest.mark.parametrize("target", CPUS)
def test_a_sort_key_needs_no_select(target):
    programs = [optimize(select(t.slt(x, 0), ~x, op(x, x.type.min_signed)), target) for op in (t.or_, t.xor)]
    assert not [
        each for program in programs for each in mnemonics(program) if each.startswith(("cmov", "cs", "bl", "bg"))
    ]
    assert_right(programs)
