"""RISC-V as inline assembly. Each statement sets the vector unit up for itself, and tells the compiler so."""

import re
from collections.abc import Iterable, Iterator, Sequence, Set
from types import MappingProxyType

from eqsel.terms import Type, f64, i64

from ..dialect import Dialect, Language, bytes_type
from ..operands import Bank, OperandClass, Register
from .registers import FLOATING, GENERAL, VECTOR, default_form, fills_its_group, multiplier

# Each register of the vector unit is written by the instructions that start like this.
_STATE: dict[str, tuple[str, ...]] = {
    "vl": ("vset",),
    "vtype": ("vset",),
    "vxrm": ("csrwi vxrm",),
    "vxsat": ("vsadd", "vssub", "vsmul", "vnclip"),
}


class Inline(Dialect):
    tokens = re.compile(r"(?<![\w.%])(f?[ats]\d+|v\d+)\b")
    cuts = "outside the body"
    comment = "#"
    least_options = "-march=rv64gcv_zba_zbb_zbs"
    cost_aliases = MappingProxyType(
        {
            r"^j .*": "beqz a0, 0",
            r"^not ": "xori ",
            r"^zext\.b ": "andi ",
            r"^vl(\d)re\d+": r"vl\1r",
            r"^vncvt\.x\.x\.w": "vnsrl.wi",
            r"^vwcvt(u?)\.x\.x\.v": r"vwadd\1.vx",
            r"^vnot\.v": "vxor.vi",
            r"^vneg\.v": "vrsub.vi",
        }
    )

    def form(self, type_: Type) -> OperandClass:
        return default_form(type_)

    def registers(self, token: str) -> Sequence[Register]:
        bank = VECTOR if token[0] == "v" else FLOATING if token[0] == "f" else GENERAL
        return [Register(bank, token.removeprefix("v"))]

    def container(self, bank: Bank, span: int, tokens: Iterable[str], is_scalable: bool) -> Type:
        if bank is VECTOR:
            return bytes_type((8 if is_scalable else 16) * span, is_scalable)
        return f64 if bank is FLOATING else i64

    def constraint(self, bank: Bank, language: Language) -> str:
        return "r" if bank is GENERAL else "f" if bank is FLOATING else "vr" if language == "c" else "^vr"

    def clobbers(self, kept: Iterable[Register], lines: Sequence[str], language: Language) -> list[str]:
        names = [f"v{each.name}" if each.bank is VECTOR else each.name for each in kept]
        return names + [name for name, starts in _STATE.items() if any(line.startswith(starts) for line in lines)]

    def required(self) -> str:
        """A compiler that is promised longer registers would give a vector fewer of them."""
        extensions = ["zba", "zbb", "zbs", *(name for name, is_on in self.target.features.items() if is_on)]
        needs = " && ".join(f"defined(__riscv_{name})" for name in extensions if name != "zicclsm")
        return f"__riscv_xlen == 64 && {needs} && (!defined(__riscv_v_min_vlen) || __riscv_v_min_vlen == 128)"

    def clashes(self) -> Sequence[str]:
        return ["zvl256b"]

    def name_for(self, features: Set[str], tuning: str) -> str:
        return "+".join(["riscv64", *(name for name in self.target.features if name in features)])

    def takes_vscale(self, least: int) -> bool:
        return least <= 2

    def respelled(self, lines: Iterable[str]) -> Iterator[str]:
        """What a vector instruction costs depends on the last setting, unless it takes whole registers."""
        setting = "e8,m1"
        for line in super().respelled(lines):
            if found := re.match(r"vset.*(e\d+), (mf?\d)", line):
                setting = f"{found[1]},{found[2]}"
            yield f"{line} # {setting}" if re.match(r"v(?!set|(l|s|mv)\dr)", line) else line

    def c_type(self, scalable: Type) -> str:
        if not fills_its_group(scalable):
            return super().c_type(scalable)
        if scalable.bits == 1:
            return f"__rvv_bool{64 // scalable.lanes}_t"
        kind, lmul = "float" if scalable.is_float else "uint", multiplier(scalable)
        return f"__rvv_{kind}{scalable.bits}m{lmul if lmul >= 1 else f'f{1 / lmul}'}_t"
