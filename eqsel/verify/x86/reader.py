"""Reads x86 assembly. Memory operands, masks and SSE's encodings are taken off each line before it is looked up."""

import re
from collections.abc import Iterable
from contextlib import nullcontext

from eqsel import terms as T
from eqsel.targets.convention import Interface
from eqsel.targets.instruction import Instruction
from eqsel.targets.operands import Bank, Slot
from eqsel.targets.target import Target
from eqsel.targets.x86 import registers as r
from eqsel.targets.x86.encodings import COMMENT
from eqsel.targets.x86.profiles import profile
from eqsel.terms import Term, i1, i8, i64, integer, select
from eqsel.terms.floating import bits_of
from eqsel.terms.integers import resize

from ..assembler import Statement, UnknownLineError
from ..equivalence.fields import replaced
from ..frame import Stack
from ..processor import Layout, View
from ..reader import Reader
from .assembler import X86Assembler, assembled
from .operands import BITS, CLEARED, Line, Place, view
from .vectors import HANDLERS

_ONLY_WRITES = re.compile(r"mov|set|kmov|vmov(?![lh]p)|vpextr|vextract|vpmov|vcvtps2ph|pop$")
_ONLY_READS = re.compile(r"cmp$|test$|bt$|push$|i?mul$|i?div$")
_ON_GENERAL = re.compile(r"[^v]|vp(insr|extr)[bwdq]|vextractps|vcvtu?si2")
_MUST_ALIGN = re.compile(r"vmov(ap|dqa|nt)")
_UNALIGNED = re.compile(r"vmov(up|dqu)|vlddqu")
_MASKED_MOVE = re.compile(r"vmov(dq[au]\d\d?|[au]p[sd]|s[sd])")
_NAMES_ITS_LANES = re.compile(r"(32|64)x\d$|dq[au](\d\d?)$")
_WORKS_ON_BITS = re.compile(r"v(?:mov[au]?|andn?|x?or|blendm)[ps]([sd])|vp(?:andn?|x?or|blendm|ternlog)([bwdq])")
_OWN_MASK = re.compile(r"vp?blendm|vpmaskmov")
_SYNONYMS = {"z": "e", "c": "b", "nae": "b", "nb": "ae", "na": "be", "nbe": "a", "nge": "l", "nl": "ge", "ng": "le"}
_SYNONYMS |= {"nz": "ne", "nc": "ae", "nle": "g", "pe": "p", "po": "np"}


