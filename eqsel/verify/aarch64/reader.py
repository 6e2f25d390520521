"""Reads AArch64 assembly."""

import re
from collections.abc import Iterable

from eqsel import terms as T
from eqsel.targets.aarch64 import registers as r
from eqsel.targets.convention import Interface
from eqsel.targets.forms import Bank, Form, Register
from eqsel.terms import Term, Type, i64

from ..assembly import SYMBOL, Statement
from ..processor import Fill, Layout, View
from ..reader import Reader
from .semantics import HANDLERS

_NAME = re.compile(r"([wx])(\d+|zr|sp)|([bhsdqvzp])(\d+)(?:\.(\d?\d?)([bhsdq]))?")
_BITS = {"w": 32, "x": 64, **{suffix: bits for bits, suffix in r.SUFFIXES.items()}}
_LAYOUTS = {
    **dict.fromkeys((r.GPR, r.VEC, r.REPEATED, r.UNIFORM, r.PADDED), Layout()),
    **{form: Layout(bits, "zeros") for form, bits in ((r.ZERO32, 32), (r.ZERO, 64))},
    **{form: Layout(bits, "signs") for bits, form in (*r.MASKS.items(), (32, r.SIGN32), (64, r.SIGN))},
    r.CLEARED: Layout(zeros_to=128),
}
_SYNONYMS = {"cs": "hs", "cc": "lo"}


class AArch64Reader(Reader):
    comment, returns, stack_pointer, vscales = "//", "ret( x30)?", "xsp", (1, 2, 4)
    scalable = r"(?i)\b[zp]\d|^(cnt|inc|dec)[bhwd]|vl "
    line_handlers, opposites, layouts = HANDLERS, r.OPPOSITES, _LAYOUTS

    @classmethod
    def view(cls, name: str) -> View | None:
        """An SVE register's name reaches as far as the longest does."""
        if not (found := _NAME.fullmatch(name)):
            return None
        if found[1]:
            return View(Register(r.GENERAL, found[2]), _BITS[found[1]])
        kind, number, count, lane = found.groups()[2:]
        bits = int(count) * _BITS[lane] if count else _BITS.get(kind, 128) if kind not in "zp" else 0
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

    def layout(self, form: Form, type_: Type) -> Layout | None:
        if form is r.SPREAD:
            return Layout(64 // type_.count)
        if form is r.QUADS:
            return Layout(16)
        if not type_.scalable or form is r.PADDED:
            return _LAYOUTS.get(form)
        fills: dict[Form, Fill] = {
            r.VEC: "junk",
            r.PRED: "junk",
            r.LANES_ZERO: "zeros",
            r.CLEAN: "zeros",
            r.LANES_SIGN: "signs",
        }
        lane = r.container(type_) // (8 if form.bank is r.PREDICATE else 1)
        return Layout(lane, fills[form]) if form in fills and type_.lanes > 1 else None

    def derived(self, code: str) -> Term:
        return self.condition(_SYNONYMS[code]) if code in _SYNONYMS else super().derived(code)

    def branch(self, text: str) -> Term | None:
        if found := re.fullmatch(r"b(?:\.(\w\w))? ([\w.+]+)", text):
            return self.named([self.condition(found[1])], T.i1) if found[1] else T.const(1, T.i1)
        if not (found := re.fullmatch(r"[ct]b(n?)z ([wx]\d+), ?(?:#?(\d+), ?)?([\w.+]+)", text)):
            return None
        word = self.get(found[2], i64.with_bits(_BITS[found[2][0]]))
        is_set = T.trunc(T.lshr(word, int(found[3])), T.i1) if found[3] else T.ne(word, 0)
        return is_set if found[1] else ~is_set

    def step(self, statement: Statement) -> None:
        """`adrp` is taken to give the whole address, so its low bits add nothing."""
        text = re.sub(rf"#?:lo12:({SYMBOL})", "0", statement.text)
        if found := re.fullmatch(rf"adrp? (\w+), ?({SYMBOL})", text):
            return self.put(found[1], self.address_of(found[2]))
        if found := re.fullmatch(rf"(ldr \w+), ?({SYMBOL})", text):
            self.put("x41", self.address_of(found[2]))
            text = f"{found[1]}, [x41]"
        self.put("xzr", T.const(0, i64))
        return self.run(re.sub(r"\bsp\b", "xsp", text))
