"""LLVM joins the accesses that end two branches into one, at a selected address. This takes them apart again."""

from eqsel import terms as t
from eqsel.terms import Term, const, from_bits, i1, mem
from eqsel.terms.access import CONTIGUOUS, MASKED_STORE

from .loop import Loop, depends_on, replaced

_IN_ADDRESSES = (t.add, t.sub, t.mul, t.shl, t.sext, t.zext)
_MOST_CHOICES = 2  # Each choice in an address doubles the accesses.


def _choice_in(address: Term, carried: set[Term]) -> Term | None:
    """Finds a select among the address's own arithmetic, whose condition may change between iterations."""
    pending = [address]
    for term in pending:
        if term.op is t.select and depends_on(term.args[0], carried):
            return term
        if term.op in _IN_ADDRESSES:
            pending += [operand for operand in term.args if operand not in pending]
    return None


def _where(guard: Term, condition: Term) -> Term:
    return condition if guard.value else guard & condition


def with_accesses_unsunk(loop: Loop) -> Loop:
    carried = {state.variable for state in loop.carried}

    def split(term: Term, operands: list[Term]) -> Term:
        if term.op not in CONTIGUOUS or (choice := _choice_in(operands[1], carried)) is None:
            return term.with_args(operands)
        (state, address, *rest), (condition, *arms) = operands, choice.args
        first, second = (replaced(address, {choice: arm}) for arm in arms)
        if term.type is mem:
            value, guard = rest if term.op is MASKED_STORE else (rest[0], const(1, i1))
            state = t.masked_store(state, first, value, _where(guard, condition))
            return t.masked_store(state, second, value, _where(guard, ~condition))
        guard, off = rest or (const(1, i1), from_bits(0, term.type))
        if_true = t.masked_load(state, first, _where(guard, condition), off)
        return t.select(condition, if_true, t.masked_load(state, second, _where(guard, ~condition), off))

    for _ in range(_MOST_CHOICES):
        loop = loop.rewritten(split)
    return loop
