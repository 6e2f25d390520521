"""Finds the runs of adjacent stores, where packing starts."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import pairwise

from eqsel.terms import Term, masked_store, memory, store
from eqsel.terms.access import advance

from .packing import Packer, gathered
from .unrolling import ALWAYS, Unrolled

Address = tuple[Term, int]


def _runs(body: Unrolled, addresses: Sequence[Address]) -> Iterator[list[Address]]:
    size, left = body.stores[addresses[0]].value.type.bits // 8, set(addresses)
    bases = {base: number for number, (base, _) in enumerate(addresses)}
    for base, offset in sorted(addresses, key=lambda address: (bases[address[0]], address[1])):
        run = []
        while (base, offset) in left:
            left.remove((base, offset))
            run.append((base, offset))
            offset += size
        if run:
            yield run


def _part(vector: Term, start: int, count: int) -> Term:
    return gathered([(vector, lane) for lane in range(start, start + count)])


def packed_stores(packer: Packer, body: Unrolled, alone: Callable[[Term], Term]) -> Term:
    """Returns the memory after the body. A matrix's rows are packed as one vector, and `alone` makes a lone value."""
    families: dict[Hashable, list[Address]] = defaultdict(list)
    for address, (value, guard) in body.stores.items():
        families[body.matrices[address[0]], value.type, guard is ALWAYS].append(address)

    def disorder(addresses: Sequence[Address]) -> int:
        """Stores that are in the order of their loads go first, so that the work is done in that order."""
        positions = [
            packer.likeness.position[body.stores[address].value] for run in _runs(body, addresses) for address in run
        ]
        return sum(later < earlier for earlier, later in pairwise(positions))

    state = memory
    for addresses in sorted(families.values(), key=disorder):
        runs = list(_runs(body, addresses))
        written = [body.stores[address] for run in runs for address in run]
        values = alone(written[0].value) if len(written) == 1 else packer.results([lane.value for lane in written])
        guards = None if written[0].guard is ALWAYS else packer.pack_group([lane.guard for lane in written])
        start = 0
        for run in runs:
            value = _part(values, start, len(run)) if len(runs) > 1 else values
            if guards is None:
                state = store(state, advance(*run[0]), value)
            else:
                mask = _part(guards, start, len(run)) if len(runs) > 1 else guards
                state = masked_store(state, advance(*run[0]), value, mask)
            start += len(run)
    return state
