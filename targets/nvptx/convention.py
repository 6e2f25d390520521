"""Device functions, with parameters laid out as LLVM and nvcc lay them out."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from eqsel.rules.legalise.widths import container
from eqsel.terms import Function, Parameter, Type, UnsupportedError, f32, i8, i32, i64, mem
from eqsel.terms.function import Variable
from eqsel.terms.llvm.layout import Struct, alignment, members, stride
from eqsel.terms.types import Kind

from ..convention import Carrier, Frame, Interface, connect
from ..machine_code import MachineInstruction, Use, machine_code
from ..operands import Data, Location, Register, Slot
from .registers import BANKS, EXTENDED_PARAMETER, PARAMETER, PARAMETERS, PREFIXES, WORD, WORD_PARAMETER, form_of

_RESULT = "func_retval0"
_IDENTIFIER = re.compile(r"[A-Za-z][\w$]*|[_$][\w$]+", re.ASCII)
LINKAGES = {"global": ".visible ", "weak": ".weak ", "local": ""}


def _check_name(name: str) -> None:
    if not _IDENTIFIER.fullmatch(name):
        raise UnsupportedError(f"PTX cannot take {name!r} as the name of a function or a variable")


def identifier(variable: Variable) -> str:
    """A name that no other module sees may be respelled, as clang makes some with dots in them."""
    name = variable.name
    if variable.symbol.linkage == "local" and not _IDENTIFIER.fullmatch(name):
        name = "_$" + re.sub(r"\W", lambda found: f"${ord(found[0]):x}$", name, flags=re.ASCII)
    _check_name(name)
    return name


def _initialiser(content: bytes) -> str:
    return f" = {{{', '.join(map(str, content))}}}"


def tables(pool: Mapping[str, Data]) -> list[str]:
    return [
        f".global .align 8 .b8 {name}[{len(data.content)}]{_initialiser(data.content)}" for name, data in pool.items()
    ]


def _is_in_a_word(type_: Type) -> bool:
    return type_.is_int and not type_.lanes and type_.bits <= 32


def _parts(type_: Type) -> Iterator[tuple[int, Type]]:
    """Lists the parts, each with its offset. Lanes that fill a word travel together."""
    if type_.scalable:
        raise UnsupportedError(f"PTX has no scalable vectors, such as {type_}")
    lane = i64 if type_.kind is Kind.POINTER else i8 if type_.bits == 1 else container(type_.element)
    part, offset = i64 if lane.bits > 64 else lane, 0
    size = type_.count * lane.bits // 8
    while offset < size:
        each = part.with_lanes(32 // part.bits) if part.bits < 32 and size - offset >= 4 else part
        yield offset, each
        offset += each.size // 8


def _argument(index: int, parameter: Parameter) -> list[Carrier]:
    type_, form = parameter.variable.type, PARAMETER
    if _is_in_a_word(type_):
        sign = {"zeroext": "u", "signext": "s"}.get(parameter.extension or "") if type_.bits in (8, 16) else None
        form = EXTENDED_PARAMETER[sign] if sign else WORD_PARAMETER
    return [Carrier(part, form, Register(PARAMETERS, f"param_{index}+{at}")) for at, part in _parts(type_)]


def _results(function: Function) -> Iterator[list[Carrier]]:
    """The name of a slot's area is the type of the store."""
    types = _result_types(function)
    for (start, _), type_ in zip(members(Struct(tuple(types))), types, strict=True):
        if len(types) == 1 and _is_in_a_word(type_):
            yield [Carrier(i32 if function.extension else next(_parts(type_))[1], WORD, Slot("b32", 0))]
        else:
            yield [Carrier(part, form_of(part), Slot(f"b{part.size}", start + at)) for at, part in _parts(type_)]


def _declaration(name: str, types: Sequence[Type]) -> str:
    first, whole = types[0], Struct(tuple(types))
    if len(types) == 1 and not first.lanes and first.bits <= 64 and not (first.is_float and first.bits == 16):
        return f".param .b{32 if first.bits <= 32 else 64} {name}"
    return f".param .align {min(alignment(whole), 128)} .b8 {name}[{stride(whole)}]"


