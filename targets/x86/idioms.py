"""What x86 has for whole sums and for functions of a byte, and the rules that lead to its other odd instructions."""

from collections.abc import Iterator
from functools import cache, reduce

from eqsel import terms as T
from eqsel.rules.analysis.lanes import bitcast_lanes
from eqsel.rules.combine import FOR_PROCESSORS
from eqsel.rules.combine.bit_maps import BY_DEPOSITING
from eqsel.rules.combine.dot_products import dot_products
from eqsel.rules.combine.dot_runs import Dot
from eqsel.rules.combine.masks import each_lane_tests_its_bit, lanes_that_test_bits_are_those_bits
from eqsel.rules.combine.memory import each_block_comes_from_one_load
from eqsel.rules.combine.tables import Table, table_lookups
from eqsel.rules.conditions import fits, half
from eqsel.rules.equation import Equation, equal
from eqsel.rules.language import computed, rule, vectors
from eqsel.rules.matching import View
from eqsel.rules.parameters import Int
from eqsel.rules.ruleset import RuleSet
from eqsel.rules.samples import Draws
from eqsel.terms import Term, eq, i8, i16, i32, select, sext, slt, var
from eqsel.terms.fixed_point import uabd
from eqsel.terms.vector import BITCAST, REDUCE

from .features import Cpu
from .operations import affine_map, apply_sign, byte_distance, byte_dot, byte_dot_sat, least_word, word_dot

_DOTS = (
    Dot(lambda a: byte_distance(a, 0), 8, 8, (False,)),
    Dot(byte_dot_sat, 8, 2, (False, True)),
    Dot(word_dot, 16, 2, (True, True)),
)
_VNNI = Dot(byte_dot, 8, 4, (False, True))


def _affine(table: Table, x: Term) -> Iterator[Term]:
    """Each bit of the operand flips its own set of the result's bits."""
    first = min(table)
    images = [table[first] ^ table.get(first ^ 1 << bit, table[first]) for bit in range(8)]

    def flips(byte: int) -> int:
        return reduce(int.__xor__, [image for bit, image in enumerate(images) if byte >> bit & 1], 0)

    offset = table[first] ^ flips(first)
    if all(flips(byte) ^ offset == result for byte, result in table.items()):
        yield affine_map(x, images=tuple(images), offset=offset)


def _distances(draw: Draws) -> Term:
    a, b = (var(name, i8.with_lanes(8)) for name in "ab")
    return byte_distance(bitcast_lanes(uabd(a, draw.one_of((b, b & 15))), 64), 0)


@computed(byte_distance, samples=_distances)
def distances_are_summed_as_they_are_found(term: Term, view: View) -> Iterator[Term]:
    for cast in view.nodes(term.args[0]) if term.args[1].value == 0 else ():
        for each in view.nodes(cast.args[0]) if cast.op is BITCAST and cast.args[0].type.element is i8 else ():
            if each.op is uabd:
                yield byte_distance(*[bitcast_lanes(arg, term.type.bits) for arg in each.args])


def _byte_quotients(draw: Draws) -> Term:
    return T.udiv(var("x", i8.with_lanes(4)), draw.one_of(range(3, 256)))


@computed(T.udiv, samples=_byte_quotients)
def bytes_are_divided_in_their_words(term: Term, _: View) -> Iterator[Term]:
    """Sixteen bits of a reciprocal are enough for eight of a quotient, in either half of a word."""
    (x, divisor), lanes = term.args, term.type.lanes
    if lanes and lanes % 2 == 0 and term.type.bits == 8 and (divisor.value or 0).bit_count() > 1:
        words, reciprocal = bitcast_lanes(x, 16), (1 << 16) // divisor.attrs[0] + 1
        yield bitcast_lanes(T.umulh(words & 0xFF, reciprocal) | T.umulh(words & 0xFF00, reciprocal) & 0xFF00, 8)


@rule(types=[i32], on=vectors)
def product_of_words_is_half_a_dot(x: Int, y: Int) -> Equation:
    return equal(x * y, word_dot(x, y & 0xFFFF), when=fits(i16, sext, x, y))


@rule(types=[i32], on=vectors)
def half_a_dot_ignores_the_other_half(x: Int, y: Int) -> Equation:
    return equal(word_dot(x, y), word_dot(x & 0xFFFF, y), when=fits(i16, T.zext, y) & fits(i16, sext, x))


