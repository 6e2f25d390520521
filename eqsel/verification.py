"""Proves finished code against its source."""

from collections.abc import Sequence
from dataclasses import replace

from eqsel.extract.code import Code
from eqsel.extract.execution import StaleReadError, execute
from eqsel.rules.legalise.entry import entered
from eqsel.rules.proof import Verdict, prove_equivalent
from eqsel.terms.term import Term, walk
from eqsel.terms.vector import VSCALE

VSCALES = (1, 2, 4)


def verify(source: Sequence[Term], code: Code, seconds: float) -> Verdict:
    try:
        effect = execute(code)
    except StaleReadError as error:
        return Verdict("refuted", str(error))
    target = (*effect.outputs, *effect.computed)
    is_scalable = any(term.type.scalable or term.op is VSCALE for term in walk([*source, *target]))
    scales = VSCALES if is_scalable else VSCALES[:1]
    given = entered(code.interface.assumptions, code.target)
    for vscale in scales:
        verdict = prove_equivalent(
            source,
            target,
            assumptions=given,
            conditions=effect.conditions,
            vscale=vscale,
            seconds=seconds / len(scales),
        )
        if not verdict:
            return replace(verdict, reason=f"at vscale {vscale}, {verdict.reason}") if is_scalable else verdict
    return (
        replace(verdict, reason=f"{verdict.reason}, only at vscale {', '.join(map(str, scales))}")
        if is_scalable
        else verdict
    )
