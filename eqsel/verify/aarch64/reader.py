"""Reads AArch64 assembly."""

import re
from collections.abc import Iterable
from typing import Any

from eqsel import terms as T
from eqsel.targets.aarch64 import registers as r
from eqsel.targets.convention import Interface
from eqsel.targets.operands import Bank, OperandClass, Register
from eqsel.terms import Term, Type, i64, integer

from ..assembler import SYMBOL, Statement, UnknownLineError
from ..frame import Stack
from ..processor import Fill, Layout, View
from ..reader import Reader
from ..syntax import normal_line
from .assembler import AArch64Assembler
from .semantics import BITS, HANDLERS

_NAME = re.compile(r"([wx])(\d+|zr|sp)|([bhsdqvzp])(\d+)(?:\.(\d?\d?)([bhsdq]))?")
_LAYOUTS = {
    **dict.fromkeys((r.GPR, r.VEC, r.REPEATED, r.UNIFORM, r.PADDED), Layout()),
    **{form: Layout(bits, "zeros") for form, bits in ((r.ZERO32, 32), (r.ZERO, 64))},
    **{form: Layout(bits, "signs") for bits, form in (*r.MASKS.items(), (32, r.SIGN32), (64, r.SIGN))},
    r.CLEARED: Layout(zeros_to=128),
}
_FILLS: dict[OperandClass, Fill] = {r.VEC: "junk", r.PRED: "junk", r.LANES_SIGN: "signs"}  # These are for SVE.
_FILLS |= {r.LANES_ZERO: "zeros", r.CLEAN: "zeros"}
_HINTS = {"hint 25": "paciasp", "hint 27": "pacibsp", "hint 29": "autiasp", "hint 31": "autibsp"}
_SYNONYMS = {"cs": "hs", "cc": "lo"}


class AArch64Reader(Reader):
    assembler, returns, stack, vscales = AArch64Assembler, "ret( x30|a[ab])?", Stack("xsp"), (1, 2, 4)
    landing_pad = "bti j?c|hint (34|38|25|27)|paci[ab]sp"
    scalable = r"(?i)\b[zp]\d|^(cnt|inc|dec)[bhwd]|[vp]l\b"
    line_handlers, opposites, layouts = HANDLERS, r.OPPOSITES, _LAYOUTS

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        # The keys are the signed address, the stack pointer and the signing key.
        self._signed: dict[tuple[Term, Term, str], Term] = {}

    @classmethod
    def view(cls, name: str) -> View | None:
        """An SVE register's name reaches as far as the longest does."""
        if not (found := _NAME.fullmatch(name)):
            return None
        if found[1]:
            return View(Register(r.GENERAL, found[2]), BITS[found[1]])
        kind, number, count, lane = found.groups()[2:]
        bits = int(count) * BITS[lane] if count else BITS.get(kind, 128) if kind not in "zp" else 0
        return View(Register(r.PREDICATE if kind == "p" else r.VECTOR, number), bits)

    def view_of(self, name: str) -> View:
        view = super().view_of(name)
        return view if view.bits else view._replace(bits=self.width(view.register.bank))

    def width(self, bank: Bank) -> int:
        return 64 if bank is r.GENERAL else self.vscale * (16 if bank is r.PREDICATE else 128)

    def preserved(self, interface: Interface) -> Iterable[str]:
        general = (*(f"x{number}" for number in range(19, 31)), "xsp")
        if any(port.variable.type.scalable for port in (*interface.inputs, *interface.outputs)):
            return *general, *(f"z{number}" for number in range(8, 24)), *(f"p{number}" for number in range(4, 16))
        return *general, *(f"d{number}" for number in range(8, 16))

    def layout(self, form: OperandClass, type_: Type) -> Layout | None:
        if form is r.SPREAD:
            return Layout(64 // type_.count)
        if form is r.QUADS:
            return Layout(16)
        if not type_.scalable or form is r.PADDED:
            return _LAYOUTS.get(form)
        lane = r.container(type_) // (8 if form.bank is r.PREDICATE else 1)
        return Layout(lane, _FILLS[form]) if form in _FILLS and type_.lanes > 1 else None

    def derived(self, code: str) -> Term:
        return self.condition(_SYNONYMS[code]) if code in _SYNONYMS else super().derived(code)

    def branch(self, text: str) -> Term | None:
        text = text.lower()
        if found := re.fullmatch(r"b(?:\.(\w\w))? ([\w.+]+)", text):
            return self.flag(found[1]) if found[1] else T.const(1, T.i1)
        if not (found := re.fullmatch(r"[ct]b(n?)z ([wx]\d+), ?(?:#?(\d+), ?)?([\w.+]+)", text)):
            return None
        word = self.get(found[2], integer(BITS[found[2][0]]))
        is_set = T.trunc(T.lshr(word, int(found[3])), T.i1) if found[3] else T.ne(word, 0)
        return is_set if found[1] else ~is_set

    def _sign(self, key: str) -> None:
        (address,), (stack,) = (self.flat(self.get(name, i64)) for name in ("x30", "xsp"))
        signed = self.side.unknown(64, "a signed return address")
        self._signed[signed, stack, key] = address
        self.put("x30", signed)

    def _authenticate(self, key: str) -> None:
        (signed,), (stack,) = (self.flat(self.get(name, i64)) for name in ("x30", "xsp"))
        if (signed, stack, key) not in self._signed:
            raise UnknownLineError("the return address was not signed with this key and this stack pointer")
        self.put("x30", self.named([self._signed[signed, stack, key]], i64))

    def leave(self, statement: Statement) -> None:
        if found := re.fullmatch("reta([ab])", statement.text.lower()):
            self._authenticate(found[1])

    def _check_relocation(self, mnemonic: str, register: str, symbol: str, *, is_literal: bool) -> None:
        """A load's offset is scaled, so the linker refuses a constant that is not aligned for it."""
        size = 4 if is_literal else BITS[mnemonic[-1] if mnemonic[-1] != "r" else register[0]] // 8
        constant = self.assembly.constants[symbol.strip('"')]
        if constant.offset % size and not constant.alignment.is_multiple_of(size):
            raise UnknownLineError(f"{symbol} must be aligned to {size} bytes for this relocation")

    def step(self, statement: Statement) -> None:
        text, line = statement.text, normal_line(statement.text)
        if found := re.fullmatch("(pac|aut)i([ab])sp", _HINTS.get(line, line)):
            return self._sign(found[2]) if found[1] == "pac" else self._authenticate(found[2])
        if found := re.fullmatch(rf"adr(p?) (\w+), ?({SYMBOL})", text):
            address = self.address_of(found[3])
            return self.put(found[2], self.upper_part(found[3]) if found[1] else address)
        if found := re.fullmatch(rf"add (\w+), ?(\w+), ?#?:lo12:({SYMBOL})", text):
            return self.put(found[1], self.completed(found[2], found[3], found[3]))
        if found := re.fullmatch(rf"(ldr\w*) (\w+), ?(?:\[(\w+), ?#?:lo12:({SYMBOL})\]|({SYMBOL}))", text):
            mnemonic, register, base, symbol = found[1], found[2], found[3], found[4] or found[5]
            self.put("x41", self.completed(base, symbol, symbol) if base else self.address_of(symbol))
            self._check_relocation(mnemonic, register, symbol, is_literal=not base)
            line = f"{mnemonic} {register}, [x41]"
        self.put("xzr", T.const(0, i64))
        return self.run(re.sub(r"\bsp\b", "xsp", line))
