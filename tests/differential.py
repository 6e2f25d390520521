"""Compares programs with the reference evaluator: on the processor where there is one, and through their meanings."""

import contextlib
import math
import tempfile
from pathlib import Path
from random import Random

from caller import ARENA, call, image
from machines import MACHINES
from pyrsistent import pmap

from eqsel import EvaluationError, mem, memory, ptr
from eqsel.rules.legalise import enter
from eqsel.terms import ieee
from eqsel.terms.assumptions import by_kind
from eqsel.terms.evaluator import evaluate_bits
from eqsel.terms.strategies import edges

_ARENA = pmap(dict(zip(ARENA, Random(0).randbytes(len(ARENA)), strict=True)))


def random_lane(type_, random):
    if type_.element is ptr:
        return ARENA.start + random.choice((0, 64, 128))
    small = random.getrandbits(random.randint(1, type_.bits))
    return (
        random.choice((random.choice(edges(type_)), random.getrandbits(type_.bits), small, -small)) & type_.max_unsigned
    )


def _has_short_nan(inputs):
    halves = (each for each in inputs if each.type.is_float and each.type.bits == 16)
    return any(math.isnan(ieee.decode(each.type, lane)) for each in halves for lane in inputs[each])


def _trials(program, vscale, count):
    """Inputs on which the function is defined and stays in the arena, each with the results wanted."""
    function, random = program.function, Random(0)
    committed = enter(function.results, program.target)  # one right answer where there are several
    for _ in range(count):
        inputs = {memory: _ARENA} | {
            each.variable: tuple(
                random_lane(each.variable.type, random) for _ in range(each.variable.type.count_at(vscale))
            )
            for each in function.parameters
        }
        if MACHINES[program.target.name].widens_halves and _has_short_nan(inputs):
            continue
        as_integers = dict(zip(enter(list(inputs), program.target), inputs.values(), strict=True))
        with contextlib.suppress(EvaluationError):
            if all(all(lanes) for lanes in evaluate_bits(by_kind(function.assumptions)[0], inputs, vscale)):
                yield inputs, evaluate_bits(committed, as_integers, vscale)


def has_input(program, trials):
    """Whether `assert_right` would find something to run it on."""
    scales = dict(MACHINES[program.target.name].runners) or [1]
    return all(next(_trials(program, vscale, trials), None) for vscale in scales)


def _blurred(bits, type_):
    """Any NaN will do for another."""
    return [math.nan if math.isnan(ieee.decode(type_, lane)) else lane for lane in bits] if type_.is_float else bits


def _assert_same(program, inputs, got, wanted, how):
    for result, a, b in zip(program.function.results, got, wanted, strict=True):
        shown = {each.name: bits for each, bits in inputs.items() if each.type is not mem}
        assert _blurred(a, result.type) == _blurred(b, result.type), f"{how}: {result}\n{program}\non {shown}\n{a}\n{b}"


def _assembled(named, folder):
    target = next(iter(named.values())).target
    assembly = target.convention.file([each.definition(name) for name, each in named.items()])
    return MACHINES[target.name].assemble(assembly, folder / "callees.o")


def assert_right(programs, trials=12, build=_assembled):
    """All the programs are for one target."""
    target = programs[0].target
    machine, named = MACHINES[target.name], {f"f{index}": each for index, each in enumerate(programs)}
    made = {
        vscale: {name: list(_trials(each, vscale, trials)) for name, each in named.items()}
        for vscale in dict(machine.runners) or [1]
    }
    for vscale, table in made.items():
        for name, program in named.items():
            assert table[name], f"no input suits {program.function}"
            chosen = program.term if isinstance(program.term, tuple) else (program.term,)
            for inputs, wanted in table[name][:4] if program._code.interface.result_address is None else ():
                _assert_same(program, inputs, evaluate_bits(chosen, inputs, vscale), wanted, "by its meanings")
    with tempfile.TemporaryDirectory() as folder:
        callees = build(named, Path(folder))
        for runner in machine.runners:
            table = made[runner[0]]
            batch = {name: (each.function, [inputs for inputs, _ in table[name]]) for name, each in named.items()}
            outcomes = call(machine, runner, callees, batch, Path(folder))
            for name, program in named.items():
                for inputs, wanted in table[name]:
                    values, arena = next(outcomes)
                    is_intact, remaining = arena == image(_ARENA), iter(values)
                    after = _ARENA if is_intact else pmap(dict(zip(ARENA, arena, strict=True)))
                    got = [after if each.type is mem else next(remaining) for each in program.function.results]
                    _assert_same(program, inputs, got, wanted, "on the processor")
                    assert mem in (each.type for each in program.function.results) or is_intact
