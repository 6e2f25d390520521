"""NEON instructions that move lanes. A shuffle is read as a map of bytes, so each instruction serves every type."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product

from eqsel import terms as T
from eqsel.terms import ZERO_LANE, Term, Type, extract_element, from_bits, i8, i64, insert_element, splat, var
from eqsel.terms.term import CONST

from ..forms import Form
from ..instruction import SEPARATOR, Instruction, operands
from . import immediates as I
from .registers import GPR, REPEATED, SIGN, SUFFIXES, UNIFORM, VEC, ZERO, arrangement, is_general, is_neon, plain
from .vectors import by_element, lanes_view

Byte = tuple[str, int]  # an operand and a place in its register
ByteMap = dict[int, Byte]  # the bytes of the result that matter
_ZEROS = "z"
_REGISTER = T.vec(16, i8)


def _byte_map(term: Term) -> ByteMap:
    size = term.type.bits // 8
    lanes = [(source.name, lane) for source in term.args for lane in range(source.type.count)]
    return {
        place * size + at: (lanes[index][0], lanes[index][1] * size + at) if index >= 0 else (_ZEROS, 0)
        for place, index in enumerate(term.attrs[0])
        for at in range(size)
        if index >= 0 or index == ZERO_LANE
    }


@cache
def _permutations() -> list[tuple[str, Sequence[int]]]:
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
        for start in range(1, size) if unit == 1 else ():
            orders[f"ext $d:{v}, ${{0}}:{v}, ${{1}}:{v}, #{start}"] = [divmod(start + at, size) for at in range(size)]
        for syntax, order in orders.items():
            table.append((syntax, [16 * source + lane * unit + at for source, lane in order for at in range(unit)]))
    return table


def _single_steps(wanted: ByteMap) -> Iterator[str]:
    for syntax, gives in _permutations():
        sources: dict[int, str] = {}
        for place, (name, byte) in wanted.items():
            if place >= len(gives) or sources.setdefault(gives[place] // 16, name) != name:
                break
            if name != _ZEROS and gives[place] % 16 != byte:
                break
        else:
            some = next(iter(sources.values()))
            yield syntax.format(sources.get(0, some), sources.get(1, some))


def _in_units(wanted: ByteMap, size: int) -> ByteMap | None:
    """The same map in units of several bytes, if it moves only whole ones."""
    units: ByteMap = {}
    for place, (name, byte) in wanted.items():
        unit = name, byte // size
        if units.setdefault(place // size, unit) != unit or (name != _ZEROS and byte % size != place % size):
            return None
    return units


def _insertions(wanted: ByteMap, general: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Lane by lane, into the source that is tied if there is one. The `general` sources are in general registers."""
    size, units = next((size, units) for size in (8, 4, 2, 1) if (units := _in_units(wanted, size)))
    lane, whole = SUFFIXES[8 * size], "x" if size == 8 else "w"

    def source(name: str, at: int) -> str:
        if name == _ZEROS or name in general:
            return f"{whole}zr" if name == _ZEROS else f"${name}:{whole}"
        return f"${name}:v.{lane}[{at}]"

    def inserts(base: str, done: Sequence[int]) -> list[str] | None:
        rest = {place: unit for place, unit in units.items() if place not in done}
        if any(name == base and at in rest and at < place for place, (name, at) in rest.items()):
            return None
        return [
            f"mov $d:v.{lane}[{place}], {source(*unit)}".replace(f"${base}:", "$d:") for place, unit in rest.items()
        ]

    if any(name in general and at for name, at in units.values()):
        return
    for base in dict.fromkeys(name for name, _ in units.values() if name != _ZEROS and name not in general):
        if (done := [place for place, unit in units.items() if unit == (base, place)]) and (
            lines := inserts(base, done)
        ):
            yield SEPARATOR.join(lines), base
    most = max(units.values(), key=[*units.values()].count)
    done, first = (
        [place for place in units if units[place] == most],
        f"dup $d:v.{arrangement(8 * size)}, {source(*most)}",
    )
    if most[0] == _ZEROS:
        first = "movi $d:v.2d, #0"
    elif most[0] in general and done == [0]:
        first = f"fmov $d:{'d' if size == 8 else 's'}, {source(*most)}"
    yield SEPARATOR.join([first, *(inserts("?", done) or [])]), ""


def _table_lookup(term: Term, wanted: ByteMap) -> Instruction:
    """Several tables must be in consecutive registers."""
    names = [name for name in dict.fromkeys(name for name, _ in wanted.values()) if name != _ZEROS]
    places = {place: 16 * names.index(name) + at for place, (name, at) in wanted.items() if name != _ZEROS}
    v, tables = "v.8b" if term.type.size <= 64 else "v.16b", ", ".join(f"${name}:v.16b" for name in names)
    pinned = {name: str(number) for number, name in enumerate(names)} if len(names) > 1 else {}
    indices = {"k": from_bits([places.get(place, 0xFF) for place in range(16)], _REGISTER)}
    return plain(f"tbl $d:{v}, {{{tables}}}, $k:{v}", term, given=indices, pinned=pinned, **_in_vectors(term))  # type: ignore[arg-type]


