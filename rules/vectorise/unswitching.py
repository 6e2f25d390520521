"""Takes an invariant condition out of a loop, by packing only the version in which the guarded accesses happen."""

from eqsel.terms import Term, and_, const, i1, mem, memory, or_, select, xor
from eqsel.terms.access import LOAD, MASKED_LOAD, MASKED_STORE, STORE
from eqsel.terms.term import node, walk

from .loop import Loop, depends_on
from .sums import refolded


def _decided(term: Term, operands: list[Term]) -> Term:
    """Rebuilds a term, without the selects, masks and logic whose conditions have become constants."""
    if term.op is select and operands[0].value is not None:
        return operands[1] if operands[0].value else operands[2]
    if term.op is MASKED_STORE and operands[3].value is not None:
        return node(STORE, mem, tuple(operands[:3]), term.attrs) if operands[3].value else operands[0]
    if term.op is MASKED_LOAD and operands[2].value is not None:
        return node(LOAD, term.type, tuple(operands[:2]), term.attrs) if operands[2].value else operands[3]
    if term.op in (and_, or_) and term.type is i1:
        neutral = 1 if term.op is and_ else 0
        for known, other in (operands, operands[::-1]):
            if known.value is not None:
                return other if known.value == neutral else known
    return refolded(term, operands)


def unswitched(loop: Loop) -> tuple[Loop, list[Term]]:
    """Returns the loop, and the invariant conditions that it assumes."""
    varying = {memory, *(carried.variable for carried in loop.carried)}
    guards = (term.args[3] for term in walk([loop.memory]) if term.op is MASKED_STORE)
    guard = next((guard for guard in guards if guard.value is None and not depends_on(guard, varying)), None)
    if guard is None or loop.repeats is None:
        return loop, []
    is_negated = guard.op is xor and guard.args[1].value == 1
    known = {guard.args[0]: const(0, i1)} if is_negated else {guard: const(1, i1)}
    rest, others = unswitched(loop.rewritten(_decided, known))
    return rest, [guard, *others]
