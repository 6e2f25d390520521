"""Reads PTX. Parameters and results lie in a frame of their own, and 16-bit arithmetic is done on words."""

import re
from collections.abc import Iterable

from eqsel import terms as T
from eqsel.targets.convention import Interface, Port
from eqsel.targets.nvptx import registers as r
from eqsel.targets.operands import Bank, Register, Slot
from eqsel.terms import Term, Type, i1, i8, i32, i64, integer, select, sext, zext
from eqsel.terms.integers import resize
from eqsel.terms.op import Lanes

from ..assembler import Assembler, Mode, UnknownLineError
from ..processor import Layout, View
from ..reader import Action, Reader, handlers

_SPACING = 1 << 20  # Parameters lie this far apart in the frame, after the result.
_HEADER = re.compile(r"(?:\.\w+\s+)*\.func\s*(?:\(([^()]*)\))?\s*([\w$]+)\s*\(([^()]*)\)\s*\{")
_DECLARED = re.compile(r"([\w$]+)(?:\[\d+\])?\s*$")
_BANKS = {"p": 1, "rs": 16, "r": 32, "rd": 64, "f": 32, "fd": 64}
_SPARE = "%r1000000", "%r1000001", "%r1000002", "%r1000003"
_SWAPPED = {"gt": "lt", "ge": "le", "hi": "lt", "hs": "le", "ltu": "gtu", "leu": "geu"}


def _type(bits: str) -> Type:
    return integer(int(bits))


def _extended(m: Reader, name: str, sign: str, value: Term) -> None:
    m.put(name, resize(value, integer(m.view_of(name).bits), sext if sign == "s" else zext))


def _accessed(m: Reader, way: str, sign: str, bits: str, names: str, base: str, offset: str | None) -> None:
    start = m.side.stack + _SPACING * int(base[1:]) if base[0] == "$" else m.get(base, i64)
    registers = names.strip("{}").split(",")
    for at, name in enumerate(registers):
        address, align = start + int(offset or 0) + at * int(bits) // 8, int(bits) // 8 * (1 if at else len(registers))
        if way == "ld" and name != "_":
            _extended(m, name, sign, T.load(m.state(), address, _type(bits), align=align))
        elif way == "st":
            m.store(T.store(m.state(), address, m.get(name, _type(bits)), align=align))


def _converted(m: Reader, to_sign: str, to_bits: str, sign: str, bits: str, to: str, source: str) -> None:
    _extended(m, to, to_sign, resize(m.get(source, _type(bits)), _type(to_bits), sext if sign == "s" else zext))


