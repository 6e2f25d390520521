"""Reads AMDGPU assembly, for one lane of a wave. A scalar register holds that lane's bit of a mask, or a constant."""

import re
from collections.abc import Iterable
from functools import reduce
from typing import Any

from eqsel import terms as T
from eqsel.rules.lower.packed32.dot_products import U8
from eqsel.targets.amdgpu import registers as r
from eqsel.targets.amdgpu.generations import GENERATIONS
from eqsel.targets.convention import Interface
from eqsel.targets.instruction import Instruction
from eqsel.targets.operands import Bank, Register
from eqsel.terms import Term, i1, i8, i16, i32, i64, integer, lshr, select, zext
from eqsel.terms.fixed_point import uavg
from eqsel.terms.floating import bits_of
from eqsel.terms.integers import resize

from ..assembler import SYMBOL, Assembler, Mode, Statement, UnknownLineError
from ..processor import Layout, View
from ..reader import SWAPPED, Action, Reader, handlers
from ..syntax import normal_line

_SPARE = 300  # The reader's own vector registers start here.
_SHIFTS = {"lshl": T.shl, "lshr": lshr, "ashr": T.ashr}
# Each has its shift amount at this place.
_WITH_AMOUNT = {"v_lshl_add_u32": 2, "v_lshl_or_b32": 2, "v_add_lshl_u32": 3}


def _shifted(m: Reader, name: str, bits: str, _: str, amount: str, source: str) -> Term:
    type_ = integer(int(bits))
    by = resize(m.get(amount, i16), type_) & int(bits) - 1
    return _SHIFTS[name](m.get(source, type_), by)


def _with_amount(m: Reader, name: str, rest: str) -> None:
    operands = rest.split(",")
    m.put(spare := f"v{_SPARE}", m.get(operands[_WITH_AMOUNT[name]], i32) & 31)
    operands[_WITH_AMOUNT[name]] = spare
    m.by_table(f"{name} {','.join(operands)}")


def _field(m: Reader, sign: str, _: str, source: str, low: str, width: str) -> Term:
    shift, count = T.ashr if sign == "i" else lshr, m.get(width, i32) & 31
    lowered = shift(m.get(source, i32), m.get(low, i32) & 31)
    return select(T.eq(count, 0), 0, shift(lowered << 32 - count, 32 - count))


def _bytes(m: Reader, operand: str) -> Term:
    return T.bitcast(m.get(operand, i32), i8.with_lanes(4))


def _permuted(m: Reader, _: str, high: str, low: str, control: str) -> Term:
    """Selectors 8 to 11 give the sign of a half, 12 zeros, and the rest ones."""
    both, selectors = T.concat(_bytes(m, low), _bytes(m, high)), _bytes(m, control)
    signs = T.permute(both, (selectors & 3) * 2 + 1) >> 7
    filler = select(T.ult(selectors, 12), signs, T.sext(T.ne(selectors, 12), i8))
    return select(T.ult(selectors, 8), T.permute(both, selectors), filler)


def _interpolated(m: Reader, _: str, a: str, b: str, rounding: str) -> Term:
    x, y = _bytes(m, a), _bytes(m, b)
    return select(T.trunc(_bytes(m, rounding), i1), T.uavg_round(x, y), uavg(x, y))


def _clamped_dot(m: Reader, _: str, a: str, b: str, total: str) -> Term:
    products = [U8.of(m.get(a, i32), at) * U8.of(m.get(b, i32), at) for at in range(4)]
    return T.uadd_sat(reduce(T.add, products), m.get(total, i32))


def _packed(m: Reader, name: str, rest: str) -> None:
    """Each source's halves are first picked and negated as the lists at the end say."""
    to, *sources = rest.partition(" ")[0].split(",")
    lists = {key: bits.split(",") for key, bits in re.findall(r"(\w+):\[([\d,]+)\]", rest)}
    if re.sub(r" (op_sel(_hi)?|neg_(lo|hi)):\[[\d,]+\]| clamp", "", rest).count(" "):
        raise UnknownLineError
    for at, source in enumerate(sources):
        picks, flips = (
            [int(lists[key][at]) if key in lists else key == "op_sel_hi" for key in keys]
            for keys in (("op_sel", "op_sel_hi"), ("neg_lo", "neg_hi"))
        )
        word = zext(bits_of(T.const(float(source), T.f16)), i32) if "." in source else m.get(source, i32)
        halves = T.shuffle(T.bitcast(word, i16.with_lanes(2)), mask=[int(pick) for pick in picks])
        m.put(f"v{_SPARE + at}", halves ^ T.const([flip << 15 for flip in flips], halves.type))
    if "rev" in name:
        m.put(f"v{_SPARE}", m.get(f"v{_SPARE}", i32) & 0xF000F)
    spares = ",".join(f"v{_SPARE + at}" for at in range(len(sources)))
    m.by_table(f"{name} {to},{spares}{' clamp' if 'clamp' in rest else ''}")