def _result_types(function: Function) -> list[Type]:
    return [result.type for result in function.results if result.type is not mem]


@dataclass(frozen=True)
class DeviceFunctions:
    architecture: str

    def interface(self, function: Function) -> Interface:
        if any(parameter.in_aggregate for parameter in function.parameters):
            raise UnsupportedError("passing a struct or an array by value is not supported for PTX")
        arguments = [self._argument(function, index) for index in range(len(function.parameters))]
        connected = connect(function, arguments, list(_results(function)))
        # The first result shares a register with the first argument, and ptxas keeps our order. So it comes last.
        return replace(connected, outputs=connected.outputs[::-1])

    def _argument(self, function: Function, index: int) -> list[Carrier]:
        return _argument(index, function.parameters[index])

    def _header(self, name: str, function: Function) -> list[str]:
        """Gives the lines up to the declarations of registers."""
        types, passed = _result_types(function), (parameter for parameter in function.parameters if parameter.is_passed)
        result = f"({_declaration(_RESULT, types)}) " if types else ""
        parameters = [_declaration(f"param_{index}", [each.variable.type]) for index, each in enumerate(passed)]
        return [f"{LINKAGES[function.symbol.linkage]}.func {result}{name}({', '.join(parameters)})", "{"]

    def move(self, type_: Type, to: Location, source: Location, frame: Frame) -> Sequence[MachineInstruction]:
        assert isinstance(source, Register)
        if isinstance(to, Slot):
            return machine_code(f"st.param.{to.area} [{_RESULT}+{to.offset}], $a", a=Use(source, type_))
        return machine_code(f"mov.{to.bank.name} $d, $a", d=Use(to, type_), a=Use(source, type_))

    def is_free(self, line: str) -> bool:
        return line.startswith(("ld.param", "st.param", "ret")) or line.endswith(":")

    def enter(self, frame: Frame) -> Sequence[MachineInstruction]:
        return ()

    def leave(self, frame: Frame) -> Sequence[MachineInstruction]:
        return [frame.returning()]

    def label(self, name: str, index: int) -> str:
        return f"{name}$table{index}"

    def function(
        self,
        name: str,
        interface: Interface,
        frame: Frame,
        code: Sequence[MachineInstruction],
        pool: Mapping[str, Data],
    ) -> str:
        _check_name(name)
        function = interface.function
        if function.aliases:
            raise UnsupportedError(f"its alias {function.aliases[0][0]} is not supported for PTX")
        for type_ in sorted(frame.traits.flushed - {f32} | frame.traits.maybe_flushed, key=str):
            if any(str(type_) in line.opcode for line in code):
                raise UnsupportedError(f"PTX flushes only f32, always or never, and not {type_} as this function asks")
        text = [f"{table};" for table in tables(pool)]
        text += self._header(name, function)
        for bank in BANKS.values():
            if numbers := [int(register.name) for register in frame.registers if register.bank is bank]:
                text.append(f"\t.reg .{bank.name} %{PREFIXES[bank.name]}<{max(numbers) + 1}>;")
        text += (f"\t{line}" if line.opcode.endswith(("*/", ":")) else f"\t{line};" for line in code)
        return "\n".join([*text, "}\n"])

    def variable(self, variable: Variable) -> str:
        own, content, size = variable.symbol, variable.content, max(variable.size, 1)
        value = _initialiser(content) if content else ""
        linkage = ".extern " if variable.is_external else LINKAGES[own.linkage]
        length = "" if variable.is_external and not variable.size else size
        space = "const" if variable.space == "constant" else variable.space
        return f"{linkage}.{space} .align {own.alignment} .b8 {identifier(variable)}[{length}]{value};\n"

    def file(self, functions: Sequence[str], protections: Collection[str] = ()) -> str:
        return "\n".join([f".version 8.0\n.target {self.architecture}\n.address_size 64\n", *functions])