def _split(m: Reader, bits: str, names: str, source: str) -> None:
    registers = names.split(",")
    parts = m.get(source, integer(int(bits) // len(registers)).with_lanes(len(registers)))
    for at, name in enumerate(registers):
        if name != "_":
            m.put(name, T.extract_element(parts, at))


def _joined(m: Reader, bits: str, _: str, names: str) -> Term:
    registers = names.split(",")
    return T.concat(*(m.get(name, integer(int(bits) // len(registers))) for name in registers))


def _on_words(m: Reader, name: str, sign: str, to: str, sources: str) -> Term:
    operands, extend = sources.split(","), sext if sign == "s" else zext
    for at, each in enumerate(operands):
        if not each.startswith("%p"):
            is_amount = at == 1 and name.startswith("sh")
            m.put(_SPARE[at], m.get(each, i32) if is_amount else extend(m.get(each, T.i16), i32))
            operands[at] = _SPARE[at]
    operation = "mul.lo.s32" if name.startswith("mul.") else f"{name}.{sign}32"
    word = to if to.startswith("%p") else _SPARE[3]
    m.run(f"{operation} {word},{','.join(operands)}")
    return T.lshr(m.get(word, i32), 16) if name == "mul.hi" else m.get(word, i1 if word == to else i32)


def _permuted(m: Reader, _: str, low: str, high: str, control: str) -> Term:
    if "%" in control:
        selectors = zext(m.get(control, integer(4).with_lanes(4)), i8)
    else:
        selectors = T.const([int(control) >> 4 * at & 15 for at in range(4)], i8.with_lanes(4))
    picked = T.permute(T.bitcast(T.concat(m.get(low, i32), m.get(high, i32)), i8.with_lanes(8)), selectors & 7)
    return select(T.ult(selectors, 8), picked, picked >> 7)


def _shifted(m: Reader, name: str, sign: str, bits: str, _: str, source: str, amount: str) -> Term:
    shift = T.shl if name == "shl" else T.ashr if sign == "s" else T.lshr
    return shift(m.get(source, _type(bits)), resize(m.get(amount, i32), _type(bits)))


def _field(m: Reader, sign: str, bits: str, _: str, source: str, low: str, width: str) -> Term:
    if not 0 < int(width) <= int(bits) - int(low):
        raise UnknownLineError
    raised = m.get(source, _type(bits)) << int(bits) - int(low) - int(width)
    return (T.ashr if sign == "s" else T.lshr)(raised, int(bits) - int(width))


_ADDRESS = r"\[([%$]\w+)(?:\+(-?\d+))?\]"
_ACCESS = r"(?:\.param|\.global|\.nc)*(?:\.v[24])?\.([bsuf])(\d+)"
_HANDLERS: dict[str, Action] = {
    rf"(ld){_ACCESS} (\{{.*\}}|[%\w]+),{_ADDRESS}": _accessed,
    rf"(st){_ACCESS} {_ADDRESS},(.*)": lambda m, way, sign, bits, base, offset, names: _accessed(
        m, way, sign, bits, names, base, offset
    ),
    r"mov\.b(\d+) \{(.*)\},@": _split,
    r"mov\.b(\d+) @,\{(.*)\}": _joined,
    r"(?:mov|cvta\.to\.global)\.[bsuf](\d+) @,@": lambda m, bits, _, source: m.get(source, _type(bits)),
    r"cvt\.([su])(\d+)\.([su])(\d+) @,@": _converted,
    r"selp\.[suf](\d+) (.*)": r"selp.b\1 \2",
    r"not\.b(\d+) (.*)": r"xor.b\1 \2,-1",
    r"neg\.s(\d+) @,@": r"sub.s\1 \2,0,\3",
    r"setp\.(gt|ge|hi|hs|ltu|leu)\.(\w+) @,@,@": lambda _, test, kind, to, a, b: (
        f"setp.{_SWAPPED[test]}.{kind} {to},{b},{a}"
    ),
    r"(add|sub|mul\.\w+|mad\.lo|min|max|div|rem|abs|sh[lr]|setp\.\w+)\.([bsu])16 @,(.*)": _on_words,
    r"(setp\.(?:eq|ne))\.[bs](32|64) (.*)": r"\1.u\2 \3",
    r"(add|sub|m(?:ul|ad)\.lo)\.u(32|64) (.*)": r"\1.s\2 \3",
    r"((?:add|sub)c?(?:\.cc)?)(?<=c)\.s(32|64) (.*)": r"\1.u\2 \3",
    r"(sh[lr])\.([bsu])(32|64) @,@,@": _shifted,
    r"bfe\.([su])(32|64) @,@,(\d+),(\d+)": _field,
    r"prmt\.b32 @,@,@,@": _permuted,
}


class PtxAssembler(Assembler):
    comment, has_local_scopes = "//", True

    def prepared(self, text: str) -> str:
        """A header becomes a label, and its parameters are numbered, from the result."""
        pieces = _HEADER.split(re.sub(r"//.*", "", text))
        functions = ["\n" * pieces[0].count("\n")]
        for result, name, parameters, body in zip(*(pieces[start::4] for start in range(1, 5)), strict=True):
            declared = (_DECLARED.search(word) for word in (result or "", *parameters.split(",")))
            numbers = {each[1]: f"${at}" for at, each in enumerate(declared) if each}
            body = "".join(numbers.get(word, word) for word in re.split(r"(?<=\[)([\w$]+)", body))
            body = re.sub(r"%f(d?)(?=\d)", r"%r\g<1>9000", re.sub(r"\b(0x[\dA-Fa-f]+|\d+)U\b", r"\1", body))
            functions.append(f'"{name}":' + "\n" * parameters.count("\n") + body)
        return "".join(functions)

    def directive(self, text: str, mode: Mode) -> Mode | None:
        declarations = "reg|pragma|loc|file|local|shared|const|global|extern|visible|weak|entry|func|param"
        return mode if re.match(rf"\.({declarations}|(max|req)ntid|minnctapersm)\b", text) else None


class PtxReader(Reader):
    assembler, returns, line_handlers = PtxAssembler, r"ret(\.uni)?", handlers(_HANDLERS)
    layouts = {  # noqa: RUF012
        **dict.fromkeys(
            (r.PREDICATE, r.HALF, r.WORD, r.LONG, *r.LOOSE.values(), r.PARAMETER, r.WORD_PARAMETER), Layout()
        ),
        **{form: Layout(bits, "zeros" if sign == "u" else "signs") for (sign, bits), form in r.EXTENDED.items()},
        **{form: Layout(32, "zeros" if sign == "u" else "signs") for sign, form in r.EXTENDED_PARAMETER.items()},
    }

    @classmethod
    def view(cls, name: str) -> View | None:
        found = re.fullmatch(r"%(p|rs|rd|r)(\d+)", name)
        return found and View(Register(r.BANKS[_BANKS[found[1]]], found[2]), _BANKS[found[1]])

    def width(self, bank: Bank) -> int:
        return next(bits for bits, each in r.BANKS.items() if each is bank)

    def preserved(self, interface: Interface) -> Iterable[str]:
        return ()

    def branch(self, text: str) -> Term | None:
        if not (found := re.fullmatch(r"(?:@(!?)(%p\d+) )?bra(?:\.uni)? ([\w$]+)", text)):
            return None
        return self.get(found[2] or "1", i1) ^ len(found[1] or "")

    def slot(self, slot: Slot) -> Term:
        return self.simple.offset(self.side.stack, slot.offset)

    def receive(self, port: Port) -> None:
        assert isinstance(port.location, Register)
        index, offset = map(int, re.findall(r"\d+", port.location.name))
        super().receive(port._replace(location=Slot("", _SPACING * (index + 1) + offset)))

    def result(self, port: Port) -> Lanes:
        if not isinstance(port.location, Slot):
            return super().result(port)
        type_ = port.variable.type
        bytes_ = self.flat(T.load(self.state(), self.slot(port.location), i8.with_lanes(-(-type_.size // 8))))
        return self.side.unpacked(self.side.packed(bytes_), type_)
