"""A function of one small number, however it is written, is looked up in tables.

It is evaluated at every value that the number can have, and so is each form that takes its place.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from functools import reduce as reduce_left
from itertools import pairwise

from eqsel import terms
from eqsel.terms.numbers import function_of, lane_function
from eqsel.terms.term import constant_lanes, fold, walk
from eqsel.terms.types import power_of_two_above

from ..analysis.facts import Facts
from ..analysis.sums import Number, holding
from ..prelude import *

Table = Mapping[int, int]  # It has a value for each byte that the operand can be.
Strategy = Callable[[Table, Term], Iterator[Term]]
LongLookup = Callable[[Sequence[int], Term, int], Term | None]
"""From a table of over 16 bytes, the indices and the greatest of them, it builds the target's own lookup."""
_NIBBLE = 16
_WORTH_A_WINDOW = 8  # A function with fewer operations and constants is cheaper as it stands.
_LARGEST = 64  # One function may have this many operations.
_PUBLIC = dict.fromkeys(each for each in vars(terms).values() if isinstance(each, LaneOp))
_ON_INTEGERS = [op for op in _PUBLIC if op.signature.kind in (None, i8.kind)]


def look_up(entries: Table, index: Term) -> Term:
    size = max(power_of_two_above(max(entries) + 1), _NIBBLE)
    return permute(from_bits([entries.get(at, 0) for at in range(size)], i8.with_lanes(size)), index)


def _by(key: Callable[[int], int], table: Table) -> Table | None:
    """Returns the table of a function that depends only on the key."""
    found = {key(x): y for x, y in table.items()}
    return found if all(found[key(x)] == y for x, y in table.items()) else None


def _less(table: Table, other: Callable[[int], int]) -> Table:
    return {x: y - other(x) & 0xFF for x, y in table.items()}


def _whole(table: Table, x: Term) -> Iterator[Term]:
    if len(table) > 4 * _NIBBLE:
        return
    first = 0 if max(table) < _NIBBLE else min(table, key=lambda start: max(byte - start & 0xFF for byte in table))
    if max(moved := {byte - first & 0xFF: y for byte, y in table.items()}) < 4 * _NIBBLE:
        yield look_up(moved, x - first if first else x)


def _by_nibbles(table: Table, x: Term) -> Iterator[Term]:
    """One nibble decides the result or what is added to the byte, or each nibble decides its own share."""
    nibbles: list[tuple[Callable[[int], int], Term]] = [(lambda n: n & 15, x & 15), (lambda n: n >> 4, lshr(x, 4))]
    for key, index in nibbles:
        if found := _by(key, table):
            yield look_up(found, index)
            return
        if found := _by(key, _less(table, int)):
            yield x + look_up(found, index)
            return
    for join, low in _low_shares(table):
        if (high := _high_shares(table, join, low)) is not None:
            yield join(look_up(low, x & 15), look_up(high, lshr(x, 4)))
            return


def _high_shares(table: Table, join: LaneOp, low: Table) -> Table | None:
    combine, high = lane_function(join, i8, i8), {}
    for at in range(_NIBBLE):
        row = [(low[n & 15], y) for n, y in table.items() if n >> 4 == at]
        if (share := _share(combine, row)) is None:
            return None
        high[at] = share
    return high


def _low_shares(table: Table) -> Iterator[tuple[LaneOp, Table]]:
    """Yields each operation with the only table of the low nibble that is worth trying for it."""
    columns: dict[int, list[int]] = {}
    for byte, result in sorted(table.items()):
        columns.setdefault(byte & 15, []).append(result)
    ways: list[tuple[LaneOp, Callable[[int, int], int]]] = [(op, lambda first, _: first) for op in (xor, add)]
    ways += [(or_, int.__and__), (and_, int.__or__), (uadd_sat, min), (umax, min), (umin, max), (usub_sat, max)]
    for join, common in ways:
        yield join, {at: reduce_left(common, column) for at, column in columns.items()}


def _share(combine: Callable[..., int], row: Sequence[tuple[int, int]]) -> int | None:
    """Finds the byte that gives each result of a row from its low share."""
    guesses = [guess & 0xFF for low, y in row for guess in (y ^ low, y - low, y, low - y)] or [0]
    guesses += [
        reduce_left(common, [y for _, y in row], start) for common, start in ((int.__or__, 0), (int.__and__, 0xFF))
    ]
    return next((guess for guess in dict.fromkeys(guesses) if all(combine(low, guess) == y for low, y in row)), None)


