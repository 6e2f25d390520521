"""Proves the text that eqsel prints against the instructions that it selected.

That covers what a proof of the instructions cannot see: how operands are printed, the constant pool, the last passes,
the prologue and the epilogue.
"""

import time
from collections.abc import Sequence
from dataclasses import replace

from eqsel.extract.code import Code
from eqsel.extract.execution import StaleReadError, execute
from eqsel.rules.legalise.entry import entered
from eqsel.rules.proof import Verdict
from eqsel.terms import Term, UnsupportedError, mem

from .equivalence import Comparison, Flattener, Pair, Simplifier
from .equivalence.claims import Freedom
from .listing import AssemblyFile, extensions, lengths_fit, reader_for
from .selection import assuming, at_each_length, final_memory, judged, lane_names, verify


def _verify_text(code: Code, text: str, seconds: float) -> Verdict:
    """The text need only be right where the function is defined, which tells what is aligned."""
    interface, effect = code.interface, execute(code)
    name, goals = interface.function.name, interface.goals
    assumptions = [*entered(interface.assumptions, code.target), *lengths_fit(goals)]
    file = AssemblyFile(text, code.target, [name])

    def check(vscale: int, seconds: float) -> Verdict:
        simple = Simplifier()
        original, selected = Flattener(simple, vscale), Flattener(simple, vscale)
        memory = final_memory(goals, original.lanes(goals))
        premises = Comparison(original, original, (), (memory, memory)).premises()
        wanted = selected.lanes([*effect.outputs, *effect.computed])[: len(goals)]
        reader, pairs = file.run(name, interface, selected)
        for port, names, lanes in zip(interface.outputs, lane_names(interface, vscale), wanted, strict=True):
            if port.variable.type is not mem:
                pairs += [Pair(*sides) for sides in zip(names, lanes, reader.result(port), strict=True)]
        pairs += extensions(reader, interface, Freedom())
        both = Comparison(selected, reader.side, pairs, (final_memory(goals, wanted), reader.memory), premises)
        both = replace(both, required=reader.side.required, guesses=reader.side.guesses, any_nan=True)
        return judged(assuming(both, assumptions), interface, seconds)

    try:
        file.check(interface.function)
        return at_each_length(file.vscales(name, interface), check, seconds)
    except UnsupportedError as error:
        return Verdict("unknown", str(error))


def verify_with_text(source: Sequence[Term], code: Code, text: str, seconds: float) -> Verdict:
    """A target of the user's own may have no reader, and then only its instructions are checked."""
    if reader_for(code.target) is None:
        return verify(source, code, seconds)
    end = time.monotonic() + seconds
    try:
        printed = _verify_text(code, text, seconds / 2)
    except StaleReadError as error:
        return Verdict("refuted", str(error))
    if printed.status == "refuted":
        return replace(printed, reason=f"as it is printed, {printed.reason}")
    selected = verify(source, code, max(end - time.monotonic(), seconds / 2))
    if selected and not printed:
        return replace(printed, reason=f"the instructions are proved, but not their text: {printed.reason}")
    return selected
