"""Each instruction is forced into a function, which is assembled, run and compared with its meaning."""

import contextlib
from functools import cache
from itertools import islice, product
from random import Random

import pytest
from differential import assert_right, random_lane
from forcing import compile_forced, forced

from eqsel import Term, UnsupportedError, from_bits, mem, memory, ptr, var
from eqsel import terms as t
from eqsel.rules.matching import PlainView, holds
from eqsel.targets import PROFILES, find_target
from eqsel.targets.forms import Immediate
from eqsel.terms.floating import bits_of
from eqsel.terms.strategies import edges
from eqsel.terms.term import walk

SHARDS = 4
WIDTHS = (32, 8, 16, 64)


def _constants(type_, random):
    values = [*edges(type_), *range(3, 17), *(~(1 << bit) for bit in (3, 40)), 1 << 40, 0xFF00, 0x5555_5555]
    uneven = [random_lane(type_, random) for _ in range(1 if type_.scalable else type_.count)]
    return [from_bits(uneven, type_), *(from_bits(each, type_) for each in random.sample(values, len(values)))]


def _narrowed(variable):
    """Terms in smaller ranges, one of which may meet an instruction's condition."""
    if not variable.type.is_int or variable.type.bits == 1:
        return [variable]
    widths = [bits for bits in (32, 31, 24, 16, 15, 8, 7, 6, 5, 4, 3, 1) if bits < variable.type.bits]
    ranges = [(variable & (1 << bits) - 1, variable >> variable.type.bits - bits) for bits in widths]
    return [variable, *(each for both in ranges for each in both), variable | 1, variable & 1]


def _sources(operand, addresses, random, prefix):
    """Terms that might be had in an operand's form, the most general first."""
    type_, form = operand.variable.type, operand.form
    variable = var(prefix + operand.variable.name, type_)
    if type_ is mem:
        return [memory]
    if isinstance(form, Immediate):
        return [each for each in _constants(type_, random) if form.encode(each) is not None][:1]
    if form.reads_memory:
        return [t.load(memory, var(variable.name, ptr), type_), *_constants(type_, random)[:1]]
    if operand.variable in addresses and not type_.lanes:
        return [bits_of(var(variable.name, ptr))]
    if type_.bits > 1:
        return [variable, from_bits(0, type_)]
    compared = [[var(f"{variable.name}_{side}", type_.with_bits(bits)) for side in "xy"] for bits in WIDTHS]
    return [variable, *(t.slt(*each) if type_.lanes else t.ult(*each) for each in compared)]


def _uses(instruction, output, random, given=(), prefix=""):
    """The instruction on operands that it may accept. `given` has some of them."""
    meaning = instruction.outputs[output].meaning
    addresses = {term.args[1] for term in walk([meaning]) if len(term.args) > 1 and term.args[0].type is mem}
    sources = {each.variable: _sources(each, addresses, random, prefix) for each in instruction.operands} | dict(given)
    if instruction.when is not None:
        immediates = dict(instruction.immediates)
        ranges = [
            [k for k in _constants(each.type, random) if immediates[each].encode(k) is not None]
            if each in immediates
            else [narrow for source in sources[each] for narrow in _narrowed(source)]
            for each in instruction.tested
        ]
        met = (each for each in product(*ranges) if holds(instruction.when, instruction.tested, each, PlainView()))
        found = next(met, [None] * len(ranges))
        sources |= {each: [term] * (term is not None) for each, term in zip(instruction.tested, found, strict=True)}
    choices = [sources[each.variable] for each in instruction.operands]
    for attempt in range(max(map(len, choices), default=1)) if all(choices) else ():
        yield forced(instruction, output, [each[min(attempt, len(each) - 1)] for each in choices])


@cache
def _takers(target):
    """The instructions that take each type in each form, those without a condition and with few operands first."""
    found = {}
    for instruction in sorted(target.all_instructions(), key=lambda each: (each.when is not None, len(each.operands))):
        for operand in instruction.operands:
            found.setdefault((operand.variable.type, operand.form), []).append((instruction, operand.variable))
    return found


def _shown(term, form, target, random, depth=2):
    """Results that a function could have, and that depend on the term in this form."""
    if form.bank or term.type is mem:
        yield term
    if form.bank and term.type.bits == 1 and term.type.lanes:
        yield from (t.sext(term, t.integer(bits)) for bits in WIDTHS)
    takers = (each for weaker in (form, *form.implies) for each in _takers(target).get((term.type, weaker), ()))
    for taker, variable in islice(takers, 3 * depth):
        for use in _uses(taker, 0, random, {variable: [term]}, prefix="z" * depth):
            yield from _shown(use, taker.outputs[0].form, target, random, depth - 1)


def _first_program(results, target):
    for result in results:
        with contextlib.suppress(UnsupportedError):
            return compile_forced(result, target)
    return None


def _programs(instruction, output, target, random):
    """A promise about the bits around a value shows only when something relies on it, so a taker is tried too."""
    form = instruction.outputs[output].form
    for use in _uses(instruction, output, random):
        if program := _first_program(_shown(use, form, target, random), target):
            relying = islice(_shown(use, form, target, random), 1, None) if form.implies and form.bank else ()
            if use.type.is_int and not use.type.lanes and use.type.bits < 64 and form.implies and form.bank:
                return [
                    program,
                    *filter(None, (_first_program([each(use, t.i64)], target) for each in (t.zext, t.sext))),
                ]
            return [program, *filter(None, [_first_program(relying, target)])]
    return []


@cache
def _distinct(profile):
    """The widest of the instructions that differ only in their number of lanes."""
    found = {}
    for instruction in find_target(profile).all_instructions():
        first = instruction.outputs[0]
        forms = [(each.form.name, each.variable.type.element) for each in instruction.operands]
        ops = [each.op for each in walk([first.meaning])]
        lines = instruction.sample_lines or instruction.syntax
        found[repr((lines, first.form, first.type.element, forms, ops))] = instruction
    return found


def _new_in(profile):
    """Those that no earlier profile of the same instruction set has."""
    earlier = [each for each in list(PROFILES)[: list(PROFILES).index(profile)] if PROFILES[each] == PROFILES[profile]]
    return [each for key, each in _distinct(profile).items() if not any(key in _distinct(other) for other in earlier)]


@pytest.mark.parametrize("shard", range(SHARDS))
@pytest.mark.parametrize("profile", PROFILES)
def test_each_instruction_does_what_it_means(profile, shard):
    target, random, programs, unreached = find_target(profile), Random(0), [], []
    for instruction in _new_in(profile)[shard::SHARDS]:
        for index in (at for at, each in enumerate(instruction.outputs) if isinstance(each.meaning, Term)):
            found = _programs(instruction, index, target, random)
            programs += found
            unreached += [] if found else [(instruction.syntax, instruction.outputs[index], instruction.operands)]
    assert not unreached, "\n".join(map(str, unreached))
    assert_right(programs, trials=6)