def _windows(table: Table, x: Term) -> Iterator[tuple[Table, Term]]:
    """The function is constant on each side of a window, so an index that is clamped to the window will do."""
    for flip in (0, 0x80):
        ordered = sorted((byte ^ flip, result) for byte, result in table.items())
        steps = [(below, above) for (below, a), (above, b) in pairwise(ordered) if a != b]
        if not steps:
            return
        first, last = steps[0][0], steps[-1][1]
        if ordered[0][1] != ordered[-1][1]:
            index = umin(usub_sat(x ^ flip if flip else x, first), last - first)
            yield {min(max(byte - first, 0), last - first): result for byte, result in ordered}, index
        elif not flip or len(table) == 256:
            first, length = steps[0][1], steps[-1][0] + 1 - steps[0][1]
            entries = {min(byte - first & 0xFF, length): result for byte, result in ordered}
            yield entries, umin(x - (first ^ flip), length)
            if not entries[length]:  # A lookup gives zero past the end of its table.
                yield entries, x - (first ^ flip)


def _by_window(table: Table, x: Term) -> Iterator[Term]:
    for offsets, base in ((table, []), (_less(table, int), [x])):
        for entries, index in _windows(offsets, x):
            if max(entries) < 4 * _NIBBLE:
                yield reduce_left(add, base, look_up(entries, index))


def _by_steps(table: Table, x: Term) -> Iterator[Term]:
    """It is constant, or the byte plus a constant, between a few bounds. The last share a saturating difference."""
    if max(table) < 128:
        for offsets, base in ((table, []), (_less(table, int), [x])):
            ends = [below for below, above in pairwise(sorted(offsets)) if offsets[below] != offsets[above]]
            for count, last in enumerate(ends[:3]):
                if max(offsets) - last + count < _NIBBLE:
                    index = reduce_left(sub, [sext(slt(end, x), x.type) for end in ends[:count]], usub_sat(x, last))
                    places = {each: max(each - last, 0) + sum(each > end for end in ends[:count]) for each in offsets}
                    yield reduce_left(add, base, look_up({places[each]: y for each, y in offsets.items()}, index))
                    break


def _membership(members: set[int], x: Term) -> Iterator[Term]:
    """Where a nibble tells the members apart, it finds the only one that the byte could be."""
    hashes: list[tuple[Callable[[int], int], Term]] = [(lambda n: n & 15, x & 15)]
    hashes += [(lambda n, k=k: (n + k & 0xFF) >> 4, lshr(x + k if k else x, 4)) for k in range(_NIBBLE)]
    for key, index in hashes:
        if len(slots := {key(member): member for member in members}) == len(members):
            yield eq(look_up({at: slots.get(at, min(members)) for at in range(_NIBBLE)}, index), x)
            return
    rows = {member >> 4: frozenset(other & 15 for other in members if other >> 4 == member >> 4) for member in members}
    if len(kinds := list(dict.fromkeys(rows[row] for row in sorted(rows)))) <= 8:
        high = {at: 1 << kinds.index(row) for at, row in rows.items()}
        low = {at: sum((at in row) << bit for bit, row in enumerate(kinds)) for at in range(_NIBBLE)}
        yield ne(look_up(low, x & 15) & look_up(high, lshr(x, 4)), 0)


def _is_pure(term: Term) -> bool:
    is_total = term.op not in DIVISIONS or term.args[1].op is CONST
    return isinstance(term.op, LaneOp) and is_total and all(part.type.is_int for part in (term, *term.args))


@lru_cache(maxsize=1024)
def operands_of(root: Term) -> Sequence[tuple[Term, int]]:
    """Returns each term that the root is a function of alone, with the number of operations above it."""
    found, frontier, size = [], [root], 0
    order = {term: place for place, term in enumerate(_above(root))}
    while size < _LARGEST and (opened := [each for each in frontier if each in order]):
        last = max(opened, key=order.__getitem__)
        frontier = list(
            dict.fromkeys(each for each in (*frontier, *last.args) if each is not last and each.value is None)
        )
        size += 1
        found += [(each, size) for each in frontier if len(frontier) == 1 and each.op is not CONST]
    return found


def _above(root: Term) -> list[Term]:
    """Returns the lane-wise operations nearest the root, operands first."""
    near = {root: None} if _is_pure(root) else {}
    pending = list(near)
    for term in pending:
        fresh = [arg for arg in term.args if arg not in near and _is_pure(arg) and len(near) < _LARGEST]
        near |= dict.fromkeys(fresh)
        pending += fresh
    return walk([root], {arg for term in near for arg in term.args if arg not in near}) if near else []


@lru_cache(maxsize=256)
def _values(facts: Facts, type_: Type) -> tuple[int, ...]:
    """Returns all that a term with these facts can be, if its low byte tells them apart."""
    least, most = min((facts.umin, facts.umax), (facts.smin, facts.smax), key=lambda each: each[1] - each[0])
    span = range(least, most + 1) if most - least < 256 and type_.bits >= 8 else ()
    return tuple(bits for each in span if facts.admits(bits := each & type_.max_unsigned, type_))


