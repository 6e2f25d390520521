"""The lines on x86's general registers that selection never writes, or writes only for some operands."""

from functools import reduce

from eqsel import terms as T
from eqsel.rules.proof.equivalence import prove_equivalent
from eqsel.targets.x86.registers import GENERAL
from eqsel.targets.x86.vectors import LOGIC
from eqsel.terms import Term, eq, i1, i8, i32, i64, integer, lshr, select, slt, trunc, ult, zext
from eqsel.terms.integers import resize

from ..assembler import UnknownLineError
from ..reader import Action, Reader
from .operands import view

_SHIFTS = {"shl": T.shl, "sal": T.shl, "shr": lshr, "sar": T.ashr}


def size_of(name: str) -> int:
    if (found := view(name)) is None:
        raise UnknownLineError
    return found.bits


def word_in(m: Reader, operand: str, like: str = "") -> Term:
    return m.get(operand, integer(size_of(like or operand)))


def _in(name: str, like: str) -> str:
    return GENERAL.spell(name, i1, str(size_of(like)))


def _tests(result: Term) -> dict[str, Term]:
    return {"e": eq(result, 0), "s": slt(result, 0), "p": ~trunc(T.ctpop(resize(result, i8)), i1)}


def _flags(result: Term, carry: Term, overflow: Term) -> dict[str, Term]:
    less = slt(result, 0) ^ overflow
    return {**_tests(result), "b": carry, "o": overflow, "l": less, "le": less | eq(result, 0)}


def _arithmetic(m: Reader, name: str, to: str, source: str) -> None:
    """The table gives a result, and only those flags that selection reads."""
    a, b, false = word_in(m, to), word_in(m, source, to), T.const(0, i1)
    if name in ("adc", "sbb"):
        bit, op, wide = m.flag("b"), T.add if name == "adc" else T.sub, integer(a.type.bits + 1)
        exact, signed = (op(op(extend(a, wide), extend(b, wide)), zext(bit, wide)) for extend in (zext, T.sext))
        result = op(op(a, b), zext(bit, a.type))
        flags = _flags(result, slt(exact, 0), slt(signed, 0) ^ slt(result, 0))
    elif name in LOGIC or name == "test":
        flags = _flags(LOGIC.get(name, T.and_)(a, b), false, false)
    elif name == "add":
        flags = _flags(a + b, T.uadd_overflow(a, b), T.sadd_overflow(a, b))
    else:
        flags = _flags(a - b, ult(a, b), T.ssub_overflow(a, b))
    if source.lstrip("-").isdigit():
        source = str(a.type.signed(int(source) % (1 << a.type.bits)))
    m.by_table(f"{name} {to},{source}")
    known = m.flags
    m.set_flags(flags)
    m.flags = {**m.flags, **known}


def _counted(m: Reader, step: str, to: str) -> None:
    carry = m.flag("b")
    m.run(f"{'add' if step == 'inc' else 'sub'} {to},1")
    m.flags = {code: each for code, each in m.flags.items() if code not in ("b", "ae", "a", "be")}
    m.set_flags({"b": carry}, keeping=True)


def _shifted(m: Reader, name: str, to: str, amount: str | None) -> None:
    """By nothing, the flags stay as they were, so those after a variable shift are not known."""
    a, period = word_in(m, to), max(size_of(to), 32)
    if amount == "cl":
        count = resize(m.get("cl", i8), a.type) & period - 1
        m.put(to, _SHIFTS[name](a, count) if name in _SHIFTS else T.rotl(a, count if name == "rol" else -count))
        return m.set_flags({})
    distance = int(amount or 1) % period
    if name in _SHIFTS and distance:
        m.put(to, result := _SHIFTS[name](a, distance))
        last = T.shl(a, distance - 1) if name[2] == "l" else _SHIFTS[name](a, distance - 1) << a.type.bits - 1
        return m.set_flags({**_tests(result), **({"b": slt(last, 0)} if distance < a.type.bits else {})})
    m.put(to, T.rotl(a, (distance if name == "rol" else -distance) % a.type.bits))
    return m.set_flags({})


def _with_tests(m: Reader, line: str, to: str) -> None:
    m.by_table(line)
    m.set_flags({"e": eq(word_in(m, to), 0)}, keeping=True)


def _divided(m: Reader, sign: str, source: str) -> None:
    """Reads a division only where the high half of the dividend extends the low."""
    low, high = _in("rax", source), _in("rdx", source) if size_of(source) > 8 else "ah"
    a, b = word_in(m, low), word_in(m, source)
    (given,), (wanted,) = m.flat(word_in(m, high)), m.flat(a >> a.type.bits - 1 if sign else T.const(0, a.type))
    if given is not wanted and not prove_equivalent([given], [wanted], seconds=0.5):
        raise UnknownLineError("eqsel has no meaning for the division of a double word")
    m.put(low, (T.sdiv if sign else T.udiv)(a, b))
    m.put(high, (T.srem if sign else T.urem)(a, b))
    m.set_flags({})


