"""The AArch64 lines that selection never writes, or writes only for some operands. x40 and v40 are the reader's own."""

import re
from collections.abc import Callable, Sequence
from functools import cache

from eqsel import terms as T
from eqsel.targets.aarch64.permutations import permutations
from eqsel.targets.aarch64.registers import SUFFIXES
from eqsel.terms import Term, Type, eq, i1, i64, integer, lshr, select, sext, slt, zext
from eqsel.terms.integers import resize
from eqsel.terms.predication import reduce_where

from ..assembler import UnknownLineError
from ..processor import Layout
from ..reader import Action, Reader, handlers
from ..syntax import normal_line

BITS = {"w": 32, "x": 64, **{suffix: bits for bits, suffix in SUFFIXES.items()}}
_CLEARED = Layout(zeros_to=128)
_Operations = dict[str, Callable[..., Term]]
_SHIFTS: _Operations = {"lsl": T.shl, "lsr": lshr, "asr": T.ashr, "ror": lambda x, n: T.fshr(x, x, n)}
_BITWISE: _Operations = {"and": T.and_, "orr": T.or_, "eor": T.xor}
_BITWISE |= {"bic": lambda a, b: a & ~b, "orn": lambda a, b: a | ~b}
_EXTENSIONS = {"u": zext, "s": sext}
_ACROSS = {"addv": T.add, "smaxv": T.smax, "sminv": T.smin, "umaxv": T.umax, "uminv": T.umin}


