"""Packs a whole straight-line function, where that needs no check at run time and reads no byte that it does not."""

from dataclasses import replace

from eqsel.terms import Function, Term, UnsupportedError, mem, memory, ptr
from eqsel.terms.access import LOAD, STORE
from eqsel.terms.floating import bits_of
from eqsel.terms.term import fold, substitute, walk

from .iteration import analysed
from .loop import FEWEST_ADDENDS, FEWEST_STORES, Loop, Origin, with_integers
from .overlap import safety
from .plans import plans

_MOST_TERMS = 3000
_LONGEST_CHAIN = 300  # Packing recurses through operands.
_WORTH_TRYING = 0.5  # A plan may have this many estimated instructions for each scalar term.


def _depth(term: Term, depths: list[int]) -> int:
    """Counts the longest chain of operands. A store does not count, as the order of stores is not a chain of work."""
    return 0 if term.type is mem else 1 + max(depths, default=0)


def packed(function: Function, register: int) -> Function | None:
    """Returns the most promising packed form for registers of so many bits, if there is one."""
    terms = walk(function.results)
    stores, loads = (sum(term.op is op for term in terms) for op in (STORE, LOAD))
    has_work = (stores >= FEWEST_STORES or loads >= FEWEST_ADDENDS) and len(terms) <= _MOST_TERMS
    if not has_work or any(result.type is ptr for result in function.results):
        return None
    if max(fold(terms, _depth)) > _LONGEST_CHAIN:
        return None
    pointers = [parameter for parameter in function.parameters if parameter.variable.type is ptr]
    try:
        results, addresses = with_integers(function.results), with_integers([pointer.variable for pointer in pointers])
        origins: list[Origin] = ["private" if pointer.is_unaliased else "argument" for pointer in pointers]
        final = next((result for result in results if result.type is mem), memory)
        outputs = [result for result in results if result.type is not mem]
        iteration = analysed(Loop(final, outputs, pointers=dict(zip(addresses, origins, strict=True))))
        if safety(iteration, 1):
            return None
        plan = min(plans(iteration, register), key=lambda plan: plan.instructions)
    except UnsupportedError:
        return None
    if plan.instructions > _WORTH_TRYING * len(terms) or not plan.is_right():
        return None
    values = iter(plan.outputs)
    roots = [plan.memory if result.type is mem else next(values) for result in results]
    starts = substitute(roots, {stream.pointer: stream.start for stream in iteration.streams.values()})
    own = {address: bits_of(pointer.variable) for address, pointer in zip(addresses, pointers, strict=True)}
    return replace(function, results=substitute(starts, own), stand_ins=())