def _deposited(m: Reader, name: str, _: str, source: str, mask: str) -> Term:
    x, (bits,) = word_in(m, source), m.flat(word_in(m, mask))
    result, on = T.const(0, x.type), word_in(m, mask)
    if name == "pdep" and bits.value is not None:
        places = [at for at in range(x.type.bits) if bits.value >> at & 1]
        result = reduce(T.or_, [(lshr(x, n) & 1) << at for n, at in enumerate(places)], result)
    else:
        for at in range(x.type.bits):
            below = T.ctpop(on & (1 << at) - 1)
            moved = (lshr(x, below) & 1) << at if name == "pdep" else (lshr(x, at) & 1) << below
            result = result | select(trunc(lshr(on, at), i1), moved, 0)
    return result


def _field(m: Reader, to: str, source: str, control: str) -> None:
    x, both = word_in(m, source), word_in(m, control)
    m.put(to, lshr(x, both & 255) & ~(-1 << (lshr(both, 8) & 255)))
    m.set_flags({})


def _scanned(m: Reader, place: Term, to: str, source: str) -> None:
    """With no bit set, the destination stays as it was."""
    is_zero = eq(word_in(m, source), 0)
    whole = GENERAL.spell(m.view_of(to).register.name, i1, "64")
    old = m.get(whole, i64)
    m.put(to, select(is_zero, word_in(m, to), place))
    if size_of(to) == 32:  # Processors differ in whether they then clear the upper half.
        upper = select(is_zero, old & m.unknown(64) & -1 << 32, 0)
        m.put(whole, m.get(whole, i64) | upper)
    m.set_flags({"e": is_zero})


def _trailing_zeros(m: Reader, to: str, source: str) -> Term:
    """It is `tzcnt` on some processors and `bsf` on others."""
    x = word_in(m, source)
    m.set_flags({})
    return select(eq(x, 0), m.unknown(x.type.bits), T.cttz(x))


def _low_bits(m: Reader, to: str, source: str, count: str) -> None:
    m.put(to, result := word_in(m, source) & ~(-1 << (word_in(m, count) & 255)))
    m.set_flags({"e": eq(result, 0)})


def _extended(m: Reader, sign: str, to: str, source: str) -> Term:
    return resize(word_in(m, source), word_in(m, to).type, zext if sign == "z" else T.sext)


def _pushed(m: Reader, source: str) -> None:
    value = m.get(source, i64)
    m.put("rsp", m.get("rsp", i64) - 8)
    m.store(T.store(m.state(), m.get("rsp", i64), value))


def _popped(m: Reader, _: str) -> Term:
    value = T.load(m.state(), m.get("rsp", i64), i64)
    m.put("rsp", m.get("rsp", i64) + 8)
    return value


ON_GENERAL_REGISTERS: dict[str, Action] = {
    r"(?:nop.*|endbr64)": "",
    r"mov @,@": lambda m, to, source: word_in(m, source, to),
    r"movbe @,@": lambda m, _, source: T.bswap(word_in(m, source)),
    r"mov([sz])xd? @,@": _extended,
    r"xchg @,@": lambda m, a, b: f"mov {_in('r17', a)},{a};mov {a},{b};mov {b},{_in('r17', a)}",
    r"(?:xor|sub) (\w+),\1": lambda _, to: f"mov {to},0;test {to},{to}",
    r"(ad[dc]|sub|sbb|and|x?or|cmp|test) @,@": _arithmetic,
    r"(inc|dec) @": _counted,
    r"neg @": lambda m, to: f"mov {_in('r17', to)},{to};mov {to},0;sub {to},{_in('r17', to)}",
    r"not @": lambda m, to: ~word_in(m, to),
    r"(s[ah][lr]|ro[lr]) @(?:,@)?": _shifted,
    r"((?:andn|bls\w+|popcnt) @,.*)": _with_tests,
    r"bzhi @,@,@": _low_bits,
    r"cmov([a-z]+) @,@": lambda m, code, to, source: select(m.flag(code), word_in(m, source), word_in(m, to)),
    r"cdqe": "movsxd rax,eax",
    r"cwde": "movsx eax,ax",
    r"cwd": lambda m: m.put("dx", m.get("ax", T.i16) >> 15),
    r"cdq": lambda m: m.put("edx", m.get("eax", i32) >> 31),
    r"cqo": lambda m: m.put("rdx", m.get("rax", i64) >> 63),
    r"(i?)div @": _divided,
    r"mulx (\w+),\1,@": lambda m, to, source: f"mulx {to},{_in('r17', to)},{source}",
    r"(pdep|pext) @,@,@": _deposited,
    r"bsf @,@": lambda m, to, source: _scanned(m, T.cttz(word_in(m, source)), to, source),
    r"repbsf @,@": _trailing_zeros,
    r"bsr @,@": lambda m, to, source: _scanned(m, T.ctlz(word_in(m, source)) ^ size_of(to) - 1, to, source),
    r"bextr @,@,@": _field,
    r"push @": _pushed,
    r"pop @": _popped,
}