class X86Reader(Reader):
    assembler, returns, landing_pad, division_traps = X86Assembler, "retq?", "endbr64", True
    stack = Stack("rsp", return_address=8, red_zone=128, step=1)
    line_handlers, opposites = HANDLERS, r.OPPOSITES
    layouts = {  # noqa: RUF012
        **dict.fromkeys((r.GPR, r.VEC, r.K), Layout()),
        **{form: Layout(bits, "zeros") for form, bits in ((r.ZERO8, 8), (r.ZERO32, 32), (r.ZERO, 64), (r.COUNT, 64))},
        **{form: Layout(bits, "signs") for bits, form in (*r.MASKS.items(), (32, r.SIGN32), (64, r.SIGN))},
        r.K_ZERO: Layout(zeros_to=64),
    }

    @classmethod
    def instructions(cls, target: Target) -> Iterable[Instruction]:
        return (target if target.is_custom else profile("icelake-server")).all_instructions()

    @classmethod
    def template(cls, instruction: Instruction) -> str | None:
        return None if instruction.folded_loads else instruction.syntax.partition(COMMENT)[0]

    @classmethod
    def view(cls, name: str) -> View | None:
        return view(name)

    def width(self, bank: Bank) -> int:
        return 512 if bank is r.VECTOR else 64

    def preserved(self, interface: Interface) -> Iterable[str]:
        return *sorted(r.GENERAL.callee_saved), "rsp"

    def slot(self, slot: Slot) -> Term:
        return self.simple.offset(super().slot(slot), 8)

    def derived(self, code: str) -> Term:
        if code in _SYNONYMS or code == "a":
            return self.condition(_SYNONYMS.get(code, "!be"))
        if code == "be":
            return self.simple(T.or_, i1, self.condition("b"), self.condition("e"))
        return super().derived(code)

    def branch(self, text: str) -> Term | None:
        if not (found := re.fullmatch(r"j([a-z]{1,3}) ([\w.$]+)", text)):
            return None
        return T.const(1, i1) if found[1] == "mp" else self.flag(found[1])

    def _address(self, place: Place) -> Term:
        address = self.address_of(place.symbol) if place.symbol else T.const(0, i64)
        for name, scale in place.registers:
            address = address + resize(self.get(name, integer(self.view_of(name).bits)), i64) * scale
        address += T.from_bits(place.offset, i64)
        if any(self.view_of(name).bits == 32 for name, _ in place.registers):
            address &= 0xFFFF_FFFF
        return self.named(self.flat(address), i64)

    def step(self, statement: Statement) -> None:
        line = assembled(statement.text, statement.mode)
        first = line.operands[0] if line.operands else ""
        whole = "z" + first[1:] if line.prefix == "sse" and isinstance(first, str) and "mm" in first else ""
        before = self.bits(self.view_of(whole), 512) if whole else ()
        if places := [operand for operand in line.operands if isinstance(operand, Place)]:
            self._with_memory(line, *places)
        else:
            self._with_registers(line.mnemonic, list(map(str, line.operands)), line)
        if whole:
            self.set_bits(self.view_of(whole), replaced(before, 0, self.bits(self.view_of(whole), 128)))

    def _with_memory(self, line: Line, place: Place) -> None:
        name, at = line.mnemonic, line.operands.index(place)
        if found := re.fullmatch(r"vp?(gather|scatter)([dq])([dq]|p[sd])", name):
            return self._indexed(line, place, *found.groups())
        if re.match(r"vp?(expand|compress|maskmov)", name):
            return self._as_the_table_has_it(line, place)
        address = self._address(place)
        if name in ("lea", "nop"):
            return self.put(str(line.operands[0]), address) if name == "lea" else None
        if name.startswith("bt") and view(str(line.operands[1])):  # A bit test may reach past the operand.
            raise UnknownLineError
        others = [view(operand) for operand in line.operands if isinstance(operand, str)]
        widest = max((other.bits for other in others if other), default=0)
        size = place.bits * (place.copies or 1)
        spare = f"{r.VIEWS[max(size, 128)]}mm32"
        if _ON_GENERAL.match(name) or (name in ("vmovd", "vmovq") and widest < 128):
            spare = r.GENERAL.spell("r16", i1, str(max(size, 32) if name[0] in "vk" else size))
        is_aligned = _MUST_ALIGN.match(name) or (line.prefix == "sse" and size == 128 and not _UNALIGNED.match(name))
        align, writes = size // 8 if is_aligned else 1, at == 0 and not _ONLY_READS.match(name)
        operands = [spare if operand is place else str(operand) for operand in line.operands]
        if found := re.fullmatch(r"vmov(s[sd]|[lh]p[sd])", name):
            name, operands = self._part_moved(found[1], operands, writes=writes)
        if name == "vinsertps":
            operands[-1] = str(int(operands[-1]) % 64)
        if not (writes and (_ONLY_WRITES.match(line.mnemonic) or line.mnemonic[0] == "v")):
            is_unsure = line.mask and not _MASKED_MOVE.fullmatch(line.mnemonic)
            with self.side.perhaps_reading("which lanes a mask keeps from faulting") if is_unsure else nullcontext():
                self.put(spare, self._loaded(line, place, address, align), CLEARED)
        self._with_registers(name, operands, line._replace(mask="") if writes else line)
        if writes:
            lane = self._lane_bits(line.mnemonic) if line.mask else 8
            value = self.get(spare, integer(lane).with_lanes(size // lane))
            on = self.get(line.mask or "-1", value.type.with_bits(1))
            stored = T.masked_store(self.state(), address, value, on, align=min(align, lane // 8))
            self.store(stored if line.mask else T.store(self.state(), address, value, align=align))
        return None

    def _part_moved(self, kind: str, operands: list[str], *, writes: bool) -> tuple[str, list[str]]:
        if kind[0] == "s" or (writes and kind[0] == "l"):
            return "vmovq" if kind[0] == "l" or kind == "sd" else "vmovd", operands
        if writes:
            return "vmovhlps", [*operands, operands[1]]
        return "vmovlhps" if kind[0] == "h" else "vmovsd", operands

    def _loaded(self, line: Line, place: Place, address: Term, align: int) -> Term:
        """A mask keeps the lanes that are off from faulting, which is followed for moves alone."""
        if line.mask and _MASKED_MOVE.fullmatch(line.mnemonic):
            lane = self._lane_bits(line.mnemonic)
            type_ = integer(lane).with_lanes(place.bits // lane)
            return T.masked_load(self.state(), address, self.get(line.mask, type_.with_bits(1)), T.const(0, type_))
        if place.copies:
            element = integer(place.bits)
            return T.splat(T.load(self.state(), address, element), element.with_lanes(place.copies))
        return T.load(self.state(), address, i8.with_lanes(place.bits // 8), align=align)

    def _as_the_table_has_it(self, line: Line, place: Place) -> None:
        self.put("r16", self._address(place))
        size = r.pointer(max(self.view_of(operand).bits for operand in line.operands if isinstance(operand, str)))
        operands = [f"{size} [r16]" if isinstance(operand, Place) else operand for operand in line.operands]
        if line.mask:
            operands[0] += f" {{{line.mask}}}"
        if line.zeroes:
            operands[0] += " {z}"
        name = re.sub(r"^v(\w+)p([sd])$", lambda found: f"vp{found[1]}{'dq'[found[2] == 'd']}", line.mnemonic)
        self.by_table(f"{name} {','.join(operands)}")

    def _indexed(self, line: Line, place: Place, way: str, index: str, data: str) -> None:
        """Does a gather or a scatter. Either leaves its mask clear."""
        (vector, scale), names = place.registers[-1], [operand for operand in line.operands if isinstance(operand, str)]
        lanes = min(self.view_of(vector).bits // BITS[index], self.view_of(names[0]).bits // BITS[data])
        type_ = integer(BITS[data]).with_lanes(lanes)
        base = T.splat(self._address(place._replace(registers=place.registers[:-1])), type_.with_bits(64))
        addresses = base + resize(self.get(vector, type_.with_bits(BITS[index])), i64, T.sext) * scale
        on = self.get(line.mask, type_.with_bits(1)) if line.mask else T.slt(self.get(names[1], type_), 0)
        if way == "gather":
            self.put(names[0], T.gather(self.state(), addresses, on, self.get(names[0], type_)), CLEARED)
        else:
            self.store(T.scatter(self.state(), addresses, self.get(names[0], type_), on))
        self.put(line.mask or names[1], T.const(0, i64), CLEARED)

    def _lane_bits(self, mnemonic: str) -> int:
        """Returns the width of the lanes that a mask guards."""
        if found := _NAMES_ITS_LANES.search(mnemonic):
            return int(found[1] or found[2])
        if found := _WORKS_ON_BITS.fullmatch(mnemonic):
            return {"s": 32, "d": 64}[found[1]] if found[1] else BITS[found[2]]
        if mnemonic == "vmovdqu":
            raise UnknownLineError
        return self.last_type.bits

    def _with_registers(self, name: str, operands: list[str], line: Line) -> None:
        if not line.mask:
            return self.run(f"{name} {','.join(operands)}")
        to, is_mask = operands[0], operands[0][0] == "k"
        spare, size = "k8" if is_mask else f"{to[0]}mm33", self.view_of(to).bits
        self.set_bits(self.view_of(spare), self.bits(self.view_of(to), size))
        if is_blend := _OWN_MASK.match(name):
            self.run(f"vmovaps {spare},{operands[2]}")
        else:
            self.run(f"{name} {','.join([spare, *operands[1:]])}")
        if is_mask:
            return self.put(to, self.get(spare, i64) & self.get(line.mask, i64))
        lane = self._lane_bits(name)
        type_ = integer(lane).with_lanes(size // lane)
        count = type_.lanes  # The mask guards this many lanes.
        if re.fullmatch(r"v(?!p|broadcast).*s[sd]", name):
            count = 1
        elif self.last_type.bits == lane and not (_NAMES_ITS_LANES.search(name) or is_blend):
            count = self.last_type.count
        unguarded = T.const([int(at >= count) for at in range(type_.lanes)], type_.with_bits(1))
        on = self.get(line.mask, unguarded.type) | unguarded
        otherwise = self.get("0" if line.zeroes else operands[1] if is_blend else to, type_)
        return self.put(to, select(on, bits_of(self.get(spare, type_)), otherwise))
