"""Writes terms as plain, portable LLVM IR. An operation that LLVM lacks is written as its definition."""

import re
import struct
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from .. import access as m
from .. import floating as f
from .. import ieee
from .. import integers as n
from .. import primitives as p
from .. import vector as v
from ..converting import CONVERTING, unfolded
from ..errors import UnsupportedError
from ..function import Function
from ..op import LaneOp, StructuralOp
from ..predication import LANES_WITHIN
from ..term import CONST, UNDEF, VAR, Op, Term, from_bits, var, walk
from ..types import MAX_BITS, Kind, Type, f32, i1, i32, i64, i128, mem, ptr
from .intrinsics import LANEWISE, REDUCTIONS
from .operations import ARITHMETIC, CONVERSIONS
from .printing import joined, quoted, result_type, returning, spelled, type_suffix

_INSTRUCTIONS: dict[Op, str] = {
    **{op: name for name, op in ARITHMETIC.items()},
    **{op: f"icmp {op}" for op in (p.eq, n.ne, p.ult, n.ule, p.slt, n.sle)},
    p.feq: "fcmp oeq",
    p.flt: "fcmp olt",
    p.fle: "fcmp ole",
    f.fne: "fcmp une",
    f.unordered: "fcmp uno",
    f.fneg: "fneg",
}
_SHIFTS = (p.shl, p.lshr, p.ashr)
_INTRINSICS: dict[Op, str] = {op: name for name, op in reversed(LANEWISE.items())}
_REDUCTIONS: dict[Op, str] = {op: name for name, op in REDUCTIONS.items()}
_MASKED: dict[Op, str] = {
    m.MASKED_LOAD: "load",
    m.GATHER: "gather",
    m.EXPAND_LOAD: "expandload",
    m.MASKED_STORE: "store",
    m.SCATTER: "scatter",
    m.COMPRESS_STORE: "compressstore",
}


def is_native(term: Term) -> bool:
    """Tells whether LLVM has one instruction or intrinsic for a term's operation."""
    if term.op is n.bswap:
        return term.type.bits % 16 == 0
    tables = (_INSTRUCTIONS, _INTRINSICS, CONVERSIONS, _SHIFTS, (p.select, p.reinterpret, n.rotl, n.shift_amount))
    return not isinstance(term.op, LaneOp) or any(term.op in table for table in tables)


def _long_product(op: LaneOp, a: Term, b: Term) -> Term:
    """Returns the upper part of a product whose definition needs wider integers than eqsel reads."""
    x, y = (n.resize(factor, i128, p.zext if op is n.umulh else p.sext) for factor in (a, b))
    high, low, bits = n.high_product_by_halves(x, y), x * y, a.type.bits
    if op is not n.umulh:
        high = n.as_signed_product(high, x, y)
    if op is n.fixed_mul_round:
        return n.resize(n.fshr(high, low, bits - 1) + (p.lshr(low, bits - 2) & 1), a.type)
    return high if bits == MAX_BITS else p.trunc(n.fshr(high, low, bits), a.type)


def _identifier(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.]*", name) else quoted(name)


def _local(variable: Term) -> str:
    return f"%{_identifier(variable.name)}"


def _lane_text(bits: int, element: Type) -> str:
    if element.kind is Kind.POINTER:
        return f"inttoptr (i64 {bits} to ptr)" if bits else "null"
    if element.is_int:
        return str(element.signed(bits)) if element.bits > 1 else ("false", "true")[bits]
    if element.bits == 16:
        return f"0x{'H' if element.precision == 11 else 'R'}{bits:04X}"
    if element is f32:  # LLVM writes a float as the double of the same value, and Python's own widening quiets a NaN.
        is_finite = bits & f32.max_signed < ieee.infinity(f32)
        widened = int.from_bytes(struct.pack(">d", ieee.decode(f32, bits)), "big")
        bits = widened if is_finite else bits >> 31 << 63 | 0x7FF << 52 | (bits & 0x7F_FFFF) << 29
    return f"0x{bits:016X}"


def _constant_text(constant: Term) -> str:
    element = constant.type.element
    lanes = [_lane_text(bits, element) for bits in constant.attrs]
    if not constant.type.lanes:
        return lanes[0]
    typed = [f"{spelled(element)} {lane}" for lane in lanes]
    return f"splat ({typed[0]})" if len(typed) == 1 else f"<{', '.join(typed)}>"


