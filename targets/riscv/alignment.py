"""A vector access must be aligned to its elements, unless the processor has Zicclsm.

Selection pays no heed to alignment, and rules read memory as whatever type suits them. So the chosen code is checked,
and if one of its accesses may be misaligned, it is chosen again from instructions that move bytes.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial

from eqsel.rules.matching import PlainView
from eqsel.terms import Term, Type, UnsupportedError, add, i8, load, memory, store, var
from eqsel.terms.access import ACCESSES, GATHER, LOAD, SCATTER, STORE, accessed_type
from eqsel.terms.converting import CONVERTING, Access
from eqsel.terms.primitives import reinterpret
from eqsel.terms.term import walk

from ..instruction import Instruction
from ..target import Target
from .configuration import under
from .memory import p
from .registers import define


def _accesses(roots: Sequence[Term]) -> Iterator[tuple[Term, Type]]:
    """Yields each access with the type that it has in memory."""
    for term in walk(roots):
        if term.op in ACCESSES:
            yield term, accessed_type(term)
        elif term.op in CONVERTING:
            yield term, Access.of(term).value.type.with_element(Access.of(term).element)


def _residue(address: Term, size: int) -> Hashable:
    """Two addresses with the same residue are a multiple of `size` apart."""
    view, pending, addends, constant = PlainView(), [address], Counter[Term](), 0
    for term in pending:
        if term.value is not None:
            constant += term.value
        elif term.op in (add, reinterpret):
            pending += term.args
        elif view.facts(term).zeros & size - 1 != size - 1:
            addends[term] += 1
    return frozenset(addends.items()), constant % size


def _doubtful(goals: Sequence[Term], computed: Sequence[Term]) -> list[Term]:
    """Lists the vector accesses of the code whose alignment does not follow from that of the source's."""
    sources = list(_accesses(goals))

    @lru_cache
    def residues(size: int) -> set[Hashable]:
        return {_residue(term.args[1], size) for term, _ in sources if term.attrs[0] >= size}

    def is_aligned(term: Term, size: int) -> bool:
        # An access with a mask or an index comes of one in the source that has one too, if there is any.
        kindred = [source for source, type_ in sources if type_.bits == 8 * size and source.op not in (LOAD, STORE)]
        if term.op not in (LOAD, STORE) and kindred:
            return all(source.attrs[0] >= size for source in kindred)
        is_contiguous = term.op not in (GATHER, SCATTER) and (
            term.op not in CONVERTING or Access.of(term).index is None
        )
        return is_contiguous and _residue(term.args[1], size) in residues(size)

    wide = [(term, type_.bits // 8) for term, type_ in _accesses(computed) if type_.lanes and type_.bits > 8]
    return [term for term, size in wide if not is_aligned(term, size)]


def _moving_bytes(base: Target, t: Type) -> Iterator[Instruction]:
    for instruction in base.instructions(t):
        meanings = [output.meaning for output in instruction.outputs if isinstance(output.meaning, Term)]
        is_wide = any(term.op in (LOAD, STORE) and type_.bits > 8 for term, type_ in _accesses(meanings))
        if not is_wide or not instruction.syntax.startswith(("vle", "vse", "vlseg", "vsseg")):
            yield instruction
    if t.lanes and t.bits > 8:
        note = under(i8.with_lanes(t.size // 8, t.scalable), None, "ratio")
        yield define(f"vle8.v $d, ($p){note}", load(memory, p, t))
        yield define(f"vse8.v $a, ($p){note}", store(memory, p, var("a", t)))


def _refuse(target: Target, goals: Sequence[Term], computed: Callable[[], Sequence[Term]]) -> None:
    if any(term.op not in (LOAD, STORE) for term in _doubtful(goals, computed())):
        raise UnsupportedError("a masked or indexed access that is not aligned to its elements needs riscv64+zicclsm")


@lru_cache(maxsize=8)
def _bytewise(base: Target) -> Target:
    return replace(base, families=[partial(_moving_bytes, base)], fallback=_refuse, made_by=partial(_bytewise, base))


def fallback(target: Target, goals: Sequence[Term], computed: Callable[[], Sequence[Term]]) -> Target | None:
    return _bytewise(target) if any(_accesses(goals)) and _doubtful(goals, computed()) else None
