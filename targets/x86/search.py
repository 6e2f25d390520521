"""Finds the cheapest sequences for a map of bytes: one instruction if there is one, or else the best of its splits."""

import math
from collections.abc import Iterator, Mapping
from functools import cache, cached_property, lru_cache, partial
from itertools import islice

from eqsel.terms import Term
from eqsel.terms.memos import remembered

from .. import find_target
from ..byte_maps import ANY, STRIDE, ZERO, ByteMap, in_order, is_in_place, sources_of, trimmed
from ..costs import Usage, total
from ..instruction import PLACEHOLDER
from ..target import Target
from . import splits
from .encodings import legacy_line
from .features import Cpu, cpu_named
from .matching import SIZES, constant, index, single_steps
from .registers import SUFFIXES, VIEWS, pointer
from .splits import Split
from .steps import BLOCK, Encoding, Plan, Step, crosses_blocks, plugged, register_size

_GOOD_ENOUGH = 1.3  # This is about one shuffle and the load of its control, which no two steps beat by much.
_LEAST = 0.4  # Any step costs this much.
_SLACK = 1.2  # A dearer plan may still load the busiest port less.


def sample_line(cpu: Cpu, syntax: str) -> str:
    line = syntax if "avx2" in cpu else legacy_line(syntax)[0]
    general = {"32": "eax", "64": "rax"}
    return PLACEHOLDER.sub(lambda name: general.get(name[2]) or f"{name[2]}mm{'dabc'.index(name[1])}", line)


def _from_general(source: int, size: int) -> Step:
    name, view, written = ("vmovq", 64, 8) if size == 8 else ("vmovd", 32, 4)
    picks = (*range(size), *[ANY] * (written - size), *[ZERO] * (BLOCK - written))
    return Step((Encoding(f"{name} $d:x, $a:{view}", folds="a" if size >= 4 else ""),), picks, size, (source,))


