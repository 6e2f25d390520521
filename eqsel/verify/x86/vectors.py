"""The x86 vector lines that selection never writes, or writes only for some operands."""

import re
from collections.abc import Callable
from functools import partial

from eqsel import terms as T
from eqsel.targets.polynomials import CASTAGNOLI, crc32
from eqsel.targets.x86.decoders import DECODERS, Decoder
from eqsel.targets.x86.operations import ternary_logic
from eqsel.targets.x86.registers import VECTOR
from eqsel.targets.x86.specials import SPECIALS, STRING_FLAGS
from eqsel.targets.x86.strings import compared_strings
from eqsel.targets.x86.vectors import LOGIC
from eqsel.terms import Term, Type, eq, i1, i8, i32, i64, integer, lshr
from eqsel.terms.integers import resize
from eqsel.terms.op import LaneOp

from ..assembler import UnknownLineError
from ..reader import SWAPPED, Action, Reader, handlers
from .operands import BITS, CLEARED
from .scalars import ON_GENERAL_REGISTERS, size_of, word_in

_FLOATS = {"s": T.f32, "d": T.f64}
# These are the tests by their immediates. One that is always true or always false has no name.
_SSE_TESTS = ("eq", "lt", "le", "unord", "neq", "nlt", "nle", "ord")
_ON_FLOATS = (*_SSE_TESTS, "eq_uq", "nge", "ngt", "?", "neq_oq", "ge", "gt", "?")
_ON_INTEGERS = ("eq", "lt", "le", "?", "neq", "nlt", "nle", "?")
_ON_MASKS: dict[str, Callable[..., Term]] = {**LOGIC, "xnor": lambda a, b: ~(a ^ b), "add": T.add}
_ON_MASKS |= {"shiftl": T.shl, "shiftr": lshr}
_PLAIN_SPECIALS = [
    name for name, row in SPECIALS.items() if i1 not in row.elements and not re.match(r"vperm|vpcmp|.*\.", name)
]
_LIKE = {
    r"vbroadcastss": "vpbroadcastd",
    r"vbroadcastsd": "vpbroadcastq",
    r"v(insert|extract)f(128|32x4|64x4)": r"v\1i\2",
    r"v(insert|extract)[if]64x2": r"v\1i32x4",
    r"v(insert|extract)[if]32x8": r"v\1i64x4",
    r"vshuf[if]32x4": "vshufi64x2",
    r"vextractps": "vpextrd",
    r"vcomis([sd])": r"vucomis\1",
    r"vrndscales([sd])": r"vrounds\1",
    r"movabs": "mov",
}