def _type(name: str) -> Type:
    """Returns the type of a register, as integers."""
    if not (found := re.fullmatch(r"([vz])\d+\.(\d?\d?)([bhsdq])", name)):
        return integer(BITS[name[0]])
    bits = BITS[found[3]]
    return integer(bits).with_lanes(int(found[2] or 128 // bits), found[1] == "z")


def _value(m: Reader, operand: str, like: str = "") -> Term:
    return m.get(operand, _type(like or operand))


def _lane(m: Reader, register: str, suffix: str, index: str) -> Term:
    return T.extract_element(_value(m, f"{register}.{suffix}"), int(index))


def _inserted(m: Reader, register: str, suffix: str, index: str, source: str) -> None:
    vector, found = _value(m, f"{register}.{suffix}"), re.fullmatch(r"(v\d+)\.(\w)\[(\d+)\]", source)
    lane = _lane(m, *found.groups()) if found else m.get(source, vector.type.element)
    m.put(register, T.insert_element(vector, lane, int(index)))


def _modified(m: Reader, register: str, modifier: str | None, type_: Type) -> Term:
    """Returns a number or a register, shifted or extended."""
    kind, _, amount = (modifier or "lsl 0").partition(" ")
    if kind in _SHIFTS:
        return _SHIFTS[kind](m.get(register, type_), int(amount))
    narrow = m.get(register, integer(BITS[kind[3]]))
    return resize(narrow, type_, _EXTENSIONS[kind[0]]) << int(amount or 0)


def _address(m: Reader, text: str) -> Term:
    """It writes the base back if the line asks."""
    if not (found := re.fullmatch(r"\[(x\w+)(?:,([^,\]]+)(?:,([^\]]+))?)?\](!|,-?\w+)?", text)):
        raise UnknownLineError
    base, offset, modifier, after = found.groups()
    address = m.get(base, i64) + (_modified(m, offset, modifier, i64) if offset else 0)
    if after:
        m.put(base, address + (0 if after == "!" else m.get(after[1:], i64)))
    return address


def _accessed(m: Reader, way: str, kind: str, size: str, first: str, second: str | None, place: str) -> None:
    """Does the access by the table, from an address that is worked out here."""
    address, step = _address(m, place), (BITS[size[-1]] if size else BITS[first[0]]) // 8
    for at, name in enumerate(filter(None, (first, second))):
        m.put("x40", address + at * step)
        m.by_table(f"{way}r{size} {'x' + name[1:] if size[:1] == 's' else name},[x40]")
        m.put("xzr", T.const(0, i64))
        if size[:1] == "s" and name[0] == "w":
            m.put(name, _value(m, name))


def _one_structure(m: Reader, way: str, registers: str, lane: str | None, place: str) -> None:
    """Each field has the same lane of its own register. A load that names no lane fills them all."""
    address = _address(m, place)
    for at, name in enumerate(registers.split(",")):
        type_ = _type(name)
        start = address + at * type_.bits // 8
        if way == "st":
            m.store(T.store(m.state(), start, T.extract_element(_value(m, name), int(lane or 0))))
        else:
            field = T.load(m.state(), start, type_.element)
            m.put(name, T.insert_element(_value(m, name), field, int(lane)) if lane else T.splat(field, type_))


def _structures(m: Reader, way: str, count: str, registers: str, place: str) -> None:
    """Structures of one field fill a register before they go on to the next."""
    names, address = registers.split(","), _address(m, place)
    type_ = _type(names[0])
    for at, name in enumerate(names):
        indices = (at * type_.lanes + lane if count == "1" else lane * len(names) + at for lane in range(type_.lanes))
        addresses = [address + index * type_.bits // 8 for index in indices]
        if way == "ld":
            m.put(name, T.concat(*(T.load(m.state(), each, type_.element) for each in addresses)))
        else:
            for lane, each in enumerate(addresses):
                m.store(T.store(m.state(), each, T.extract_element(_value(m, name), lane)))


def _field(m: Reader, name: str, to: str, source: str, low: str, width: str) -> Term:
    x, start, shift = _value(m, source, to), int(low), T.ashr if name[0] == "s" else lshr
    spare, ones = x.type.bits - int(width), (1 << int(width)) - 1
    if name.endswith(("x", "xil")):
        field, mask = shift(x << spare - start, spare), ones
    else:
        field, mask = shift(x << spare, spare) << start, ones << start
    return field | _value(m, to) & T.from_bits(~mask, x.type) if name in ("bfi", "bfxil") else field


def _with_second_operand(m: Reader, name: str, before: str, last: str, modifier: str | None) -> None:
    """The operand is worked out into a register, which the table's plainest form then takes."""
    like = before.split(",")[-1]
    m.put(spare := f"{like[0]}40", _modified(m, last, modifier, _type(like)))
    a, b = _value(m, like), _value(m, spare)
    adds, logical = name in ("adds", "cmn"), name in ("ands", "bics", "tst")
    to = before.split(",")[0] if "," in before else f"{like[0]}zr"
    if name == "cmp":
        m.by_table(f"subs {to},{like},{spare}")
    elif adds or logical:
        m.put(to, result := a + b if adds else a & (~b if name == "bics" else b))
        carry, overflow = (T.uadd_overflow(a, b), T.sadd_overflow(a, b)) if adds else (T.const(0, i1),) * 2
        m.set_flags(_conditions(slt(result, 0), eq(result, 0), carry, overflow))
    else:
        m.by_table(f"{name} {before},{spare}")


def _conditions(negative: Term, zero: Term, carry: Term, overflow: Term) -> dict[str, Term]:
    less = negative ^ overflow
    return {"mi": negative, "eq": zero, "hs": carry, "vs": overflow, "hi": carry & ~zero, "lt": less, "le": less | zero}


def _chained(m: Reader, kind: str, operands: str, flags: str, code: str) -> None:
    runs = m.flag(code)
    otherwise = _conditions(*(T.const(int(flags) >> bit & 1, i1) for bit in (3, 2, 1, 0)))
    m.run(f"{kind.replace('cc', 'c')} {operands}")
    m.set_flags({each: select(runs, m.flag(each), value) for each, value in otherwise.items()})


def _with_carry(m: Reader, name: str, to: str, first: str, second: str) -> None:
    a, b = _value(m, first), ~_value(m, second) if name == "sbc" else _value(m, second)
    carry = zext(m.flag("hs"), a.type)
    m.put(to, result := a + b + carry)
    overflow = slt((a ^ result) & (b ^ result), 0)
    m.set_flags(_conditions(slt(result, 0), eq(result, 0), T.carry_out(a, b, carry), overflow))


def _selected(m: Reader, kind: str, _: str, first: str, second: str, code: str) -> Term:
    b = _value(m, second)
    return select(m.flag(code), _value(m, first), {"el": b, "inc": b + 1, "inv": ~b, "neg": -b}[kind])


def _splat(m: Reader, to: str, source: str) -> Term:
    return T.splat(m.get(source, _type(to).element), _type(to))


def _modified_immediate(m: Reader, name: str, to: str, number: str, kind: str | None, amount: str | None) -> Term:
    value = T.from_bits((int(number) + (kind == "msl") << int(amount or 0)) - (kind == "msl"), _type(to))
    return value if name == "movi" else ~value if name == "mvni" else _BITWISE[name](_value(m, to), value)


@cache
def _permutations() -> dict[str, Sequence[int]]:
    return {normal_line(re.sub(r"\$(d|\{\d\}):v", "", syntax)): picks for syntax, picks in permutations()}


def _permuted(m: Reader, line: str) -> None:
    to, *sources = re.findall(r"\bv\d+", line)
    if (picks := _permutations().get(re.sub(r"\bv\d+", "", line))) is None:
        raise UnknownLineError
    m.put(to, T.shuffle(*(_value(m, f"{source}.16b") for source in sources), mask=picks), _CLEARED)


def _looked_up(m: Reader, name: str, to: str, tables: str, indices: str) -> Term:
    table, index = T.concat(*(_value(m, word) for word in tables.split(","))), _value(m, indices)
    found = T.permute(table, index)
    return found if name == "tbl" else select(T.ult(index, table.type.lanes), found, _value(m, to))


def _bit_select(m: Reader, name: str, to: str, first: str, second: str) -> Term:
    d, a, b = (m.get(each, i64.with_lanes(_type(to).size // 64)) for each in (to, first, second))
    if name in _BITWISE:
        return _BITWISE[name](a, b)
    on, yes, no = {"bsl": (d, a, b), "bit": (b, a, d), "bif": (b, d, a)}[name]
    return on & yes | ~on & no


def _shifted_in(m: Reader, way: str, to: str, source: str, amount: str) -> Term:
    shift, old = T.shl if way == "l" else lshr, _value(m, to)
    return shift(_value(m, source), int(amount)) | old & ~shift(T.const(-1, old.type), int(amount))


def _on_one_lane(_: Reader, name: str, to: str, sources: str) -> str:
    both_lanes = re.sub(r"\bd(\d+)", r"v\1.2d", sources)
    return f"fmov d40,{to};{name} v40.2d,{both_lanes};fmov {to},d40"


def _extended_within(m: Reader, sign: str, size: str, to: str, predicate: str, source: str) -> Term:
    x = _value(m, source)
    on = _active(m, predicate, x.type.bits)
    return select(on, _EXTENSIONS[sign](T.trunc(x, integer(BITS[size])), x.type), _value(m, to))


def _widened(m: Reader, sign: str, name: str) -> Term:
    return _EXTENSIONS[sign](_value(m, name), _type(name).with_bits(2 * _type(name).bits))


def _by_element(m: Reader, name: str, to: str, first: str, register: str, suffix: str, index: str) -> str:
    spare = re.sub(r"^v\d+", "v40", first) if "." in first else f"{first[0]}40"
    lane = _lane(m, register, suffix, index)
    m.put(spare, T.splat(lane, _type(first)) if "." in first else lane)
    return f"{name} {to},{first},{spare}"


def _true_lanes(m: Reader, to: str, suffix: str, pattern: str | None) -> None:
    type_ = i1.with_lanes(128 // BITS[suffix], True)
    count = type_.count_at(m.vscale)
    wanted = count if pattern in (None, "all") else int(str(pattern).removeprefix("vl"))
    m.put(to, T.lanes_below(T.const(wanted if wanted <= count else 0, i64), type_), Layout(BITS[suffix] // 8, "zeros"))


def _active(m: Reader, predicate: str, bits: int) -> Term:
    return m.get(predicate, i1.with_lanes(128 // bits, True), Layout(bits // 8))


def _predicated(m: Reader, name: str, to: str, predicate: str, sources: str) -> None:
    """It runs on every lane. Then a vector's off lanes are put back, or a predicate's are cleared."""
    bits = max(BITS[each] for each in re.findall(r"\.([bhsd])\b", f"{to},{sources}"))
    on, lanes = _active(m, predicate, bits), integer(bits).with_lanes(128 // bits, True)
    old = m.get(to, lanes) if to[0] == "z" else None
    m.run(f"ptrue p40.{SUFFIXES[bits]}")
    m.by_table(f"{name} {to},p40/{'z' if old is None else 'm'},{sources}")
    if old is not None:
        m.put(to, select(on, m.get(to, lanes), old))
        return
    m.put(to, result := _active(m, to, bits) & on, Layout(bits // 8, "zeros"))
    if name[0] != "f":
        m.set_flags({"eq": ~T.reduce(result, by=T.or_)})


def _reduced(m: Reader, name: str, _: str, predicate: str, source: str) -> Term:
    x = _value(m, source)
    lanes = resize(x, i64, _EXTENSIONS[name[0]]) if "add" in name else x
    by = T.add if "add" in name else {**_ACROSS, "andv": T.and_, "orv": T.or_, "eorv": T.xor}[name]
    return reduce_where(_active(m, predicate, x.type.bits), lanes, None, by=by)


def _float(m: Reader, to: str, number: str) -> Term:
    type_ = _type(to)
    return T.const(float(number), type_.with_element({16: T.f16, 32: T.f32, 64: T.f64}[type_.bits]))


def _counted(m: Reader, name: str, suffix: str, to: str, times: str | None) -> Term:
    count = 128 // BITS[suffix] * m.vscale * int(times or 1)
    return _value(m, "0" if name == "cnt" else to, to) + (-count if name == "dec" else count)


_MODIFIER = r"(?:,((?:ls[lr]|asr|ror|[su]xt[bhwx])(?: \d+)?))?"
_ON_SCALARS: dict[str, Action] = {
    r"nop|bti.*|hint 3[2468]": "",
    r"mov ([wx]\w+),(-?\w+)": lambda m, to, source: _value(m, source, to),
    r"movz @,@(?:,lsl (\d+))?": lambda m, to, number, shift: _value(m, number, to) << int(shift or 0),
    r"movk @,@(?:,lsl (\d+))?": lambda _, to, number, shift: f"mov x40,{number};bfi {to},x40,{shift or 0},16",
    r"([su]bfx|[su]bfiz|bfi|bfxil) @,@,(\d\d?),(\d\d?)": _field,
    r"([su])xt([bhw]) ([wx]\w+),@": lambda _, sign, size, to, source: f"{sign}bfx {to},{source},0,{BITS[size]}",
    r"lsr ([wx]\w+),@,(\d+)": lambda m, _, source, amount: lshr(_value(m, source), int(amount)),
    r"neg(s?) ([wx])(\w+),(.*)": r"sub\1 \2\3,\2zr,\4",
    r"mvn ([wx])(\w+),(.*)": r"orn \1\2,\1zr,\3",
    r"ngc(s?) ([wx])(\w+),(.*)": r"sbc\1 \2\3,\2zr,\4",
    rf"(adds?|subs?|ands?|bics?|or[rn]|eo[rn]) ([wx]\w+,[wx]\w+),(-?\w+){_MODIFIER}": _with_second_operand,
    rf"(cmp|cmn|tst) ([wx]\w+),(-?\w+){_MODIFIER}": _with_second_operand,
    r"(f?ccm[pn]) (\w+,\w+),(\d+),(\w+)": _chained,
    r"(adc|sbc)s @,@,@": _with_carry,
    r"cneg @,@,@": r"csneg \1,\2,\2,!\3",
    r"cs(el|inc|inv|neg) @,@,@,@": _selected,
    r"csetm ([wx])(\w+),@": r"csinv \1\2,\1zr,\1zr,!\3",
    r"(ld|st)u?([rp])(s?[bhw]|) ([wxbhsdq]\w+),(?:(\w+),)?(\[(?!.*mul vl).*)": _accessed,
}
_ON_VECTORS: dict[str, Action] = {
    r"fmov ([wxhsd]\w+),([wxhsd]\w+)": lambda m, to, source: resize(_value(m, source), _type(to)),
    r"fmov ([hsdv][\w.]+),(-?\d[^,]*)": _float,
    r"fmov (x\w+),(v\d+\.d\[1\])": r"umov \1,\2",
    r"mov (v\d+\.\w+),(v\d+\.\d+b)": lambda m, _, source: _value(m, source),
    r"(?:f?mov|ins) (v\d+)\.(\w)\[(\d+)\],@": _inserted,
    r"(?:u?mov|dup) ([wxbhsd]\w+),(v\d+)\.(\w)\[(\d+)\]": lambda m, to, *lane: resize(_lane(m, *lane), _type(to)),
    r"smov @,(v\d+)\.(\w)\[(\d+)\]": lambda m, to, *lane: sext(_lane(m, *lane), _type(to)),
    r"dup (v[\w.]+),([wx]\w+)": _splat,
    r"(movi|mvni|bic|orr) ([vd][\w.]+),(\d+)(?:,([lm]sl) (\d\d?))?": _modified_immediate,
    r"(and|orr|eor|bic|orn|bsl|bit|bif) (v[\w.]+),@,@": _bit_select,
    r"((?:dup|zip\d|uzp\d|trn\d|rev\d+|ext) v.*)": _permuted,
    r"(tb[lx]) (v[\w.]+),\{(.*)\},@": _looked_up,
    r"(ld|st)([1-4]) \{(v[^}]*)\},(.*)": _structures,
    r"(ld|st)[1-4]r? \{(v[^}]*)\}(?:\[(\d+)\])?,(.*)": _one_structure,
    r"s([lr])i (v[\w.]+),@,(\d+)": _shifted_in,
    r"(shl|[su]r?sh[rl]|[su]q(?:add|sub)|add|sub|neg|abs|cm\w\w|[su]sra) (d\d+),(.*)": _on_one_lane,
    r"([su])hsub (v[\w.]+),@,@": lambda m, sign, to, a, b: T.trunc(
        _widened(m, sign, a) - _widened(m, sign, b) >> 1, _type(to)
    ),
    r"([su])addlv @,@": lambda m, sign, _, source: T.reduce(_widened(m, sign, source), by=T.add),
    r"(addv|[su]m(?:ax|in)v) @,(v[\w.]+)": lambda m, name, _, source: T.reduce(_value(m, source), by=_ACROSS[name]),
    r"([su])xtl(2?) (.*)": r"\1shll\2 \3,0",
    r"([su])cvtf ([sd])(\d+),\2(\d+)": r"fmov x40,d\4;cvtf \1 \2\3",
    r"cvtf ([su]) ([sd])(\d+)": lambda _, sign, size, to: f"{sign}cvtf {size}{to},{'x' if size == 'd' else 'w'}40",
    r"(\w*m(?:ul|l[as])\w*) @,@,(v\d+)\.([hsd])\[(\d+)\]": _by_element,
}
_ON_SCALABLE: dict[str, Action] = {
    r"ptrue (p\d+)\.(\w)(?:,(\w+))?": _true_lanes,
    r"(?:movprfx|mov) (z\d+)(?:\.d)?,(z\d+)(?:\.d)?": lambda m, _, source: _value(m, f"{source}.d"),
    r"mov (p\d+)\.b,(p\d+)\.b": lambda m, _, source: m.get(source, i1.with_lanes(16, True)),
    r"(?:mov|dup|dupm) (z\d+\.\w),(-?\d+|[wx]\w+|[bhsd]\d+)": _splat,
    r"mov (z[\w.]+),(p\d+)/m,(z[\w.]+)": r"sel \1,\2,\3,\1",
    r"([su])xt([bhw]) @,(p\d+)/m,@": _extended_within,
    r"((?:ld|st)1\w+ .*\[z\d+\.\w)\]": r"\1,0]",
    r"(f?cm\w+|fac\w+) (p\d+\.\w),(p\d+)/z,(.*)": _predicated,
    r"(?!f?mov|cpy|ld|[su]div)(\w+) (z\d+\.\w),(p\d+)/m,(.*)": _predicated,
    r"([su](?:add|max|min)v|andv|e?orv) @,(p\d+),@": _reduced,
    r"fmov (z\d+\.\w),(-?\d[^,]*)": _float,
    r"(cnt|inc|dec)([bhwd]) (x\w+)(?:,all,mul (\d+))?": _counted,
}
HANDLERS = handlers({**_ON_SCALARS, **_ON_VECTORS, **_ON_SCALABLE})