@lru_cache(maxsize=256)
def _evaluated(term: Term, x: Term, values: tuple[int, ...]) -> Sequence[int]:
    """Each part of an expression is asked about in turn, so the values of its own parts are kept."""
    if term is x:
        return list(values)
    if term.op is CONST:
        return term.attrs * len(values) if term.value is not None else term.attrs
    if term.op is PERMUTE:
        table = constant_lanes(term.args[0])
        return [table[index] if index < len(table) else 0 for index in _evaluated(term.args[1], x, values)]
    return list(map(function_of(term), *[_evaluated(arg, x, values) for arg in term.args]))


def _tabulated(root: Term, view: View) -> Iterator[tuple[Term, tuple[int, ...], Sequence[int]]]:
    """Operands that are few enough to list, with the root's value at each. Each has fewer than those beneath it."""
    fewest = 257
    if root.type.lanes >= 8 and (not root.type.scalable):
        for x, size in reversed(operands_of(root)):
            if size >= 2 and 1 < len(values := _values(view.facts(x), x.type)) < fewest:
                results = _evaluated(root, x, values)
                if root.type.bits == 1 or _as_bytes(root, results):
                    fewest = len(values)
                    yield x, values, results


def _as_bytes(root: Term, results: Sequence[int]) -> tuple[int, int] | None:
    """Returns their range, if a byte holds it."""
    signed = [root.type.signed(result) for result in results]
    return next(((min(each), max(each)) for each in (results, signed) if holding(min(each), max(each)) == 8), None)


def _functions(draw: Draws) -> Term:
    x = var("x", i8.with_lanes(8)) & draw.one_of((-1, 15, 63))
    wide, a, b = draw.one_of((zext, sext))(x, i16), draw.one_of((10, 26, 58)), draw.one_of((3, 7, 95))
    doubled = select(slt(x, 0), x << 1 ^ a, x << 1)
    steps = select(ult(x, a), draw.one_of((x + b, const(5, x.type))), select(ult(x, 52), x - 4, draw.one_of((9, 5))))
    return draw.one_of(
        (doubled ^ x, steps, eq(x, a) | eq(x, b) | eq(x, 44), ult(x - a, b) | eq(x, 2), (wide * b + a) >> 8)
    )


def _with_own_lookups(form: Term, x: Term, values: tuple[int, ...], long: LongLookup) -> Term | None:
    """Puts the target's own lookup in the place of one in a long table. No form has more than one of those."""
    for term in walk([form], {x}):
        if term.op is PERMUTE and term.args[0].type.lanes > _NIBBLE:
            table, index = term.args
            found = long(constant_lanes(table), index, max(_evaluated(index, x, values)))
            return None if found is None else fold([form], Term.with_args, {term: found, x: x})[0]
    return form


def table_lookups(name: str, long: LongLookup = lambda *_: None, *more: Strategy) -> RuleSet:
    """Yields the rule for a target.

    It may have a way with `long` tables, and `more` strategies, which check themselves.
    """

    def opens(user: Term, view: View) -> bool:
        return any(_tabulated(user, view))

    @computed(*_ON_INTEGERS, once=True, samples=_functions, absorbs=opens, name=f"function_of_a_byte_by_{name}_tables")
    def tabulate(root: Term, view: View) -> Iterator[Term]:
        """`f(x) = permute(table, x)`, or a few such tables, for any work f on one small number. Every value is
        checked.
        """
        tabulated = list(_tabulated(root, view))
        for x, values, results in tabulated:
            byte, table = (
                resize(x, x.type.with_bits(8)),
                {n & 0xFF: y & 0xFF for n, y in zip(values, results, strict=True)},
            )
            if bounds := root.type.bits > 1 and _as_bytes(root, results):
                ways = [_whole, _by_nibbles, _by_steps]
                if x is tabulated[-1][0] and len(walk([root], {x})) >= _WORTH_A_WINDOW:
                    ways.append(_by_window)
                forms = [Number(each, *bounds).at(root.type.bits) for way in ways for each in way(table, byte)]
                yield from (Number(each, *bounds).at(root.type.bits) for way in more for each in way(table, byte))
            else:
                on, off = ({n for n, y in table.items() if y == truth} for truth in (1, 0))
                forms = (
                    [*_membership(on, byte)][:1] + [~each for each in _membership(off, byte)][:1] if on and off else []
                )
            for form in forms:
                is_right = _evaluated(form, x, values) == results
                if is_right and (own := _with_own_lookups(form, x, values, long)) is not None:
                    yield own

    return RuleSet.of(tabulate)
