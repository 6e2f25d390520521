"""The conditions under which a packed body, which does all its loads before its stores, acts as its iterations do."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import combinations, permutations

from eqsel.terms import Term, abs_, and_, const, from_bits, i1, i64, smax, smin, ugt, ule

from .iteration import Iteration
from .loop import Access, Stream, replaced
from .sums import simplified


def all_of(conditions: Sequence[Term]) -> Term:
    folded = (replaced(condition, {}) for condition in conditions)
    unsure = list(dict.fromkeys(condition for condition in folded if condition.value != 1))
    if any(condition.value == 0 for condition in unsure):
        return const(0, i1)
    return reduce(and_, unsure) if unsure else const(1, i1)


def _may_alias(first: Stream, second: Stream) -> bool:
    (root, kind), (other, other_kind) = first.origin, second.origin
    kinds = {kind, other_kind}
    if "constant" in kinds:
        return False
    return root is other or "unknown" in kinds or kinds in ({"argument"}, {"argument", "global"})


def _by_stream(iteration: Iteration) -> dict[Stream, list[Access]]:
    streams = defaultdict(list)
    for access in iteration.accesses:
        streams[access.stream].append(access)
    return streams


def _window(accesses: Sequence[Access]) -> tuple[int, int]:
    """Returns the first offset that some accesses touch, and the one after their last."""
    return min(access.offset for access in accesses), max(access.offset + access.size for access in accesses)


def _extent(accesses: Sequence[Access], repetitions: Term) -> tuple[Term, Term]:
    """Returns the first address that the whole loop may access in a stream, and the one after its last."""
    stream, (low, high) = accesses[0].stream, _window(accesses)
    travel, zero = simplified(stream.step * repetitions), from_bits(0, i64)
    if stream.step.value is None:
        down, up = smin(travel, zero), smax(travel, zero)
    else:
        down, up = (travel, zero) if i64.signed(stream.step.value) < 0 else (zero, travel)
    return simplified(stream.start + down + low), simplified(stream.start + up + high)


def _apart(first: Sequence[Access], second: Sequence[Access], repetitions: Term) -> Term:
    """Returns the condition that the whole loop accesses disjoint ranges through two streams."""
    (low, high), (other_low, other_high) = _extent(first, repetitions), _extent(second, repetitions)
    return ule(high, other_low) | ule(other_high, low)


def _harmful_distances(iteration: Iteration, writer: Stream, other: Stream, count: int) -> Iterator[int]:
    """Yields the ends of the ranges of `other.start - writer.start` at which an access meets an earlier store."""
    step, written = i64.signed(writer.step.attrs[0]), None
    relevant = [access for access in iteration.accesses if access.stream in (writer, other)]
    for number in range(count):
        for stream, offset, size, is_store in relevant:
            low, high = offset + number * step, offset + number * step + size - 1
            if stream is other and written:
                yield from (written[0] - high, written[1] - low)
            elif stream is writer and is_store:
                written = (min(low, written[0]), max(high, written[1])) if written else (low, high)


def _in_step(iteration: Iteration, first: Stream, second: Stream, count: int) -> Term:
    """Two streams that keep their distance need only miss each other within one body, so a loop may work in place."""
    distances = [*_harmful_distances(iteration, first, second, count)]
    distances += [-distance for distance in _harmful_distances(iteration, second, first, count)]
    if not distances:
        return const(1, i1)
    return ugt(simplified(second.start - first.start - min(distances)), max(distances) - min(distances))


def safety(iteration: Iteration, count: int) -> list[Term]:
    """Lists what must hold for `count` iterations to be done at once."""
    streams, conditions = _by_stream(iteration), list(iteration.conditions)
    writers = [stream for stream, accesses in streams.items() if any(access.is_store for access in accesses)]
    for stream in writers:
        if stream.step.value is None:
            low, high = _window(streams[stream])
            conditions.append(ule(high - low, abs_(stream.step)))
    for first, second in combinations(streams, 2):
        if (first not in writers and second not in writers) or not _may_alias(first, second):
            continue
        is_hoisted = iteration.repeats is not None and first.step.value == 0
        if first.step is second.step and first.step.value is not None and not is_hoisted:
            conditions.append(_in_step(iteration, first, second, count))
        else:
            conditions.append(_apart(streams[first], streams[second], iteration.repetitions))
    return [condition for condition in conditions if replaced(condition, {}).value != 1]


def idempotence(iteration: Iteration) -> Term:
    """Returns the condition under which iterations may be done twice, so that a last body can overlap another."""
    streams = _by_stream(iteration)
    writers = {access.stream for access in iteration.accesses if access.is_store}
    readers = {access.stream for access in iteration.accesses if not access.is_store}
    if iteration.states or writers & readers:
        return const(0, i1)
    pairs = [
        pair for pair in permutations(streams, 2) if pair[0] in writers and pair[1] in readers and _may_alias(*pair)
    ]
    return all_of([_apart(streams[writer], streams[reader], iteration.repetitions) for writer, reader in pairs])
