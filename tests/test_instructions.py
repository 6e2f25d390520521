"""Each instruction is forced into a function, which is assembled, run and compared with its meaning."""

from itertools import product
from random import Random

import pytest
from differential import assert_right

from eqsel import Term, from_bits, mem, memory, optimize, ptr, var
from eqsel import terms as t
from eqsel.extract.allocation import Placed
from eqsel.rules import RuleSet
from eqsel.rules.matching import PlainView, holds
from eqsel.targets import PROFILES, Target, find_target
from eqsel.targets.forms import MEMORY, Immediate
from eqsel.terms.floating import bits_of
from eqsel.terms.strategies import edges
from eqsel.terms.term import substitute, walk

SHARDS = 4


def _operand(operand, addresses, random):
    """Terms that might serve as an operand: at first the most general."""
    variable, type_ = operand.variable, operand.variable.type
    if isinstance(operand.form, Immediate):
        values = [*edges(type_), *range(3, 17), *(~(1 << bit) for bit in (3, 40)), 1 << 40, 0xFF00, 0x5555_5555]
        constants = [from_bits(each, type_) for each in values]
        encodable = [each for each in constants if operand.form.encode(each) is not None]
        return random.sample(encodable, len(encodable))[:3]
    if operand.form.reads_memory:
        return [t.load(memory, var(variable.name, ptr), type_)]
    if type_ is mem or not type_.is_int or type_.bits == 1:
        return [variable]
    if variable in addresses and not type_.lanes:
        return [bits_of(var(variable.name, ptr))]
    widths = [bits for bits in (32, 31, 24, 16, 15, 8, 7, 6, 5, 4, 3, 1) if bits < type_.bits]
    unsigned = [variable & (1 << bits) - 1 for bits in widths]
    signed = [variable >> type_.bits - bits for bits in widths]
    return [variable, *(each for both in zip(unsigned, signed, strict=True) for each in both)]


def _uses(instruction, meaning, random):
    """The meaning on operands that the instruction accepts: one for each of a few choices of immediates."""
    addresses = {term.args[1] for term in walk([meaning]) if len(term.args) > 1 and term.args[0].type is mem}
    choices = {each.variable: _operand(each, addresses, random) for each in instruction.operands}
    immediates = [each.variable for each in instruction.operands if isinstance(each.form, Immediate)]
    for place in range(3 if immediates else 1):
        given = {
            each: found[place % len(found) if each in immediates else 0] for each, found in choices.items() if found
        }
        for tested in product(*[choices[each] for each in instruction.tested]) if len(given) == len(choices) else ():
            if instruction.when is None or holds(instruction.when, instruction.tested, tested, PlainView()):
                yield substitute([meaning], given | dict(zip(instruction.tested, tested, strict=True)))[0]
                break


def _observed(term, form):
    """A promise about the bits above a value shows only when something relies on it."""
    is_narrow = term.type.is_int and not term.type.lanes and term.type.bits < 64 and form.bank
    return [(term,), *([(t.zext(term, t.i64),), (t.sext(term, t.i64),)] if is_narrow and form.implies else [])]


def _favouring(target):
    class Favouring(Target):
        def price(self, instruction):
            return 0 if instruction is self.favourite else 1 + target.price(instruction)

    biased = Favouring(**{name: getattr(target, name) for name in target.__dataclass_fields__ if name != "rules"})
    vars(biased).update(planner=target.planner, covers=target.covers, usage=target.usage)
    return biased


def _is_used(instruction, program):
    return any(isinstance(step, Placed) and step.operation.instruction is instruction for step in program._code.steps)


def _distinct(target):
    """The widest of the instructions that differ only in their number of lanes."""
    found = {}
    for instruction in target.all_instructions():
        first = instruction.outputs[0]
        if first.form.bank or first.form is MEMORY:
            forms = [(each.form.name, each.variable.type.element) for each in instruction.operands]
            ops = [each.op for each in walk([first.meaning])]
            found[repr((instruction.sample_lines, first.form, first.type.element, forms, ops))] = instruction
    return list(found.values())


@pytest.mark.parametrize("shard", range(SHARDS))
@pytest.mark.parametrize("profile", PROFILES)
def test_each_instruction_does_what_it_means(profile, shard):
    target, random, programs, selected = find_target(profile), Random(0), [], set()
    instructions = _distinct(target)[shard::SHARDS]
    biased = _favouring(target)
    for instruction in instructions:
        vars(biased)["favourite"] = instruction
        for output in (each for each in instruction.outputs if isinstance(each.meaning, Term)):
            for results in (
                each for use in _uses(instruction, output.meaning, random) for each in _observed(use, output.form)
            ):
                program = optimize(results, biased, effort="quick", rules=RuleSet.of())
                if _is_used(instruction, program):
                    selected.add(instruction)
                    programs.append(program)
    # The rest need an operand in a form that only another instruction's result has, or convert into such a form.
    assert len(selected) > 0.8 * len(instructions), [each.sample_lines for each in instructions if each not in selected]
    assert_right(programs)