def _inserting(vector: Plan, source: int, size: int, lane: int) -> Step:
    syntax = f"vpinsr{SUFFIXES[8 * size]} $d:x, $a:x, $b:{max(8 * size, 32)}, {lane}"
    picks = tuple(STRIDE + at % size if at // size == lane else at for at in range(BLOCK))
    return Step((Encoding(syntax, folds="b"),), picks, size, (vector, source))


def _copy(source: Plan, size: int) -> Step:
    view, name = VIEWS[8 * size], "vmovups" if size == 64 else "vmovdqu"
    return Step((Encoding(f"{name} $d:{view}, $a:{view}", folds="a"),), tuple(range(size)), 8, (source,))


def every_kind_of_step(cpu: Cpu) -> Iterator[Step]:
    for unit in SIZES:
        yield from (_from_general(0, unit), _inserting(0, 1, unit, 0))
    for size in (bits // 8 for bits in VIEWS if bits <= cpu.vector_bits):
        yield _copy(0, size)
        maps = [tuple(ZERO if at % 3 else at for at in range(size)), tuple(at % 2 * STRIDE + at for at in range(size))]
        maps += [tuple(at ^ 15 for at in range(size))]
        for unit in SIZES:
            yield from (choice.step((0, 1)) for choice in index(cpu, 8 * size, unit).one_of_each(-1))
            backwards = [at ^ size - unit for at in range(size)]
            maps += [tuple(backwards), (*backwards[:-unit], *range(STRIDE, STRIDE + unit))]
        yield from (step for each in maps for step in single_steps(cpu, each))
        in_halves = tuple(at % BLOCK // 8 * STRIDE + at for at in range(size))
        outers = (each.outer for each in (*splits.by_sources(in_halves), *splits.by_packing(in_halves)))
        yield from (outer for outer in outers if isinstance(outer, Step))


def _is_mirror_image(a: Plan, b: Plan) -> bool:
    """Returns the same instruction on two sources in the other order, which overwrites the other one."""
    return (
        isinstance(a, Step)
        and isinstance(b, Step)
        and a.encodings == b.encodings
        and a.operands[:2] == b.operands[1::-1]
    )


class Search:
    def __init__(self, profile: str) -> None:
        self.cpu, self._profile = cpu_named(profile), profile
        self._usage, self._price = partial(_usage, self), partial(_price, self)
        self._solved, self.price, self.plans = (
            partial(_solved, self),
            partial(_plan_price, self),
            partial(_plans, self),
        )

    # Costs

    @cached_property
    def _target(self) -> Target:
        """The search is made before its target, which has the costs."""
        return find_target(self._profile)

    def _line(self, part: Step | Term) -> Encoding:
        if isinstance(part, Step):
            return part.encodings[0]
        load = f"vmovaps $d:{VIEWS[part.type.size]}, {pointer(part.type.size)} [rip]"
        return Encoding("vpxor $d:x, $d:x, $d:x" if part.value == 0 else load)

    def _usage_of(self, encoding: Encoding) -> Usage:
        return self._target.costs(sample_line(self.cpu, encoding.syntax))

    def _price_of(self, encoding: Encoding) -> float:
        overwrites = encoding.tied or ("avx2" not in self.cpu and legacy_line(encoding.syntax)[1])
        extra = self._target.cost_model.tied_shuffle if overwrites else 0
        if encoding.syntax.startswith(("vperm", "vshufi")):
            extra += self._target.cost_model.across_blocks
        return self._target.cost_model.price(dict(self._usage(encoding).pressure)) + extra

    def _lines(self, plan: Plan) -> list[Encoding]:
        return [] if isinstance(plan, int) else list(map(self._line, plan.parts if isinstance(plan, Step) else [plan]))

    def _price_of_plan(self, plan: Plan) -> float:
        """Prices a plan among other code, where no one port is known to be the busiest."""
        return sum(map(self._price, self._lines(plan)))

    def alone(self, plan: Plan) -> tuple[float, float, float]:
        """Cycles and micro-operations, were it the whole function; then its price."""
        usage = total(map(self._usage, self._lines(plan)))
        return usage.cycles, usage.ops, self.price(plan)

    # Vectors

    def _solve(self, wanted: ByteMap, effort: int) -> Plan:
        return min(self._candidates(wanted, effort, slack=1), key=self.price)

    def _best(self, wanted: ByteMap, effort: int) -> Plan:
        sources, renumbered = in_order(wanted)
        return plugged(self._solved(renumbered, effort), dict(enumerate(sources)))

    def _joined(self, split: Split, effort: int, limit: float = math.inf) -> Plan | None:
        """Returns None as soon as the parts so far show that it costs more than the limit."""
        parts = [
            (each, *in_order(each)) if isinstance(each, tuple) else (each, (), ())
            for each in (split.outer, *split.inner)
        ]
        least = [_LEAST * (not is_in_place(renumbered)) for _, _, renumbered in parts]
        solved: list[Plan] = []
        for place, (part, _, renumbered) in enumerate(parts):
            if sum(least) > limit:
                return None
            solved.append(self._solved(renumbered, effort) if isinstance(part, tuple) else part)
            least[place] = self.price(solved[-1]) * (
                self._target.cost_model.shared_control if solved[-1] in solved[:-1] else 1
            )
        if sum(least) > limit:
            return None
        outer, *inner = (plugged(plan, dict(enumerate(part[1]))) for plan, part in zip(solved, parts, strict=True))
        return plugged(outer, dict(enumerate(inner)))

    def _with_zeros_above(self, wanted: ByteMap, effort: int) -> Iterator[Plan]:
        """Writing a narrower register clears the rest of it."""
        size = register_size(max(place for place, byte in enumerate(wanted) if byte >= 0) + 1)
        if size < len(wanted):
            low, view = self._best(trimmed(wanted[:size]), effort), VIEWS[8 * size]
            if not isinstance(low, Step) or len(low.picks) > size or low.encodings[0].syntax.split(",")[0][-1] != view:
                low = _copy(low, size)
            picks = (*low.picks, *[ANY] * (size - len(low.picks)), *[ZERO] * (register_size(len(wanted)) - size))
            yield Step(low.encodings, picks, low.unit, low.operands)

    def _candidates(self, wanted: ByteMap, effort: int, slack: float) -> list[Plan]:
        """Returns those within `slack` times the best price.

        Without effort, only the split that is sure to end is tried.
        """
        sources = sources_of(wanted)
        if not sources:
            return [constant(b"", register_size(len(wanted)))]
        if is_in_place(wanted):
            return [sources[0]]
        found: list[Plan] = [*single_steps(self.cpu, wanted), *self._with_zeros_above(wanted, effort)]
        best = min(map(self.price, found), default=math.inf)
        if found and (not effort or best <= _GOOD_ENOUGH):
            return found
        for split, left in self._splits(wanted, effort):
            if (plan := self._joined(split, left, best * slack)) is not None:
                found.append(plan)
                best = min(best, self.price(plan))
        return found

    def _splits(self, wanted: ByteMap, effort: int) -> Iterator[tuple[Split, int]]:
        """Yields each split with the effort that is left for the parts.

        The quick ones go first, to set a bound for the rest.
        """
        crosses, is_of_two = crosses_blocks(wanted), len(sources_of(wanted)) <= 2
        if not effort:
            sure = splits.blocks_first(wanted) if crosses and is_of_two else splits.by_sources(wanted)
            yield from ((each, 0) for each in islice(sure, 1 if crosses else 2))
            return
        shallow = (splits.by_one_source, splits.by_pairs, splits.by_packing, partial(splits.combining_first, self.cpu))
        deep = (splits.by_unpacking, splits.by_sources, splits.by_halves, splits.by_joining)
        across = (splits.blocks_last, splits.blocks_first) if crosses else ()
        for ways, left in ((shallow, 0), ((*across, *deep), effort - 1)):
            yield from ((each, left) for way in ways for each in way(wanted))

    # Scalars in general registers

    def _by_inserting(self, wanted: ByteMap, generals: Mapping[int, int]) -> Plan:
        """This is for one block."""
        inserts = [
            (at, byte // STRIDE) for at, byte in enumerate(wanted) if byte // STRIDE in generals and not byte % STRIDE
        ]
        rest = trimmed(ANY if byte // STRIDE in generals else byte for byte in wanted)
        place, first = inserts[0]
        if not place and not sources_of(rest) and ZERO not in rest[:4]:
            plan: Plan = _from_general(first, generals[inserts.pop(0)[1]])
        else:
            plan = self._best(rest, 1)
        for place, source in inserts:
            plan = _inserting(plan, source, generals[source], place // generals[source])
        return plan

    def _with_generals(self, wanted: ByteMap, generals: Mapping[int, int]) -> Iterator[Plan]:
        if len(generals) <= 4:
            moved = {source: _from_general(source, size) for source, size in generals.items()}
            yield plugged(self._best(wanted, 1), moved)
        outer, blocks, fresh = list(wanted), {}, max(sources_of(wanted)) + 1
        for start in range(0, len(wanted), BLOCK):
            block = wanted[start : start + BLOCK]
            if not generals.keys().isdisjoint(sources_of(block)):
                blocks[number := fresh + start // BLOCK] = self._by_inserting(block, generals)
                outer[start : start + len(block)] = range(number * STRIDE, number * STRIDE + len(block))
        yield plugged(self._best(tuple(outer), 1), blocks)

    def _remembered_plans(self, wanted: ByteMap, generals: tuple[tuple[int, int], ...], effort: int) -> list[Plan]:
        find = partial(self._plans_of, wanted, generals, effort)
        if not effort:  # One step is found sooner than it is looked up.
            return find()
        return remembered(("shuffle", self._target.identity, wanted, generals, effort), find)

    def _plans_of(self, wanted: ByteMap, generals: tuple[tuple[int, int], ...], effort: int) -> list[Plan]:
        """Returns the best among other code, the best alone, and single steps that are as good on other ports.

        `generals` has the size of each source in such a register.
        """
        effort = effort if len(sources_of(wanted)) <= 8 else min(effort, 1)
        found = (
            list(self._with_generals(wanted, dict(generals))) if generals else self._candidates(wanted, effort, _SLACK)
        )
        best = min(found, key=self.price)
        ties = [each for each in found if len(self._lines(each)) == 1 and self.price(each) <= self.price(best)]
        on_each_port = {self._usage(self._lines(each)[0]).pressure: each for each in reversed(ties)}
        mirrored = [each for each in found if _is_mirror_image(each, best)]
        return list(dict.fromkeys([best, min(found, key=self.alone), *on_each_port.values(), *mirrored]))


# All profiles share the room for answers.
_usage = lru_cache(1 << 12)(Search._usage_of)
_price = lru_cache(1 << 12)(Search._price_of)
_solved = lru_cache(1 << 13)(Search._solve)
_plan_price = lru_cache(1 << 13)(Search._price_of_plan)
_plans = lru_cache(1 << 11)(Search._remembered_plans)


@cache
def search_for(profile: str) -> Search:
    """A search is found by its profile's name, so that the rule that uses it can be pickled."""
    return Search(profile)
