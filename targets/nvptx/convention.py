"""Device functions, with parameters laid out as LLVM and nvcc lay them out."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from eqsel.rules.legalise.widths import container
from eqsel.terms import Function, Type, UnsupportedError, i8, i32, i64, mem
from eqsel.terms.llvm.layout import Struct, alignment, members, stride
from eqsel.terms.types import Kind

from ..convention import Carrier, Frame, Interface, connect
from ..forms import Data, Location, Register, Slot
from .registers import BANKS, FORMS

_RESULT = "func_retval0"
_IDENTIFIER = re.compile(r"[A-Za-z][\w$]*|[_$][\w$]+", re.ASCII)
_LINKAGES = {"global": ".visible ", "weak": ".weak ", "local": ""}


def _carriers(type_: Type, area: str, start: int = 0) -> Iterator[Carrier]:
    if type_.scalable:
        raise UnsupportedError(f"PTX has no scalable vectors, such as {type_}")
    lane = i64 if type_.kind is Kind.POINTER else i8 if type_.bits == 1 else container(type_.element)
    part = i64 if lane.bits > 64 else lane
    for index in range(type_.count * lane.bits // part.bits):
        yield Carrier(part, FORMS[part.bits], Slot(area, start + index * part.bits // 8))


def _declaration(name: str, types: Sequence[Type]) -> str:
    first, whole = types[0], Struct(tuple(types))
    if len(types) == 1 and not first.lanes and first.bits <= 64 and not (first.is_float and first.bits == 16):
        return f".param .b{32 if first.bits <= 32 else 64} {name}"
    return f".param .align {min(alignment(whole), 128)} .b8 {name}[{stride(whole)}]"


def _result_types(function: Function) -> list[Type]:
    return [each.type for each in function.results if each.type is not mem]


@dataclass(frozen=True)
class DeviceFunctions:
    architecture: str

    def interface(self, function: Function) -> Interface:
        if any(each.in_aggregate for each in function.parameters):
            raise UnsupportedError("passing a struct or an array by value is not supported for PTX")
        parameters = [
            list(_carriers(each.variable.type, f"param_{index}")) for index, each in enumerate(function.parameters)
        ]
        types = _result_types(function)
        results = [
            list(_carriers(type_, _RESULT, offset))
            for (offset, _), type_ in zip(members(Struct(tuple(types))), types, strict=True)
        ]
        if function.extension and types[0].bits < 32:
            results = [list(_carriers(i32, _RESULT))]
        return connect(function, parameters, results)

    def move(self, type_: Type, to: Location, source: Location, frame: Frame) -> str:
        def spelled(place: Location) -> str:
            if isinstance(place, Register):
                return place.bank.spell(place.name, type_, "")
            return f"[{place.area}+{place.offset}]" if place.offset else f"[{place.area}]"

        if isinstance(to, Register) and isinstance(source, Register):
            return f"mov.{to.bank.name} {spelled(to)}, {spelled(source)}"
        return f"{'ld' if isinstance(to, Register) else 'st'}.param.b{type_.bits} {spelled(to)}, {spelled(source)}"

    def is_free(self, line: str) -> bool:
        return line.startswith(("ld.param", "st.param", "ret"))

    def enter(self, frame: Frame) -> Sequence[str]:
        return ()

    def leave(self, frame: Frame) -> Sequence[str]:
        return ("ret",)

    def label(self, name: str, index: int) -> str:
        return f"{name}$table{index}"

    def function(
        self, name: str, interface: Interface, frame: Frame, lines: Sequence[str], pool: Mapping[str, Data]
    ) -> str:
        if not _IDENTIFIER.fullmatch(name):
            raise UnsupportedError(f"PTX cannot take {name!r} as the name of a function")
        function, types = interface.function, _result_types(interface.function)
        text = [
            f".global .align 8 .b8 {label}[{len(data.content)}] = {{{', '.join(map(str, data.content))}}};"
            for label, data in pool.items()
        ]
        result = f"({_declaration(_RESULT, types)}) " if types else ""
        parameters = [
            _declaration(f"param_{index}", [each.variable.type]) for index, each in enumerate(function.parameters)
        ]
        text += [f"{_LINKAGES[function.linkage]}.func {result}{name}({', '.join(parameters)})", "{"]
        for bank in BANKS.values():
            if numbers := [int(each.name) for each in frame.registers if each.bank is bank]:
                text.append(f"\t.reg .{bank.name} {bank.spell('', i8, '')}<{max(numbers) + 1}>;")
        return "\n".join([*text, *(f"\t{line};" for line in lines), "}\n"])

    def file(self, functions: Sequence[str]) -> str:
        return "\n".join([f".version 7.8\n.target {self.architecture}\n.address_size 64\n", *functions])