def _in_vectors(term: Term) -> dict[str, Form]:
    return dict.fromkeys([arg.name for arg in term.args], VEC)


def shuffles(term: Term) -> Iterator[Instruction]:
    t = term.type
    if t.bits == 1 or any(arg.op is CONST for arg in term.args) or not (wanted := _byte_map(term)):
        return
    forms, names = _in_vectors(term), {name for name, _ in wanted.values()}
    if len(names) == 1 and all(place == at for place, (_, at) in wanted.items()) and names == {term.args[0].name}:
        yield plain("", term, a=VEC)
        return
    for syntax in _single_steps(wanted) if len(names) <= 2 else ():
        zeros = {_ZEROS: from_bits(0, _REGISTER)} if _ZEROS in names else {}
        repeats = syntax.startswith("dup") and t.size == 64 and ".8b" not in syntax and ".4h" not in syntax
        yield plain(syntax, term, given=zeros, **forms, d=REPEATED if repeats and ".2s" not in syntax else VEC)  # type: ignore[arg-type]
    if len(lanes := {index for index in term.attrs[0] if index >= 0}) == len(term.args) == 1 and _ZEROS not in names:
        yield from (plain(f"$a:v.{SUFFIXES[t.bits]}[{min(lanes)}]", term, d=form, a=VEC) for form in by_element(t))
    scalars = [arg.name for arg in term.args if is_general(arg.type)]
    for general in ([], scalars)[: 1 + bool(scalars)]:
        for syntax, tied in _insertions(wanted, general):
            yield plain(syntax, term, tied=tied, early=SEPARATOR in syntax, **forms | dict.fromkeys(general, GPR))  # type: ignore[arg-type]
    if 0 < len(names - {_ZEROS}) <= 4:
        yield _table_lookup(term, wanted)
    if names == {"a", _ZEROS} and all(name == _ZEROS or place == at for place, (name, at) in wanted.items()):
        kept = {"k": from_bits([-(wanted.get(place, ("", 0))[0] == "a") for place in range(16)], _REGISTER)}
        yield plain("and $d:v.16b, $a:v.16b, $k", term, a=VEC, given=kept)


SAMPLE_LINES = [
    *(syntax.format("a", "a").replace("$d:v", "v0").replace("$a:v", "v1") for syntax, _ in _permutations()),
    *(
        f"tbl v0.{v}, {{{', '.join(f'v{n}.16b' for n in range(count))}}}, v5.{v}"
        for v in ("8b", "16b")
        for count in range(1, 5)
    ),
]
"""What the solver may give, for the cost table."""


def lanes(t: Type) -> Iterator[Instruction]:
    """Between a vector's lanes and scalars."""
    if not is_neon(t):
        return
    (a,), x, k, suffix = operands(t, "a"), var("x", t.element), var("k", i64), SUFFIXES[t.bits]
    lane, whole = I.among(range(t.lanes)), f"$d:{lanes_view(t, 128)}"
    yield plain("", extract_element(a, 0), d=VEC)
    yield plain(f"mov $d, $a:v.{suffix}[$k]", extract_element(a, k), d=VEC, k=lane)
    yield plain(f"dup {whole}, $x:v.{suffix}[0]", splat(x, t), d=UNIFORM, x=VEC)
    yield from (plain(f"$x:v.{suffix}[0]", splat(x, t), d=form, x=VEC) for form in by_element(t))
    yield plain(f"mov $d:v.{suffix}[$k], $x:v.{suffix}[0]", insert_element(a, x, k), x=VEC, k=lane, tied="a")
    if t.lanes == 1:
        yield plain("", splat(x, t), x=VEC)
    if t.is_int:
        yield plain(f"umov $d, $a:v.{suffix}[$k]", extract_element(a, k), d=ZERO, k=lane)
        if t.bits < 64:
            yield plain(f"smov $d:x, $a:v.{suffix}[$k]", extract_element(a, k), d=SIGN, k=lane)
        yield plain(f"dup {whole}, $x", splat(x, t), d=UNIFORM)
        yield plain(f"mov $d:v.{suffix}[$k], $x", insert_element(a, x, k), k=lane, tied="a")
    if t is _REGISTER:
        for indices in (operands(i8.with_lanes(count), "b")[0] for count in (8, 16)):
            yield plain("tbl $d, {$a}, $b", T.permute(a, indices))


def bitcasts(term: Term) -> Iterator[Instruction]:
    source, t = term.args[0].type, term.type
    if 1 not in (source.bits, t.bits) and term.args[0].value is None and not t.scalable:
        yield plain("", term, d=VEC, a=VEC)