def _vector(m: Reader, name: str, element: Type = i64) -> Term:
    return m.get(name, element.with_lanes(size_of(name) // element.bits))


def _moved(m: Reader, suffix: str, to: str, source: str) -> None:
    m.put(to, m.get(source, integer(BITS[suffix])), CLEARED)


def _ternary(m: Reader, a: str, b: str, c: str, table: str) -> Term:
    return ternary_logic(_vector(m, a), _vector(m, b), _vector(m, c), table=int(table))


def _decoded(decoder: Decoder, m: Reader, to: str, rest: str) -> Term:
    names, element = rest.split(","), integer(decoder.bits)
    immediate = int(names.pop()) % 256 if decoder.immediates else 0
    width = max(map(size_of, (to, *names)))
    is_too_short = decoder.mnemonic.endswith("32x4") and width < 512
    if len(names) != decoder.sources or width not in decoder.widths or is_too_short:
        raise UnknownLineError
    sources = [m.get(each, element.with_lanes(width // element.bits)) for each in names]
    return T.shuffle(*sources, mask=decoder.mask(width, immediate))


def _permuted(m: Reader, kind: str, suffix: str, to: str, first: str, second: str) -> Term:
    orders = {"": (first, second), "t2": (first, to, second), "i2": (to, first, second), "il": (second, first)}
    element, (indices, *tables) = integer(BITS[suffix]), orders[kind]
    table, index = T.concat(*(_vector(m, each, element) for each in tables)), _vector(m, indices, element)
    block = 128 // element.bits
    starts = T.const([at - at % block for at in range(index.type.lanes)], index.type)
    index = lshr(index, int(suffix == "pd")) & block - 1 | starts if kind == "il" else index & table.type.lanes - 1
    return T.permute(table, index)


def _inserted(m: Reader, suffix: str, _: str, vector: str, scalar: str, lane: str) -> Term:
    lanes = _vector(m, vector, integer(BITS[suffix]))
    return T.insert_element(lanes, m.get(scalar, lanes.type.element), int(lane) % lanes.type.lanes)


def _repeated(m: Reader, bits: int | str, lanes: int | str, to: str, source: str) -> Term:
    part = m.get(source, integer(int(bits)).with_lanes(int(lanes)))
    return T.concat(*[part] * (size_of(to) // part.type.size))


def _special(m: Reader, name: str, to: str, rest: str) -> Term:
    special, names = SPECIALS[name], rest.split(",")
    immediates = [int(names.pop()) % 256] if "{}" in special.syntax else []
    sources = [to, *names] if special.tied else names
    operands = [_vector(m, source, element) for source, element in zip(sources, special.elements, strict=True)]
    return special.define(*operands, *immediates)


def _compared_strings(m: Reader, kind: str, output: str, first: str, second: str, control: str) -> None:
    pattern, text = _vector(m, first, i8), _vector(m, second, i8)
    strings = [pattern, text] if kind == "i" else [pattern, m.get("eax", i32), text, m.get("edx", i32)]
    operands = [*strings, int(control) % 256]
    flags = {code: compared_strings(f"i{flag}", *operands) for flag, code in STRING_FLAGS.items()}
    m.put("xmm0" if output == "m" else "ecx", compared_strings(output, *operands))
    m.set_flags(flags)


def _check_sum(m: Reader, to: str, source: str) -> Term:
    data = word_in(m, source)
    return resize(crc32(m.get(to, i32), data, polynomial=CASTAGNOLI), word_in(m, to).type)


def _converted(m: Reader, unsigned: str, kind: str, _: str, rest: str, source: str) -> Term:
    convert: LaneOp = T.uitofp if unsigned else T.sitofp
    return T.insert_element(_vector(m, rest, _FLOATS[kind]), convert(word_in(m, source), _FLOATS[kind]), 0)


def _on_one_lane(m: Reader, name: str, _: str, rest: str, last: str) -> Term:
    """The other lanes are the first source's."""
    lanes = _vector(m, rest, i32 if name[-1] == "s" else i64)
    m.by_table(f"{name} xmm34,{rest if re.search('add|sub|mul|div|min|max|cmp', name) else last.split(',')[0]},{last}")
    return T.insert_element(lanes, m.get("xmm34", lanes.type.element), 0)


def _by_the_first_and_last(_: Reader, name: str, kind: str, to: str, addend: str, factor: str) -> str:
    spare = f"{to[0]}mm34"
    return f"vmovaps {spare},{addend};v{name}231{kind} {spare},{to},{factor};vmovaps {to},{spare}"


def _narrowed(m: Reader, line: str, to: str) -> None:
    """The rest of the register is cleared."""
    m.by_table(line)
    m.put(to, m.get(to, m.last_type), CLEARED)


def _register_test(m: Reader, kind: str, first: str, second: str) -> None:
    element = i32 if kind == "s" else i64
    a, b = (_vector(m, each, element) & (element.min_signed if kind else -1) for each in (first, second))
    m.set_flags({code: eq(T.reduce(bits, by=T.or_), 0) for code, bits in (("e", a & b), ("b", ~a & b))})


def _mask_logic(m: Reader, name: str, suffix: str, to: str, *sources: str) -> None:
    a, b = (m.get(source, integer(BITS[suffix])) for source in sources)
    m.put(to, _ON_MASKS[name](a, b), CLEARED)


def _joined_masks(m: Reader, suffix: str, to: str, high: str, low: str) -> None:
    m.put(to, T.concat(*(m.get(each, integer(BITS[suffix])) for each in (low, high))), CLEARED)


def _mask_test(m: Reader, suffix: str, *sources: str) -> None:
    either = T.or_(*(m.get(source, integer(BITS[suffix])) for source in sources))
    m.set_flags({"e": eq(either, 0), "b": eq(either, -1)})


def _clear_upper_halves(m: Reader) -> None:
    for name in VECTOR.registers:
        low = m.view_of(f"xmm{name}")
        m.set_bits(low, m.bits(low, 128))


def _decodings() -> dict[str, Action]:
    """Shifts and truncations are the table's, as they do more than move lanes."""
    moving = (
        decoder
        for decoder in DECODERS
        if not decoder.by_vector and not re.match(r"vp(s[lr]l[wdq]$|rol|mov|broadcast)", decoder.mnemonic)
    )
    return {
        rf"{each.mnemonic} @,(.*{',-?[0-9]+' if each.immediates else ''})": partial(_decoded, each) for each in moving
    }


_ON_VECTORS: dict[str, Action] = {
    r"vzeroupper": _clear_upper_halves,
    r"v(?:mov(?:[au]p[sd]|dq[au]\d?\d?|ntdq|ntp[sd])|lddqu) @,@": lambda m, _, source: _vector(m, source),
    r"[kv]mov([bwdq]) @,@": _moved,
    r"vp?(andn?|x?or)(?:p[sd]|[dq])? @,@,@": lambda m, name, _, a, b: LOGIC[name](_vector(m, a), _vector(m, b)),
    r"vpternlog[dq] @,@,@,@": _ternary,
    **_decodings(),
    r"vperm(|t2|i2|il)([bwdq]|p[sd]) @,@,@": _permuted,
    r"(vpmov(?:u?s)?[wdq][bwd] @,.*)": _narrowed,
    r"vpinsr([bwdq]) @,@,@,@": _inserted,
    r"vpbroadcast([bwdq]) @,@": lambda m, suffix, *names: _repeated(m, BITS[suffix], 1, *names),
    r"vbroadcast[if]128 @,@": lambda m, *names: _repeated(m, 64, 2, *names),
    r"vbroadcast[if](32|64)x([248]) @,@": _repeated,
    rf"({'|'.join(_PLAIN_SPECIALS)}) @,(.*)": _special,
    r"vpcmp([ie])str([im]) @,@,@": _compared_strings,
    r"crc32 @,@": _check_sum,
    r"vcvt(u?)si2s([sd]) @,@,@": _converted,
    r"vcmp([ps][sd]) (.*),(\d+)": lambda _, kind, rest, test: f"vcmp{_ON_FLOATS[int(test) % 16]}{kind} {rest}",
    r"vcmp(n?g[te])([ps][sd]) @,@,@": lambda _, test, kind, to, a, b: f"vcmp{SWAPPED[test]}{kind} {to},{b},{a}",
    r"vpcmp(u?[bwdq]) (.*),(\d+)": lambda _, kind, rest, test: f"vpcmp{_ON_INTEGERS[int(test) % 8]}{kind} {rest}",
    r"(v(?:round|rndscale)[ps][sd] .*),([0-7])": lambda _, line, mode: f"{line},{8 + int(mode) % 4 * (mode < '4')}",
    r"(v(?:round|rndscale)[ps][sd] .*),12": r"\1,8",
    r"vrndscale(p[sd] [xy].*)": r"vround\1",
    r"(v(?:add|sub|mul|div|min|max|sqrt|round|cvts[sd]2|cmp\w+)s[sd]) (xmm\d+),@,(.*)": _on_one_lane,
    r"vpror([dq]) @,@,(\d+)": lambda _, size, to, source, n: f"vprol{size} {to},{source},{-int(n) % BITS[size]}",
    r"vpcmpnle([bwdq]) (.*)": r"vpcmpgt\1 \2",
    r"vpcmp(n?eq)u([bwdq]) (.*)": r"vpcmp\1\2 \3",
    r"v(fn?m(?:add|sub))132(\w\w) @,@,@": _by_the_first_and_last,
    r"v(?:ptest|testp([sd])) @,@": _register_test,
    r"k(andn?|x?or|xnor|add|shift[lr])([bwdq]) @,@,@": _mask_logic,
    r"kunpck([bwd])[wdq] @,@,@": _joined_masks,
    r"kortest([bwdq]) @,@": _mask_test,
}


def _renamed(pattern: str, new: str) -> Action:
    return lambda _, line, *__: re.sub(f"^{pattern}", new, line)


HANDLERS = handlers(
    {**{f"({each} .*)": _renamed(each, new) for each, new in _LIKE.items()}, **ON_GENERAL_REGISTERS, **_ON_VECTORS}
)