class _Writer:
    """Each method writes instructions, and gives a variable that is named as their result is in the IR."""

    def __init__(self, function: Function) -> None:
        self._name = function.name
        self._written = {
            parameter.variable: var(_local(parameter.variable), parameter.variable.type)
            for parameter in function.parameters
        }
        self._written[m.memory] = m.memory
        self._numbers = count(1)  # The entry block has the number 0.
        self.lines: list[str] = []
        self.declarations: dict[str, None] = {}

    def typed(self, value: Term) -> str:
        return f"{spelled(value.type)} {self._text(value)}"

    def _text(self, value: Term) -> str:
        return _constant_text(value) if value.op is CONST else value.name

    def emit(self, type_: Type, instruction: str) -> Term:
        if type_ is mem:
            self.lines.append(instruction)
            return m.memory
        name = f"%{next(self._numbers)}"
        self.lines.append(f"{name} = {instruction}")
        return var(name, type_)

    def returns(self, values: Sequence[Term]) -> None:
        names = (f"%{number}" for number in self._numbers)
        self.lines += returning([spelled(value.type) for value in values], list(map(self._text, values)), names)

    def value(self, root: Term) -> Term:
        for term in walk([root], self._written):
            if term not in self._written:
                self._written[term] = self._write(term, [self._written[arg] for arg in term.args])
        return self._written[root]

    def _instead(self, equal: Term) -> Term:
        """Writes an equal term in place of the current one. Its variables are values that are already written."""
        self._written.update({variable: variable for variable in walk([equal]) if variable.op is VAR})
        return self.value(equal)

    def _call(self, result: Type, name: str, overloads: Sequence[Type], args: Sequence[Term], align: int = 0) -> Term:
        """Writes a call of an intrinsic. `align` is the alignment of the pointer among the arguments."""
        callee = (
            f"{'void' if result is mem else spelled(result)} @llvm.{'.'.join([name, *map(type_suffix, overloads)])}"
        )
        self.declarations[f"declare {callee}({', '.join(spelled(arg.type) for arg in args)})"] = None
        texts = [
            f"{spelled(arg.type)} align {align} {self._text(arg)}"
            if align and arg.type.kind is Kind.POINTER
            else self.typed(arg)
            for arg in args
        ]
        return self.emit(result, f"call {callee}({', '.join(texts)})")

    def _cast(self, name: str, value: Term, to: Type) -> Term:
        return self.emit(to, f"{name} {self.typed(value)} to {spelled(to)}")

    def _frozen(self, value: Term) -> Term:
        """A term is never poison, so what LLVM leaves poison is given some value."""
        return self.emit(value.type, f"freeze {self.typed(value)}")

    def _write(self, term: Term, args: list[Term]) -> Term:
        if term.op is CONST:
            return term
        if term.op is UNDEF:
            return from_bits(0, term.type)
        if isinstance(term.op, LaneOp):
            return self._lanewise(term, term.op, args)
        if term.op in (*m.ACCESSES, *CONVERTING, m.LOOKUP):
            return self._access(term, args)
        return self._move(term, args)

    def _lanewise(self, term: Term, op: LaneOp, args: list[Term]) -> Term:
        if op in (n.umulh, n.smulh, n.fixed_mul_round) and 2 * term.type.bits > MAX_BITS:
            return self._instead(_long_product(op, *args))
        if not is_native(term) or op is n.shift_amount:
            return self._instead(op.define(term.with_args(args)))
        if op in _INSTRUCTIONS:
            operands = ", ".join([self.typed(args[0]), *map(self._text, args[1:])])
            return self.emit(term.type, f"{_INSTRUCTIONS[op]} {operands}")
        if op in _SHIFTS:
            return self._shift(term, *args)
        if op is p.select:
            return self.emit(term.type, f"select {', '.join(map(self.typed, args))}")
        if op is p.reinterpret:
            cast_name = "inttoptr" if term.type.kind is Kind.POINTER else "bitcast"
            return self._cast("ptrtoint" if args[0].type.kind is Kind.POINTER else cast_name, args[0], term.type)
        if op in CONVERSIONS:
            cast = self._cast(op.name, args[0], term.type)
            return self._frozen(cast) if op in (f.fptosi, f.fptoui) else cast
        if op is n.rotl:
            return self._instead(n.fshl(args[0], *args))
        if op in (n.abs_, n.ctlz, n.cttz):
            args = [*args, from_bits(0, i1)]  # No input gives poison.
        overloads = [term.type, args[0].type] if op.signature.converts else [term.type]
        return self._call(term.type, _INTRINSICS[op], overloads, args)

    def _shift(self, term: Term, x: Term, amount: Term) -> Term:
        """LLVM's shift by the width or more is poison, and a term's leaves zeros or copies of the sign."""
        bits, source = term.type.bits, term.args[1]
        is_masked = source.op is p.and_ and source.args[1].op is CONST and max(source.args[1].attrs) < bits
        is_short = is_masked or (source.op is CONST and max(source.attrs) < bits)
        if is_short or source.op is n.shift_amount:
            shifted = self.emit(term.type, f"{term.op} {self.typed(x)}, {self._text(amount)}")
            return shifted if is_short else self._frozen(shifted)
        clamped = self._instead(n.umin(amount, bits - 1))
        shifted = self.emit(term.type, f"{term.op} {self.typed(x)}, {self._text(clamped)}")
        return shifted if term.op is p.ashr else self._instead(p.select(n.ule(amount, bits - 1), shifted, 0))

    # Moves of lanes

    def _shuffled(self, first: Term, second: Term, mask: Sequence[int]) -> Term:
        indices = self.typed(from_bits(mask, i32.with_lanes(len(mask))))
        result = first.type.with_lanes(len(mask))
        return self.emit(result, f"shufflevector {self.typed(first)}, {self.typed(second)}, {indices}")

    def _padded(self, value: Term, lanes: int) -> Term:
        """Returns a scalar or a fixed vector at the start of a vector of so many lanes."""
        if not value.type.lanes:
            return self._instead(v.splat(value, value.type.with_lanes(lanes)))
        own = value.type.lanes
        return value if own == lanes else self._shuffled(value, value, [lane % own for lane in range(lanes)])

    def _shuffle(self, sources: list[Term], mask: Sequence[int]) -> Term:
        """LLVM's shuffle takes two sources of one length, so others are joined two at a time."""
        if min(mask) < 0 or len(sources) == 1:
            sources = [*sources, from_bits(0, sources[0].type)]
            mask = [index if index >= 0 else sum(source.type.count for source in sources) - 1 for index in mask]
        first, second, *rest = sources
        own, lanes = first.type.count, max(first.type.count, second.type.count)
        picked = range(own + second.type.count) if rest else mask
        places = [index if index < own else index - own + lanes for index in picked]
        both = self._shuffled(self._padded(first, lanes), self._padded(second, lanes), places)
        return self._shuffle([both, *rest], mask) if rest else both

    def _length(self, type_: Type) -> Term:
        return v.vscale() * type_.lanes if type_.scalable else from_bits(type_.lanes, i64)

    def _lane(self, term: Term, args: list[Term]) -> Term:
        """LLVM gives poison for an index past the last lane."""
        vector, index = args[0], args[-1]
        name = "extractelement" if term.op is v.EXTRACT_ELEMENT else "insertelement"
        result = self.emit(term.type, f"{name} {', '.join(map(self.typed, args))}")
        if index.value is not None and index.value < vector.type.lanes:
            return result
        otherwise = from_bits(0, term.type) if term.op is v.EXTRACT_ELEMENT else vector
        return self._instead(p.select(p.ult(index, self._length(vector.type)), result, otherwise))

    def _reduce(self, term: Term, vector: Term, start: Sequence[Term]) -> Term:
        (by,) = term.attrs
        if by in (p.fadd, p.fmul) and start:
            return self._call(term.type, f"vector.reduce.{by}", [vector.type], [*start, vector])
        if by in v.REORDERABLE or (by in _REDUCTIONS and by not in (p.fadd, p.fmul) and vector.type.scalable):
            reduced = self._call(term.type, f"vector.reduce.{_REDUCTIONS[by]}", [vector.type], [vector])
            return self._instead(by(*start, reduced)) if start else reduced
        if by in (p.fadd, p.fmul) and vector.type.count > 1:
            return self._instead(v.reduce(vector, -0.0 if by is p.fadd else 1.0, by=by))
        return self._by_lanes(term.with_args([vector, *start]))

    def _by_lanes(self, term: Term) -> Term:
        assert isinstance(term.op, StructuralOp) and term.op.by_lanes
        if any(part.type.scalable for part in (term, *term.args)):
            raise UnsupportedError(f"LLVM has no instruction for {term.op} of {term.args[0].type}")
        operands = [[v.extract_element(arg, lane) for lane in range(arg.type.lanes)] or [arg] for arg in term.args]
        lanes = term.op.by_lanes(term, operands, 1)
        if not term.type.lanes:
            return self._instead(lanes[0])
        result = from_bits(0, term.type)
        for place, lane in enumerate(lanes):
            result = v.insert_element(result, lane, place)
        return self._instead(result)

    def _move(self, term: Term, args: list[Term]) -> Term:
        op, type_, types = term.op, term.type, [arg.type for arg in args]
        if op is v.SHUFFLE:
            return self._shuffle(args, term.attrs[0])
        if op in (v.EXTRACT_ELEMENT, v.INSERT_ELEMENT):
            return self._lane(term, args)
        if op is v.SPLAT:
            first = self._instead(v.insert_element(from_bits(0, type_), args[0], 0))
            zeros = f"{spelled(type_.with_element(i32))} zeroinitializer"
            return self.emit(type_, f"shufflevector {self.typed(first)}, {spelled(type_)} poison, {zeros}")
        if op is v.BITCAST:
            return self._cast("bitcast", args[0], type_)
        if op is v.REDUCE:
            return self._reduce(term, args[0], args[1:])
        if op is v.VSCALE:
            return self._call(type_, "vscale", [type_], [])
        if op is v.STEP_VECTOR:
            wide = type_.with_bits(max(type_.bits, 8))
            return self._instead(n.resize(self._call(wide, "stepvector", [wide], []), type_))
        if op is v.LANES_BELOW:
            return self._call(type_, "get.active.lane.mask", [type_, i64], [from_bits(0, i64), *args])
        if op is LANES_WITHIN:
            return self._instead(v.lanes_below(args[0], type_))
        if op is v.REVERSE:
            return self._call(type_, "vector.reverse", [type_], args)
        if op is v.INTERLEAVE:
            return self._call(type_, "vector.interleave2", [type_], args)
        if op is v.SPLICE and abs(term.attrs[0]) <= type_.lanes:
            side = "right" if term.attrs[0] < 0 else "left"
            return self._call(type_, f"vector.splice.{side}", [type_], [*args, from_bits(abs(term.attrs[0]), i32)])
        if op is v.DEINTERLEAVE:
            pair = result_type([spelled(type_)] * 2)
            callee = f"{pair} @llvm.vector.deinterleave2.{type_suffix(types[0])}"
            self.declarations[f"declare {callee}({spelled(types[0])})"] = None
            both = self.emit(type_, f"call {callee}({self.typed(args[0])})")
            return self.emit(type_, f"extractvalue {pair} {both.name}, {term.attrs[0]}")
        if op is v.CONCAT and types[0].lanes % types[1].lanes == 0:
            low = v.insert_subvector(from_bits(0, type_), args[0], index=0)
            return self._instead(v.insert_subvector(low, args[1], index=types[0].lanes))
        if op in (v.EXTRACT_SUBVECTOR, v.INSERT_SUBVECTOR):
            whole, part = types[0], types[1] if op is v.INSERT_SUBVECTOR else type_
            if term.attrs[0] % part.lanes == 0 and 0 <= term.attrs[0] <= whole.lanes - part.lanes:
                name, overloads = ("insert", [whole, part]) if op is v.INSERT_SUBVECTOR else ("extract", [part, whole])
                return self._call(type_, f"vector.{name}", overloads, [*args, from_bits(term.attrs[0], i64)])
        return self._by_lanes(term.with_args(args))

    # Memory

    def _pointer(self, address: Term) -> Term:
        """Writes a pointer plus an offset as `getelementptr`, since LLVM knows more of that than of `inttoptr`."""
        if address.op is p.reinterpret:
            return self.value(address.args[0])
        if address.op is p.add and any(part.op is p.reinterpret for part in (address.args[0], *address.args[0].args)):
            base, offset = self._pointer(address.args[0]), self.value(address.args[1])
            return self.emit(base.type, f"getelementptr i8, {self.typed(base)}, {self.typed(offset)}")
        return self._cast("inttoptr", self.value(address), address.type.with_element(ptr))

    def _access(self, term: Term, args: list[Term]) -> Term:
        if term.op in CONVERTING:
            return self.value(unfolded(term))
        if term.op is m.LOOKUP:
            (table,) = term.attrs
            name = "@" + _identifier(f"{self._name}.table{len(self.declarations)}")
            content = "".join(f"\\{byte:02X}" for byte in table)
            self.declarations[f'{name} = private constant [{len(table)} x i8] c"{content}"'] = None
            place = self.emit(ptr, f"getelementptr i8, ptr {name}, {self.typed(args[0])}")
            return self.emit(term.type, f"load {spelled(term.type)}, {self.typed(place)}, align 1")
        (align,), pointer, accessed = term.attrs, self._pointer(term.args[1]), m.accessed_type(term)
        if term.op is m.LOAD:
            return self.emit(accessed, f"load {spelled(accessed)}, {self.typed(pointer)}, align {align}")
        if term.op is m.STORE:
            return self.emit(mem, f"store {self.typed(args[2])}, {self.typed(pointer)}, align {align}")
        first, second = (arg if arg.type.lanes else self._padded(arg, 1) for arg in args[2:])
        vector = accessed.with_lanes(accessed.count, accessed.scalable)
        overloads = [vector] if term.op in (m.EXPAND_LOAD, m.COMPRESS_STORE) else [vector, pointer.type]
        if term.type is mem:
            return self._call(mem, f"masked.{_MASKED[term.op]}", overloads, [first, pointer, second], align)
        read = self._call(vector, f"masked.{_MASKED[term.op]}", overloads, [pointer, first, second], align)
        return read if accessed.lanes else self._instead(v.extract_element(read, 0))


