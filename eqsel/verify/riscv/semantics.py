"""The RISC-V lines that selection never writes, or writes only in sequences and for some operands."""

from __future__ import annotations

from functools import reduce

from eqsel import terms as T
from eqsel.targets.riscv.reductions import ON_INTEGERS
from eqsel.terms import Term, Type, eq, i8, i16, i32, i64, integer, select, sext, ult, zext
from eqsel.terms.fixed_point import ashr_round, lshr_round
from eqsel.terms.floating import bits_of
from eqsel.terms.integers import resize
from eqsel.terms.op import Lanes
from eqsel.terms.predication import reduce_where

from ..assembler import UnknownLineError
from ..reader import Action, Reader, handlers

_FLOATS = {16: T.f16, 32: T.f32, 64: T.f64}
_SIZES = {"h": 16, "w": 32, "s": 32, "d": 64}
_ON_FLOATS = {"osum": T.fadd, "min": T.minimumnum, "max": T.maximumnum}
_WITH_IMMEDIATES = "addiw?|andi|x?ori|sltiu?|s[lr][la]iw?|roriw?|bseti|bclri|binvi|bexti"


class VectorUnit(Reader):
    """The state of the vector unit, which the reader sets and the instructions here use."""

    type: Type | None  # This is the type of a whole group.
    length: Term
    on: Lanes  # These lanes are on in the instruction that is running.
    rounding: str

    def alignment(self, bits: int) -> int:
        raise NotImplementedError

    def set_first(self, name: str, value: Term) -> None:
        raise NotImplementedError


def _type(m: VectorUnit, bits: int = 0) -> Type:
    assert m.type is not None
    return m.type.with_bits(bits or m.type.bits)


def _on(m: VectorUnit) -> Term:
    return m.named(m.on, _type(m, 1))


def _steps(m: VectorUnit) -> Term:
    return T.step_vector(_type(m, 64))


def _number(m: VectorUnit, operand: str) -> Term:
    return T.splat(m.get(operand, i64), _type(m, 64))


