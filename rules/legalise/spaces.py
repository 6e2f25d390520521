"""Prepares the accesses of a GPU's thread: it exposes constant offsets, moves loads up, and merges neighbours."""

from collections.abc import Mapping, Sequence

from eqsel.terms import Term, add, from_bits, mul, or_, reinterpret, sext, shl, trunc, zext
from eqsel.terms.access import LOAD, STORE, accessed_type, advance, base_and_offset, memory_age
from eqsel.terms.floating import without_round_trip
from eqsel.terms.term import fold
from eqsel.terms.threads import ATOMIC, IN_SPACE, Space, in_space

from ..matching import PlainView, has_disjoint_operands
from .merging import merged_accesses

UNCHANGING: tuple[Space, ...] = ("read_only", "constant", "parameter")


def space_of(access: Term) -> Space:
    base, _ = base_and_offset(access.args[1])
    space: Space = base.attrs[0] if base.op is IN_SPACE else "generic"
    return space


class _Offsets(dict[Term, tuple[Term, int]]):
    """Maps an integer to a base and a constant whose sum it is, wherever in the arithmetic that constant lies."""

    def __init__(self) -> None:
        self.view = PlainView()

    def __missing__(self, term: Term) -> tuple[Term, int]:
        base, offset = self._split(term)
        self[term] = base, term.type.signed(offset & term.type.max_unsigned)
        return self[term]

    def _split(self, term: Term) -> tuple[Term, int]:
        if term.value is not None:
            return from_bits(0, term.type), term.value
        if term.op is reinterpret and (inner := without_round_trip(term)) is not term:
            return self[inner]
        if term.op is add or (term.op is or_ and self._is_sum_with_constant(term)):
            (a, first), (b, second) = self[term.args[0]], self[term.args[1]]
            return a if b.value == 0 else b if a.value == 0 else a + b, first + second
        if term.op in (mul, shl) and (factor := term.args[1].value) is not None:
            base, offset = self[term.args[0]]
            return term.with_args((base, term.args[1])), offset * factor if term.op is mul else offset << factor
        if term.op is trunc:
            base, offset = self[term.args[0]]
            is_round_trip = base.op in (zext, sext) and base.args[0].type is term.type
            return base.args[0] if is_round_trip else term.with_args([base]), offset
        return term, 0

    def _is_sum_with_constant(self, term: Term) -> bool:
        return term.args[1].value is not None and has_disjoint_operands(term, self.view)


def with_offsets_outside(roots: Sequence[Term]) -> tuple[Term, ...]:
    """Gives each access in an address space the address `in_space(base) + constant`."""
    offsets = _Offsets()

    def step(term: Term, args: list[Term]) -> Term:
        if term.op in (LOAD, STORE, ATOMIC):
            marked, outer = base_and_offset(args[1])
            if marked.op is IN_SPACE:
                base, inner = offsets[marked.args[0]]
                args[1] = advance(marked.with_args([base]), inner + outer)
        elif term.op is IN_SPACE:  # Going in order saves a long chain of sums from deep recursion.
            offsets[args[0]]
        return term.with_args(args)

    return fold(roots, step)


def _are_apart(load: Term, store: Term) -> bool:
    spaces = space_of(load), space_of(store)
    if spaces[0] in UNCHANGING or (spaces[0] != spaces[1] and "generic" not in spaces):
        return True
    (base, start), (other, other_start) = base_and_offset(load.args[1]), base_and_offset(store.args[1])
    size, other_size = accessed_type(load).size // 8, accessed_type(store).size // 8
    return base is other and (start + size <= other_start or other_start + other_size <= start)


def _with_loads_early(roots: Sequence[Term]) -> tuple[Term, ...]:
    """Moves each load up past the stores that cannot touch it, so that it starts sooner and the stores can merge."""
    ages: dict[Term, int] = {}

    def step(term: Term, args: list[Term]) -> Term:
        term = term.with_args(args)
        if term.op is LOAD:
            state, address = args
            while state.op is STORE and memory_age(address, ages) < memory_age(state, ages) and _are_apart(term, state):
                state = state.args[0]
            return term.with_args((state, address))
        return term

    return fold(roots, step)


def _with_offsets_in_reach(roots: Sequence[Term], reach: Mapping[Space, range]) -> tuple[Term, ...]:
    """Puts back into the base what an instruction cannot add. Far neighbours still share their base."""

    def step(term: Term, args: list[Term]) -> Term:
        term = term.with_args(args)
        if term.op not in (LOAD, STORE, ATOMIC) or (space := space_of(term)) == "generic":
            return term
        marked, offset = base_and_offset(args[1])
        size = 0 if term.op is ATOMIC else accessed_type(term).size // 8
        if offset in reach[space] and offset + size in reach[space]:
            return term
        near = offset % (reach[space].stop // 2)
        base = marked.args[0] + from_bits(offset - near, marked.args[0].type)
        return term.with_args((args[0], advance(in_space(base, space=space), near), *args[2:]))

    return fold(roots, step)


def arranged(roots: Sequence[Term], reach: Mapping[Space, range], *, needs_alignment: bool) -> tuple[Term, ...]:
    """Runs all the steps. `reach` has the offsets that an instruction can add to an address in each space."""
    early = _with_loads_early(with_offsets_outside(roots))
    return _with_offsets_in_reach(merged_accesses(early, is_any_size=True, needs_alignment=needs_alignment), reach)