def _in_memory_order(results: Sequence[Term]) -> list[Term]:
    """Returns the accesses, with each read after the write that it sees and before the next."""
    accesses = [term for term in walk(results) if term.args and term.args[0].type is mem]
    age = {state: number for number, state in enumerate([m.memory, *(term for term in accesses if term.type is mem)])}
    return sorted(accesses, key=lambda term: (age[term.args[0]], term.type is mem))


def definition_of(function: Function) -> tuple[str, list[str]]:
    """Returns a function's definition, and the declarations and tables that it needs."""
    if function.traits.uses_threads:
        raise UnsupportedError("it uses a GPU's threads or address spaces, which eqsel does not write as IR")
    writer = _Writer(function)
    for access in _in_memory_order(function.results):
        writer.value(access)
    values = [writer.value(result) for result in function.results if result.type is not mem]
    writer.returns(values)
    returned = result_type([spelled(value.type) for value in values])
    if len(values) == 1:
        returned = joined(function.extension, returned)
    parameters = (
        joined(spelled(parameter.variable.type), parameter.extension, _local(parameter.variable))
        for parameter in function.parameters
    )
    head = f"define {returned} @{_identifier(function.name)}({', '.join(parameters)})"
    body = "".join(f"  {line}\n" for line in writer.lines)
    return f"{head} {{\n{body}}}\n", list(writer.declarations)


def module_of(parts: Sequence[tuple[str, list[str]]]) -> str:
    """Returns a module of some definitions, each with the declarations that it needs."""
    declarations = dict.fromkeys(f"{line}\n" for _, needed in parts for line in needed)
    return "\n".join(filter(None, [*(definition for definition, _ in parts), "".join(declarations)]))


def to_llvm(term: Term | Sequence[Term] | Function, name: str | None = None) -> str:
    """Returns a module of LLVM IR with one function.

    A term's variables are its parameters, in the order of their names.
    """
    function = term if isinstance(term, Function) else Function.of(term)
    return module_of([definition_of(function if name is None else replace(function, name=name))])