def _addresses(m: VectorUnit, kind: str, bits: int, fields: int, base: str, last: str | None) -> Term:
    if "x" in kind:
        return _number(m, base) + resize(m.get(str(last), _type(m, bits)), i64)
    return _number(m, base) + _steps(m) * _number(m, last or str(fields * bits // 8))


def _accessed(
    m: VectorUnit, way: str, kind: str, count: str | None, width: str, name: str, base: str, last: str | None
) -> None:
    type_, fields = _type(m, 0 if "x" in kind else int(width)), int(count or 1)
    addresses = _addresses(m, kind, int(width), fields, base, last)
    for field in range(fields):
        register = f"v{int(name[1:]) + field * max(type_.size // 64, 1)}"
        places = addresses + field * type_.bits // 8
        if way == "l":
            m.put(register, T.gather(m.state(), places, _on(m), T.const(0, type_), align=m.alignment(type_.bits)))
        else:
            m.store(T.scatter(m.state(), places, m.get(register, type_), _on(m), align=m.alignment(type_.bits)))


def _mask_accessed(m: VectorUnit, way: str, name: str, base: str) -> None:
    """Accesses whole bytes, as many as the length needs."""
    type_ = i8.with_lanes(-(-len(m.on) // 8))
    on = T.lanes_below(T.lshr(m.named([m.length], i64) + 7, 3), type_.with_bits(1))
    if way == "l":
        junk = m.named(m.side.unpacked(m.guess(type_.size), type_), type_)
        m.put(name, T.masked_load(m.state(), m.get(base, i64), on, junk))
    else:
        m.store(T.masked_store(m.state(), m.get(base, i64), m.get(name, type_), on))


def _whole(m: VectorUnit, count: str) -> Type:
    return i64.with_lanes(int(count), True)


def _slid(m: VectorUnit, way: str, to: str, source: str, distance: str) -> Term:
    """A slide up leaves the lanes below its distance alone."""
    x, by = m.get(source, _type(m)), _number(m, distance)
    if way == "up":
        return select(ult(_steps(m), by), m.get(to, x.type), T.permute(x, _steps(m) - by))
    return T.permute(x, T.uadd_sat(_steps(m), by))


def _slid_one(m: VectorUnit, way: str, _: str, source: str, scalar: str) -> Term:
    x, end = m.get(source, _type(m)), T.const(0, i64) if way == "up" else m.named([m.length], i64) - 1
    moved = T.permute(x, _steps(m) + (-1 if way == "up" else 1))
    return select(eq(_steps(m), T.splat(end, _type(m, 64))), T.splat(m.get(scalar, x.type.element), x.type), moved)


def _reduced(m: VectorUnit, widens: str, name: str, to: str, source: str, start: str) -> None:
    x = m.get(source, _type(m))
    x = (zext if name == "sumu" else sext)(x, x.type.with_bits(2 * x.type.bits)) if widens else x
    by = T.add if widens else {each: op for op, each in ON_INTEGERS.items()}[name]
    m.set_first(to, reduce_where(_on(m), x, m.get(start, x.type.element), by=by))


def _reduced_floats(m: VectorUnit, name: str, to: str, source: str, start: str) -> None:
    type_ = _type(m).with_element(_FLOATS[_type(m).bits])
    m.set_first(to, reduce_where(_on(m), m.get(source, type_), m.get(start, type_.element), by=_ON_FLOATS[name]))


def _set_bits(m: VectorUnit, source: str) -> list[Term]:
    return [T.extract_element(m.get(source, _type(m, 1)) & _on(m), lane) for lane in range(len(m.on))]


def _first(m: VectorUnit, _: str, source: str) -> Term:
    places = reversed(list(enumerate(_set_bits(m, source))))
    return reduce(lambda later, each: select(each[1], T.const(each[0], i64), later), places, T.const(-1, i64))


def _running(m: VectorUnit, kind: str, _: str, source: str) -> Term:
    """Each lane tells of the set bits before it."""
    type_, lanes = _type(m, 0 if kind == "iota" else 1), list[Term]()
    seen = T.const(0, type_.element)
    for bit in _set_bits(m, source):
        after = seen + zext(bit, seen.type) if kind == "iota" else seen | bit
        lanes += m.flat({"iota": seen, "msbf": ~after, "msif": ~seen, "msof": after ^ seen}[kind])
        seen = m.named(m.flat(after), seen.type)
    return m.named(lanes, type_)


def _compressed(m: VectorUnit, _: str, source: str, mask: str) -> Term:
    x, count = m.get(source, _type(m)), T.const(0, i16)
    result = m.named(m.side.unpacked(m.guess(x.type.size * m.vscale), x.type), x.type)
    for lane, bit in enumerate(_set_bits(m, mask)):
        placed = T.insert_element(result, T.extract_element(x, lane), count)
        result = m.named(m.flat(select(bit, placed, result)), x.type)
        count = m.named(m.flat(count + zext(bit, i16)), i16)
    return result


def _second(m: VectorUnit, kind: str, operand: str, type_: Type) -> Term:
    return m.get(operand, type_) if kind == "v" else T.splat(m.get(operand, type_.element), type_)


def _narrowed(m: VectorUnit, name: str, kind: str, _: str, source: str, amount: str) -> Term:
    x, narrow = m.get(source, _type(m, 2 * _type(m).bits)), _type(m)
    by, is_signed = zext(_second(m, kind, amount, narrow), x.type) & x.type.bits - 1, name in ("sra", "clip")
    shifted = (T.ashr if is_signed else T.lshr)(x, by)
    if name.startswith("s"):
        return T.trunc(shifted, narrow)
    rounded = {"rdn": shifted, "rnu": select(eq(by, 0), x, (ashr_round if is_signed else lshr_round)(x, by))}
    if m.rounding not in rounded and m.flat(by)[0].value != 0:
        raise UnknownLineError
    return (T.truncate_ssat_s if is_signed else T.truncate_usat_u)(rounded.get(m.rounding, x), narrow)


def _moved_to_general(m: VectorUnit, size: str, _: str, source: str) -> Term:
    """This move does not ask whether the float is boxed."""
    return resize(resize(m.get(source, i64), integer(_SIZES[size])), i64, sext)


def _any_bits(m: VectorUnit, _: str, source: str) -> Term:
    return sext(T.ne(m.get(source, i8.with_lanes(8)), 0), i8)


_SCALAR: dict[str, Action] = {
    r"nop|auipc zero,\d+": "",
    r"(?:li|mv) @,@": lambda m, _, source: m.get(source, i64),
    r"lui @,@": lambda m, _, number: sext(m.get(number, i32) << 12, i64),
    r"not @,@": r"xori \1,\2,-1",
    r"zext\.b @,@": r"andi \1,\2,255",
    r"sltz @,@": r"slt \1,\2,zero",
    r"sgt(u?) @,@,@": r"slt\1 \2,\4,\3",
    rf"({_WITH_IMMEDIATES}) @,@,(-?\d+)": lambda _, name, to, a, k: (
        f"li t7,{k};{''.join(name.rsplit('i', 1))} {to},{a},t7"
    ),
    r"orc\.b @,@": _any_bits,
    r"mulhsu @,@,@": lambda m, _, a, b: T.high_half(sext(m.get(a, i64), T.i128) * zext(m.get(b, i64), T.i128), i64),
    r"fmv\.([sd]|[hwd]\.x) @,@": lambda m, size, _, source: m.get(source, _FLOATS[_SIZES[size[0]]]),
    r"fmv\.x\.([hwd]) @,@": _moved_to_general,
    r"csrr @,vlenb": lambda m, _: T.const(8 * m.vscale, i64),
}
_WHOLE: dict[str, Action] = {
    r"vmv([1248])r\.v @,@": lambda m, count, _, source: m.get(source, _whole(m, count)),
    r"vl([1248])r(?:e(\d+))?\.v @,\((\w+)\)": lambda m, count, bits, _, base: T.load(
        m.state(), m.get(base, i64), _whole(m, count), align=m.alignment(int(bits or 8))
    ),
    r"vs([1248])r\.v @,\((\w+)\)": lambda m, count, name, base: m.store(
        T.store(m.state(), m.get(base, i64), m.get(name, _whole(m, count)))
    ),
}
_VECTOR: dict[str, Action] = {
    r"v([ls])(|s|[ou]x)(?:seg(\d))?ei?(8|16|32|64)\.v @,0?\((\w+)\)(?:,@)?": _accessed,
    r"v([ls])m\.v @,\((\w+)\)": _mask_accessed,
    r"vmv\.v\.v @,@": lambda m, _, source: m.get(source, _type(m)),
    r"vmmv\.m @,@": r"vmand.mm \1,\2,\2",
    r"vnot\.v @,@": r"vxor.vi \1,\2,-1",
    r"vneg\.v @,@": r"vrsub.vi \1,\2,0",
    r"vncvt\.x\.x\.w @,@": r"vnsrl.wi \1,\2,0",
    r"vwcvt(u?)\.x\.x\.v @,@": r"vwadd\1.vx \2,\3,zero",
    r"v(s[lr][la])\.vi @,@,@": r"li t7,\4;v\1.vx \2,\3,t7",
    r"vn(srl|sra|clipu?)\.w([vxi]) @,@,@": _narrowed,
    r"vmv\.x\.s @,@": lambda m, _, source: resize(m.get(source, _type(m).element), i64, sext),
    r"vfmv\.f\.s @,@": lambda m, _, source: m.get(source, _FLOATS[_type(m).bits]),
    r"vf?mv\.s\.[xf] @,@": lambda m, to, source: m.set_first(to, bits_of(m.get(source, _type(m).element))),
    r"vslide(up|down)\.v[ix] @,@,@": _slid,
    r"vf?slide1(up|down)\.v[xf] @,@,@": _slid_one,
    r"vrgather\.v[ix] @,@,@": lambda m, _, source, index: T.permute(m.get(source, _type(m)), _number(m, index)),
    r"vrgather(?:ei(16))?\.vv @,@,@": lambda m, bits, _, source, index: T.permute(
        m.get(source, _type(m)), m.get(index, _type(m, int(bits or 0)))
    ),
    r"v(w?)red(\w+)\.vs @,@,@": _reduced,
    r"vfred(osum|min|max)\.vs @,@,@": _reduced_floats,
    r"vcpop\.m @,@": lambda m, _, source: T.reduce(zext(m.get(source, _type(m, 1)) & _on(m), i64), by=T.add),
    r"vfirst\.m @,@": _first,
    r"v(iota|msbf|msif|msof)\.m @,@": _running,
    r"vcompress\.vm @,@,@": _compressed,
}
WHOLE_HANDLERS = handlers(_WHOLE)
SCALAR_HANDLERS, VECTOR_HANDLERS = handlers(_SCALAR), [*WHOLE_HANDLERS, *handlers(_VECTOR)]