def _moved(m: Reader, bits: str, _: str, source: str) -> Term:
    if re.fullmatch(r"\d+\.\d+", source):
        return T.const(float(source), T.f32 if bits == "32" else T.f16)
    return m.get(source, integer(int(bits)))


def _product_24(m: Reader, high: str, sign: str, _: str, a: str, b: str, addend: str | None = None) -> Term:
    extend = T.sext if sign == "i" else zext
    x, y = (extend(T.trunc(m.get(each, i32), integer(24)), i64 if high else i32) for each in (a, b))
    return T.high_half(x * y, i32) if high else x * y + m.get(addend or "0", i32)


_HANDLERS: dict[str, Action] = {
    r"s_(?:waitcnt\w*|delay_alu|nop|clause)(?: .*)?": "",
    r"v_mov_b(16|32) @,([\w.]+|-\d+)": _moved,
    r"v_(lshl|lshr|ashr)rev_[bi](16|32|64) @,@,@": _shifted,
    rf"({'|'.join(_WITH_AMOUNT)}) (.*)": _with_amount,
    r"v_bfe_([iu])32 @,@,@,@": _field,
    r"v_cndmask_b16 @,@,@,@": lambda m, _, a, b, on: select(m.get(on, i1), m.get(b, i16), m.get(a, i16)),
    r"v_not_b32 @,@": lambda m, _, source: ~m.get(source, i32),
    r"v_subrev_(\w+) @,@,@": r"v_sub_\1 \2,\4,\3",
    r"v_fmac_(f16|f32) @,@,@": r"v_fma_\1 \2,\3,\4,\2",
    r"v_fmaak_(\w+) (.*)": r"v_fma_\1 \2",
    r"v_fmamk_(\w+) (.*)": r"v_fma_\1 \2",
    r"v_cmp_(n?g[te])_(\w+) @,@,@": lambda _, test, kind, to, a, b: f"v_cmp_{SWAPPED[test]}_{kind} {to},{b},{a}",
    r"v_cmp_(eq|ne)_i(\d+) (.*)": r"v_cmp_\1_u\2 \3",
    r"v_mul_(hi_)?([iu])32_[iu]24 @,@,@": _product_24,
    r"v_mad_()([iu])32_[iu]24 @,@,@,@": _product_24,
    r"(v_pk_\w+) (.*)": _packed,
    r"v_perm_b32 @,@,@,@": _permuted,
    r"v_lerp_u8 @,@,@,@": _interpolated,
    r"v_dot4_u32_u8 @,@,@,@ clamp": _clamped_dot,
    r"v_cvt_pk_i16_f32 @,@,@": lambda m, _, *sources: T.concat(
        *(T.fptosi_sat(m.get(each, T.f32), i16) for each in sources)
    ),
    r"global_(load|store)_(\w+) (.*),off( offset:-?\d+)?": r"flat_\1_\2 \3\4",
    r"(flat_store_\w+) @,@( offset:-?\d+)": r"\1 \2\4,\3",
}


class AmdgpuAssembler(Assembler):
    comment, instruction_alignment = ";|//", 4

    def prepared(self, text: str) -> str:
        """Blanks the blocks that describe kernels to the loader."""
        blocks = r"(?ms)^[ \t]*\.(amdgpu(?:_pal)?_metadata|amdhsa_kernel)\b.*?^[ \t]*\.end_\1\b"
        return re.sub(blocks, lambda found: "\n" * found[0].count("\n"), text)

    def directive(self, text: str, mode: Mode) -> Mode | None:
        """Besides its own name, a file has the counts of each function's resources, and padding at its end."""
        counts = r"(max_)?num_\w+|numbered_sgpr|private_seg_size|uses_\w+|has_\w+"
        if re.fullmatch(rf'\.set (?=[^,]*\.({counts})"?,)(?:{SYMBOL}),.*|\.amdhsa_code_object_version \d', text):
            return mode
        if re.fullmatch(rf'\.amd(gcn_target|_amdgpu_isa) "amdgcn-[\w-]*-{self.target.name}"', text):
            return mode
        return mode | {"ended"} if re.fullmatch(r"\.p2alignl \d, \d+|\.fill \d{1,3}, 4, \d+", text) else None

    def is_register(self, name: str) -> bool:
        return bool(re.fullmatch(r"[sv]\d+", name))

    def check(self, statement: Statement, following: Statement | None) -> None:
        if "ended" in statement.mode:
            raise UnknownLineError("it comes after the padding that ends the code")
        for bank, number in re.findall(r"\b([sv])(?:\[\d+:)?(\d+)", statement.text.partition(" ")[2]):
            if int(number) > (255 if bank == "v" else 105):
                raise UnknownLineError(f"there is no register {bank}{number}")


