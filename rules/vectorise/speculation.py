"""Guesses that an invariant is as narrow as the data that it meets, so that the work can stay narrow.

The guess is checked before the loop, and where it is wrong the source's own loop runs.
"""

from dataclasses import replace

from eqsel import terms as t
from eqsel.terms import Term, i16, memory
from eqsel.terms.term import substitute, walk

from ..matching import PlainView
from .iteration import Iteration

_LIMITS = (t.eq, t.ne, t.ult, t.ule, t.slt, t.sle, t.smin, t.smax, t.umin, t.umax)


def with_narrow_invariants(iteration: Iteration) -> Iteration | None:
    """Takes each factor or limit of 16-bit data to be from 0 to 32,767. Returns None if there is no such invariant."""
    roots = [iteration.memory, *iteration.outputs, *(state.next for state in iteration.states)]
    varying = {memory, *iteration.inductions, *(state.variable for state in iteration.states)}
    view, guesses = PlainView(), dict[Term, Term]()

    def is_narrow(term: Term) -> bool:
        facts = view.facts(term)
        return facts.umax <= i16.max_unsigned or i16.min_signed <= facts.smin <= facts.smax <= i16.max_signed

    for term in walk([iteration.memory, *(state.next for state in iteration.states)]):
        if varying.isdisjoint(term.args):
            continue
        varying.add(term)
        if term.op is t.mul or term.op in _LIMITS:
            data, other = sorted(term.args, key=lambda operand: operand not in varying)
            if other not in varying and other.value is None and is_narrow(data) and not is_narrow(other):
                guesses[other] = other & i16.max_signed
    if not guesses or iteration.repeats is None:
        return None
    new = dict(zip(roots, substitute(roots, guesses), strict=True))
    return replace(
        iteration,
        memory=new[iteration.memory],
        outputs=[new[output] for output in iteration.outputs],
        states=[state._replace(next=new[state.next]) for state in iteration.states],
        conditions=[*iteration.conditions, *(t.ule(invariant, i16.max_signed) for invariant in guesses)],
    )
