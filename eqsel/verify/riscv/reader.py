"""Reads RISC-V assembly. A vector instruction runs on whole groups, and then its mask, length and policies apply."""

import re
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

from eqsel import terms as T
from eqsel.targets.convention import Interface
from eqsel.targets.instruction import Instruction
from eqsel.targets.operands import Bank, OperandClass, Register
from eqsel.targets.riscv import registers as r
from eqsel.targets.target import Target
from eqsel.terms import Term, Type, i1, i64, integer, select, ule, ult
from eqsel.terms.floating import bits_of
from eqsel.terms.op import Lanes
from eqsel.terms.types import FLOATS, WORDS

from ..assembler import SYMBOL, Statement, UnknownLineError
from ..frame import Stack
from ..processor import PACKED, Layout, Snapshot, View
from ..syntax import normal_line
from .assembler import RiscvAssembler, check_groups, parse
from .encodings import GENERAL
from .semantics import SCALAR_HANDLERS, VECTOR_HANDLERS, WHOLE_HANDLERS, VectorUnit

_GENERAL = [*GENERAL.split(), "t7"]  # The last is the reader's own.
_ROUNDINGS = "rnu", "rne", "rdn", "rod"
_NOTE = " under "


class RiscvReader(VectorUnit):
    assembler, returns, stack, vscales = RiscvAssembler, "ret|jr ra", Stack("sp"), (2, 4)
    reserved = "gp", "tp"
    scalable = r"(?i)^v|vlenb"
    line_handlers = (*SCALAR_HANDLERS, *VECTOR_HANDLERS)
    layouts = {  # noqa: RUF012
        **dict.fromkeys((r.GPR, r.FPR, r.VEC), Layout()),
        **dict.fromkeys((r.X_SPLAT, r.F_SPLAT), Layout(is_splat=True)),
        r.ZERO: Layout(64, "zeros"),
        r.SIGN: Layout(64, "signs"),
    }

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.type = None
        self.length = T.const(0, i64)
        self.on = ()
        self._policies: set[str] = set()
        self.rounding = ""
        self._is_masked = False
        self._is_configured = False  # Until it is, even a move of whole registers may be illegal.

    @classmethod
    def instructions(cls, target: Target) -> Iterable[Instruction]:
        for element in (i1, *WORDS, *FLOATS):
            for type_ in (element, *(element.with_lanes(1 << power, True) for power in range(7))):
                yield from target.instructions(type_)

    @classmethod
    def template(cls, instruction: Instruction) -> str | None:
        """Of a note, the width, the multiplier and any rounding mode stay."""
        text, _, note = instruction.syntax.partition(" # ")
        if not note:
            return text
        vtype, length, *needs = note.split()
        if length != "max" or "$m.t" in text or "mu" in needs:
            return None
        return text + _NOTE + " ".join([vtype, *(need for need in needs if need in _ROUNDINGS)])

    @classmethod
    def view(cls, name: str) -> View | None:
        """A vector register's name reaches as far as its type does."""
        if re.fullmatch(r"v\d+", name):
            return View(Register(r.VECTOR, name[1:]), 0)
        bank = r.GENERAL if name in _GENERAL else r.FLOATING if name in r.FLOATING.registers else None
        return View(Register(bank, name), 64) if bank else None

    def view_of(self, name: str) -> View:
        view = super().view_of(name)
        return view if view.bits else view._replace(bits=self.width(r.VECTOR))

    def width(self, bank: Bank) -> int:
        return 64 * self.vscale if bank is r.VECTOR else 64

    def preserved(self, interface: Interface) -> Iterable[str]:
        return "ra", "sp", *sorted(r.GENERAL.callee_saved), *sorted(r.FLOATING.callee_saved)

    def layout(self, form: OperandClass, type_: Type) -> Layout | None:
        """A narrow float in a float register has ones above it. Without them, arithmetic reads it as a NaN."""
        if form in (r.FPR, r.F_SPLAT) and type_.bits < 64:
            return Layout(64, "ones", is_splat=form is r.F_SPLAT)
        return super().layout(form, type_)

    def get(self, operand: str, type_: Type, layout: Layout = PACKED) -> Term:
        value = super().get(operand, type_, layout)
        if not operand.startswith("f") or type_.bits == 64:
            return value
        is_boxed = T.eq(super().get(operand, i64) >> type_.bits, -1)
        return self.named(self._where_it_holds(self.flat(value), self.flat(is_boxed)[0]), type_)

    def _set(self, to: str, length: str, bits: str, fraction: str, multiplier: str, *policies: str) -> None:
        lmul = Fraction(1, int(multiplier)) if fraction else Fraction(multiplier)
        lanes, before = 64 * lmul / int(bits), self.type
        if lanes < 1 or (to == length == "zero" and (before is None or before.lanes != lanes)):
            raise UnknownLineError
        self.type, self._policies = integer(int(bits)).with_lanes(int(lanes), True), {*policies}
        self._is_configured = True
        most = T.const(self.type.count_at(self.vscale), i64)
        if length != "zero":
            asked, between = self.get(length, i64), self.unknown(64)
            (self.length,) = self.flat(select(ule(asked, most), asked, select(ult(asked, most + most), between, most)))
        elif to != "zero":
            self.length = most
        self.put(to, self.named([self.length], i64))

    def snapshot(self) -> Snapshot:
        mode = self.type, self.length, self._policies, self.rounding, self._is_configured
        return super().snapshot()._replace(mode=mode)

    def resume(self, snapshot: Snapshot) -> None:
        super().resume(snapshot)
        self.type, self.length, self._policies, self.rounding, self._is_configured = snapshot.mode

    def join(self, taken: Term, other: Snapshot) -> None:
        super().join(taken, other)
        type_, length, policies, rounding, is_configured = other.mode
        self._is_configured &= is_configured
        self.length = self.simple(select, i64, taken, length, self.length)
        self.type, self._policies = type_ if type_ is self.type else None, policies & self._policies
        self.rounding = rounding if rounding == self.rounding else ""

    def branch(self, text: str) -> Term | None:
        if not (found := re.fullmatch(r"j ([\w.]+)|b(eq|ne|[lg][te]u?)z? (\w+), ?(?:(\w+), ?)?([\w.]+)", text)):
            return None
        if found[1]:
            return T.const(1, i1)
        name = found[2] if found[2] in ("eq", "ne") else "su"[len(found[2]) - 2] + found[2][:2]
        a, b = (self.get(each.replace("zero", "0"), i64) for each in (found[3], found[4] or "0"))
        taken: Term = getattr(T, name)(a, b)
        return taken

    def _completed(self, register: str, kind: str, name: str, place: int) -> Term:
        """`%lo` names the symbol, and `%pcrel_lo` names the label of the `auipc` that has the symbol."""
        if kind == "lo":
            return self.completed(register, name, name)
        partner = self.assembly.place_of(name, place)
        text = "" if partner is None else self.assembly.statements[partner].text
        if not (found := re.fullmatch(rf"auipc \w+, ?%pcrel_hi\(({SYMBOL})\)", text)):
            raise UnknownLineError(f"{name} is not the label of an `auipc`")
        return self.completed(register, partner, found[1])

    def _relocated(self, statement: Statement) -> str:
        """Gives a line with no relocation, which finds its address in the reader's own register."""
        text = statement.text
        if found := re.fullmatch(rf"(auipc|lui|lla|la) (\w+), ?(?:%\w*hi\(({SYMBOL})\)|({SYMBOL}))", text):
            address = self.address_of(found[3] or found[4])
            key = statement.place if found[1] == "auipc" else found[3]
            self.put("t7", self.upper_part(key) if found[3] else address)
            return f"mv {found[2]},t7"
        if found := re.fullmatch(r"addi (\w+), ?(\w+), ?%(\w*lo)\((.+)\)", text):
            self.put("t7", self._completed(found[2], found[3], found[4], statement.place))
            return f"mv {found[1]},t7"
        if found := re.fullmatch(r"(\w+ \w+), ?%(\w*lo)\((.+)\)\((\w+)\)", text):
            self.put("t7", self._completed(found[4], found[2], found[3], statement.place))
            return f"{found[1]},0(t7)"
        return text

    def _check_setting(self, statement: Statement) -> None:
        assert self.type is not None
        parsed, bits = parse(statement), self.type.bits
        check_groups(parsed, bits, r.multiplier(self.type))
        has_floats = bits >= 32 or (bits == 16 and "zvfh" in statement.mode)
        mnemonic = parsed.encoding.mnemonic
        converts_integers = re.match(r"vfwcvt\.f\.x|vfncvt\.(rtz\.)?x", mnemonic)  # Its floats are twice as wide.
        if converts_integers:
            has_floats = bits >= 16 or "zvfh" in statement.mode
        if re.match(r"vm?f(?!irst)", mnemonic) and not has_floats:
            raise UnknownLineError("the target has no vectors of floats of this width")

    def step(self, statement: Statement) -> None:
        text = re.sub(r"\bfp\b", "s0", self._relocated(statement))
        self.put("zero", T.const(0, i64))
        line = re.sub(r"\bx(\d+)\b", lambda found: _GENERAL[:32][int(found[1])], normal_line(text))
        line, self._is_masked, self.on = line.removesuffix(",v0.t"), line.endswith(",v0.t"), ()
        if found := re.fullmatch(r"vseti?vli (\w+),(\w+),e(8|16|32|64),m(f?)([1248]),(t[au]),(m[au])", line):
            return self._set(*found.groups())
        if found := re.fullmatch(r"csrwi vxrm,([0-3])", line):
            self.rounding = _ROUNDINGS[int(found[1])]
        elif re.match(r"vmv\dr", line) and not self._is_configured:
            raise UnknownLineError("the vector unit has not been set up")
        elif line[0] != "v" or any(each.pattern.fullmatch(line) for each in WHOLE_HANDLERS):
            self.run(line)
        elif self.type is None:
            raise UnknownLineError("the vector unit has not been set up")
        else:
            self._check_setting(statement)
            self.on = self.flat(self.within() & (self.get("v0", self.type.with_bits(1)) if self._is_masked else 1))
            self.run(line)
        return None

    def alignment(self, bits: int) -> int:
        """Without Zicclsm, a vector access may trap unless each element is aligned."""
        return 1 if self.target.features.get("zicclsm") else bits // 8

    def within(self) -> Term:
        assert self.type is not None
        return T.lanes_below(self.named([self.length], i64), self.type.with_bits(1))

    def by_table(self, line: str) -> None:
        if not self.on or self.type is None:
            return super().by_table(line)
        type_ = self.type.with_bits(8) if re.match(r"vm\w+\.mm? ", line) else self.type
        lmul = r.multiplier(type_)
        noted = f"{line}{_NOTE}e{type_.bits},m{lmul if lmul >= 1 else f'f{1 / lmul}'}"
        return super().by_table(noted if self.has(noted) else f"{noted} {self.rounding}")

    def _write(self, view: View, lanes: Lanes, type_: Type, layout: Layout) -> None:
        if view.register.bank is r.VECTOR and type_.scalable and self.on:
            keeps_tail = "tu" in self._policies and type_.bits > 1
            old = self._lanes(self.bits(view, type_.bits * len(lanes)), type_, layout)
            junk = self._lanes(self.guess(type_.bits * len(lanes)), type_, layout)
            off, tail = (self.named(old if keeps else junk, type_) for keeps in ("mu" in self._policies, keeps_tail))
            otherwise = select(self.within(), off, tail) if self._is_masked else tail
            lanes = self.flat(select(self.named(self.on, type_.with_bits(1)), self.named(lanes, type_), otherwise))
            view = view._replace(bits=type_.bits * len(lanes), keeps=True) if keeps_tail else view
        elif view.register.bank is r.FLOATING and type_.bits < 64:
            (single,) = self.flat(bits_of(self.named(lanes, type_)))
            lanes, type_ = self.flat(T.zext(self.named([single], single.type), i64) | -1 << type_.bits), i64
        super()._write(view, lanes, type_, layout)

    def set_first(self, name: str, value: Term) -> None:
        """Sets lane 0 of one register, unless the length is zero."""
        view, old = self.view_of(name), self.get(name, value.type)
        (lane,) = self.flat(select(T.eq(self.named([self.length], i64), 0), old, value))
        if "tu" in self._policies:
            view = view._replace(bits=value.type.bits, keeps=True)
        self.set_bits(view, self.simple.fields(lane))
