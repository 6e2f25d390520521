"""A shuffle as a map of bytes, and the NEON permutations that agree with one."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product

from eqsel.rules.analysis.lanes import Lane, assemble, lanes_of
from eqsel.terms import ZERO_LANE, Term, Type
from eqsel.terms.term import CONST, UNDEF

from .registers import SUFFIXES, arrangement

Byte = tuple[str, int]  # an operand and a place in its register
ByteMap = dict[int, Byte]  # the bytes of the result that matter
ZEROS = "z"


def byte_map(term: Term) -> ByteMap:
    size = term.type.bits // 8
    lanes = [(source.name, lane) for source in term.args for lane in range(source.type.count)]
    return {
        place * size + at: (lanes[index][0], lanes[index][1] * size + at) if index >= 0 else (ZEROS, 0)
        for place, index in enumerate(term.attrs[0])
        for at in range(size)
        if index >= 0 or index == ZERO_LANE
    }


@cache
def permutations() -> list[tuple[str, Sequence[int]]]:
    """Each instruction on `{0}` and `{1}`, with where each byte comes from: the second source starts at 16."""
    table: list[tuple[str, Sequence[int]]] = []
    for size, unit in ((size, unit) for size in (16, 8) for unit in (8, 4, 2, 1) if unit < size):
        count, v = size // unit, f"v.{arrangement(8 * unit, 8 * size)}"
        orders = {
            f"dup $d:{v}, ${{0}}:v.{SUFFIXES[8 * unit]}[{lane}]": [(0, lane)] * count for lane in range(16 // unit)
        }
        for odd, lanes in product((0, 1), [range(count)]):
            sources = f"{odd + 1} $d:{v}, ${{0}}:{v}, ${{1}}:{v}"
            orders[f"zip{sources}"] = [(at % 2, at // 2 + odd * count // 2) for at in lanes]
            orders[f"uzp{sources}"] = [divmod(2 * at + odd, count) for at in lanes]
            orders[f"trn{sources}"] = [(at % 2, at - at % 2 + odd) for at in lanes]
        for group in (each for each in (2, 4, 8) if each > unit):
            orders[f"rev{8 * group} $d:{v}, ${{0}}:{v}"] = [(0, at ^ group // unit - 1) for at in range(count)]
        if unit == 1:
            for start in range(1, size):
                orders[f"ext $d:{v}, ${{0}}:{v}, ${{1}}:{v}, #{start}"] = [
                    divmod(start + at, size) for at in range(size)
                ]
        for syntax, order in orders.items():
            table.append((syntax, [16 * source + lane * unit + at for source, lane in order for at in range(unit)]))
    return table


def single_steps(wanted: ByteMap) -> Iterator[tuple[str, ByteMap]]:
    """Each instruction that will do, with all the bytes that it gives."""
    for syntax, gives in permutations():
        sources: dict[int, str] = {}
        for place, (name, byte) in wanted.items():
            if place >= len(gives) or sources.setdefault(gives[place] // 16, name) != name:
                break
            if name != ZEROS and gives[place] % 16 != byte:
                break
        else:
            some = next(iter(sources.values()))
            names = sources.get(0, some), sources.get(1, some)
            yield syntax.format(*names), {place: (names[byte // 16], byte % 16) for place, byte in enumerate(gives)}


def in_units(wanted: ByteMap, size: int) -> ByteMap | None:
    """The same map in units of several bytes, if it moves only whole ones."""
    units: ByteMap = {}
    for place, (name, byte) in wanted.items():
        unit = name, byte // size
        if units.setdefault(place // size, unit) != unit or (name != ZEROS and byte % size != place % size):
            return None
    return units


def _filled(lanes: Sequence[Lane], element: Type) -> Sequence[Lane]:
    """One register's worth of lanes, with the open ones filled as one instruction would, or else left in place."""
    size, count = element.bits // 8, 128 // element.bits
    registers = list(dict.fromkeys((source, at // count) for source, at in lanes if source.op is not UNDEF))
    wanted = {
        place * size + byte: (str(registers.index((source, at // count))), at % count * size + byte)
        for place, (source, at) in enumerate(lanes)
        for byte in range(size)
        if source.op is not UNDEF
    }
    staying = [{place: (str(number), place) for place in range(16)} for number in range(len(registers))]
    staying.sort(key=lambda gives: sum(gives[place] != byte for place, byte in wanted.items()))
    is_in_place = not wanted or wanted.items() <= staying[0].items()
    for gives in [*([] if is_in_place else (each for _, each in single_steps(wanted))), *staying]:
        filled = list(lanes)
        for place in (place for place, (source, _) in enumerate(lanes) if source.op is UNDEF):
            name, byte = gives.get(place * size, ("0", 16))
            source, register = registers[int(name)]
            at = register * count + byte // size
            if byte == 16 or byte % size or (at >= source.type.count and source.op is not CONST):
                break
            filled[place] = source, at * (source.op is not CONST)
        else:
            return filled
    return [
        lane if lane[0].op is not UNDEF or not wanted else (registers[0][0], registers[0][1] * count) for lane in lanes
    ]


def settled(term: Term) -> Term:
    """A shuffle with its open lanes filled in the way that costs least."""
    if term.type.bits not in (8, 16, 32, 64):
        return term
    lanes, count = lanes_of(term), 128 // term.type.bits
    parts = (_filled(lanes[start : start + count], term.type.element) for start in range(0, len(lanes), count))
    return assemble([lane for part in parts for lane in part], term.type)