@rule(types=(i8, i16, i32), on=vectors)
def negating_or_clearing_applies_a_sign(x: Int, y: Int) -> Equation:
    return equal(select(slt(y, 0), -x, select(eq(y, 0), 0, x)), apply_sign(x, y))


@rule(types=(i8, i16, i32), on=vectors)
def clearing_or_negating_applies_a_sign(x: Int, y: Int) -> Equation:
    return equal(select(eq(y, 0), 0, select(slt(y, 0), -x, x)), apply_sign(x, y))


@rule(types=(i8, i16, i32), on=vectors)
def negating_applies_a_sign(x: Int, y: Int) -> Equation:
    return equal(select(slt(y, 0), -x, x), apply_sign(x, y | 1))


@rule(types=(i8, i16, i32), on=vectors)
def product_with_a_sign_applies_it(x: Int, y: Int) -> Equation:
    return equal(x * y, apply_sign(x, y), when=T.ult(y + 1, 3))


@rule(types=(i16, i32), on=vectors)
def saturated_sum_of_three_adds_the_extremes_first(x: Int, y: Int, z: Int) -> Equation:
    """If those overflow, the one between has their sign."""
    narrow = half(x.type)
    a, b, c = (T.trunc(each, narrow) for each in (x, y, z))
    low, high = T.smin(a, b), T.smax(a, b)
    total = T.sadd_sat(T.sadd_sat(T.smin(low, c), T.smax(high, c)), T.smax(low, T.smin(high, c)))
    return equal(T.truncate_ssat_s(x + y + z, narrow), total, when=fits(narrow, sext, x, y, z))


def _keys(draw: Draws) -> Term:
    keys = T.zext(var("x", i16.with_lanes(8)), i32) << draw.one_of((16, 3, 8))
    return T.reduce(draw.one_of((T.or_, T.add))(keys, T.step_vector(keys.type)), by=T.umin)


@computed(REDUCE, once=True, samples=_keys)
def least_of_numbered_words_is_one_search(term: Term, view: View) -> Iterator[Term]:
    """A lane's number below its value is how a search for the least keeps the place."""
    keys = term.args[0]
    if (
        term.attrs != (T.umin,)
        or len(term.args) > 1
        or keys.op not in (T.or_, T.add)
        or keys.type is not i32.with_lanes(8)
    ):
        return
    raised, numbers = keys.args
    is_numbered = raised.op is T.shl and numbers is T.step_vector(keys.type)
    if is_numbered and (gap := raised.args[1].value or 0) in range(3, 17) and view.facts(raised.args[0]).umax <= 0xFFFF:
        found = least_word(T.trunc(raised.args[0], i16))
        yield (found & 0xFFFF) << gap | T.lshr(found, 16)


@cache
def _dots(*, vnni: bool) -> RuleSet:
    return dot_products("vnni" if vnni else "x86", (_DOTS[0], *[_VNNI] * vnni, *_DOTS[1:]), apart=True)


@cache
def _tables(*, vbmi: bool, gfni: bool) -> RuleSet:
    return table_lookups("x86" + "_vbmi" * vbmi + "_gfni" * gfni, 64 if vbmi else 16, *[_affine] * gfni)


def idioms(cpu: Cpu) -> RuleSet:
    return RuleSet.of(
        *(_dots(vnni="avx512vnni" in cpu), _tables(vbmi="avx512vbmi" in cpu, gfni="gfni" in cpu)),
        *(distances_are_summed_as_they_are_found, product_of_words_is_half_a_dot, half_a_dot_ignores_the_other_half),
        *(negating_or_clearing_applies_a_sign, clearing_or_negating_applies_a_sign, negating_applies_a_sign),
        *(product_with_a_sign_applies_it, each_block_comes_from_one_load, bytes_are_divided_in_their_words),
        *(FOR_PROCESSORS, [BY_DEPOSITING] if cpu.deposits else [], [each_lane_tests_its_bit] * ("avx512" not in cpu)),
        *(lanes_that_test_bits_are_those_bits, least_of_numbered_words_is_one_search),
        saturated_sum_of_three_adds_the_extremes_first,
    )