class AmdgpuReader(Reader):
    assembler, returns, line_handlers = AmdgpuAssembler, r"s_setpc_b64 s\[30:31\]", handlers(_HANDLERS)
    layouts = {  # noqa: RUF012
        **dict.fromkeys((r.VGPR, r.HIGH, *(generation.mask for generation in GENERATIONS.values())), Layout()),
        r.ZERO: Layout(32, "zeros"),
        r.SIGN: Layout(32, "signs"),
    }

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._constants: dict[str, str] = {}

    @classmethod
    def template(cls, instruction: Instruction) -> str | None:
        """A half is read only by its name, and a packed source only where each half is in its own place."""
        highs = [operand.variable.name for operand in instruction.operands if operand.form is r.HIGH]
        highs += [output.name for output in instruction.outputs if output.form is r.HIGH]
        if "~" in instruction.syntax:
            return "$a" if instruction.syntax == "$a:l~$a:h" else None
        if {*highs} != {*re.findall(r"\$(\w+):h", instruction.syntax)}:
            return None
        return None if instruction.syntax.startswith("v_fma_mix") else instruction.syntax

    @classmethod
    def view(cls, name: str) -> View | None:
        if found := re.fullmatch(r"v(\d+)(?:\.([lh]))?", name):
            return View(Register(r.VECTOR, found[1]), 16 if found[2] else 32, bool(found[2]), 16 * (found[2] == "h"))
        if (found := re.fullmatch(r"v\[(\d+):(\d+)\]", name)) and 0 < (count := int(found[2]) - int(found[1])) < 4:
            return View(Register(r.VECTOR, found[1]), 32 * (count + 1))
        bank = r.MASKS_32 if re.fullmatch(r"s\d+|vcc_lo|null", name) else r.MASKS_64
        return View(Register(bank, name), 1) if re.fullmatch(r"s\d+|vcc(_lo)?|null|s\[\d+:\d+\]", name) else None

    def width(self, bank: Bank) -> int:
        return 32 if bank is r.VECTOR else 1

    def preserved(self, interface: Interface) -> Iterable[str]:
        return *(f"v{number}" for number in range(40, 256) if number % 16 >= 8), "s30", "s31", "s32"

    def step(self, statement: Statement) -> None:
        """The halves of a dual instruction both read before either writes."""
        first, *second = (self._plain(word) for word in statement.text.split("::"))
        if found := re.fullmatch(r"s_mov(k?)_[bi]32 (s\d+),(\d{2,}|[1-9]|-[2-9]|-\d{2,})", first):
            self._constants[found[2]] = str(i16.signed(int(found[3]) % 65536)) if found[1] else found[3]
            return self.set_bits(self.view_of(found[2]), ())
        if not second:
            return self.run(first)
        to = self.view_of(first.split(" ")[1].split(",")[0])
        before = self.bits(to, 32)
        self.run(first)
        after = self.bits(to, 32)
        self.set_bits(to, before)
        self.run(second[0])
        return self.set_bits(to, after)

    def _plain(self, text: str) -> str:
        line = re.sub(r"^(v_)(?:dual_)?(\w+?)(?:_e32|_e64)? ", r"\1\2 ", normal_line(text))
        if line.startswith("v_cndmask") and line.count(",") == 2:
            line += ",vcc_lo"
        mnemonic, _, rest = line.partition(" ")
        operands = rest.split(",")
        written = 1 + bool(re.search(r"_co_|_[iu]64_[iu]32", mnemonic))
        sources = [self._constants.get(each, each) if mnemonic[0] == "v" else each for each in operands[written:]]
        for operand in operands[:written]:
            self._constants.pop(operand, None)
        return f"{mnemonic} {','.join([*operands[:written], *sources])}"

    def by_table(self, line: str) -> None:
        """The table has a literal only in the places where selection would put one."""
        mnemonic, _, rest = line.partition(" ")
        operands = rest.split(",")
        if mnemonic.endswith("_f64"):
            # A small integer is an inline constant, which gives a double's low bits. A literal gives its high bits.
            for at, operand in enumerate(operands[: 2 if re.search("ldexp|class|preop", mnemonic) else None]):
                if re.fullmatch(r"-?[1-9]\d?", operand) and -16 <= int(operand) <= 64:
                    operands[at] = f"v[{_SPARE + 2 * at}:{_SPARE + 2 * at + 1}]"
                    self.put(operands[at], T.from_bits(int(operand), i64))
        if not self.has(line) and re.search(r"(32|16)$", mnemonic) and not re.search(r"64|pk", mnemonic):
            for at, each in enumerate(operands):
                if re.fullmatch(r"-?\d+", each):
                    operands[at] = f"v{_SPARE + at}.l" if mnemonic.endswith("16") else f"v{_SPARE + at}"
                    self.put(operands[at], T.from_bits(int(each), i32))
        super().by_table(f"{mnemonic} {','.join(operands)}")
