"""A module of LLVM IR. LLVM parses, upgrades and verifies it; eqsel reads what LLVM then prints."""

import re
from collections.abc import Iterator, Mapping
from itertools import count

from ..access import GATHER, MASKED_LOAD, memory
from ..assumptions import Assumption
from ..errors import EqselError, UnsupportedError
from ..function import Extension, Function, Linkage, Parameter
from ..limits import check_operations
from ..term import UNDEF, Term, fold, from_bits, var
from ..types import Type
from .control import read_body
from .flags import Flags
from .layout import IRType, Struct, leaves, read_type
from .parsing import printed
from .promises import of_parameter
from .tokens import Tokens, name_of
from .values import Operands, Value, assemble, flatten, image

_NAME = r'(?:"[^"]*"|[-\w.$]+)'
_DEFINITION = re.compile(rf"^(define [^@\n]*(@{_NAME})\(.*)\n((?s:.*?))^}}$", re.M)
_GLOBAL = re.compile(rf"^([%@]{_NAME}) = (.*)", re.M)
_OTHER_CONVENTION = re.compile(r"(?!fastcc)\w*cc\d*|\w+_kernel|amdgpu_\w+|\w+_pcs")
_OTHER_PASSING = {
    "byval",
    "byref",
    "inalloca",
    "preallocated",
    "inreg",
    "nest",
    "swiftself",
    "swifterror",
    "swiftasync",
}
_LINKAGES: dict[str, Linkage] = {
    "internal": "local",
    "private": "local",
    **dict.fromkeys(("weak", "weak_odr", "linkonce", "linkonce_odr", "available_externally"), "weak"),
}
_REPLACEABLE = {"weak", "linkonce", "external", "extern_weak", "externally_initialized"}


def _extension(words: Mapping[str, object]) -> Extension:
    return "zeroext" if "zeroext" in words else "signext" if "signext" in words else None


class Module(Mapping[str, Function]):
    """The functions that a module defines. Looking up one that is out of reach raises UnsupportedError."""

    def __init__(self, text: str, *, marks: bool = False) -> None:
        self.text, self._marks = text, marks
        self._types: dict[str, IRType] = {}
        self._globals = dict(_GLOBAL.findall(text))
        self._definitions = {
            name_of(name).removeprefix("\1"): (header, body) for header, name, body in _DEFINITION.findall(text)
        }

    def __iter__(self) -> Iterator[str]:
        return iter(self._definitions)

    def __len__(self) -> int:
        return len(self._definitions)

    def __contains__(self, name: object) -> bool:
        return name in self._definitions

    def __getitem__(self, name: str) -> Function:
        header, body = self._definitions[name]
        try:
            check_operations(body.count("\n") - body.count("\n    #dbg"))
            return self._function(name, self._operands(header), body.split("\n"))
        except EqselError as error:
            raise UnsupportedError(f"@{name}: {error}") from None

    def _operands(self, line: str, values: Mapping[str, Value] = {}) -> Operands:
        return Operands(Tokens(line), self._named_type, self._table, values, self._marks)

    def _named_type(self, name: str, depth: int) -> IRType:
        if name not in self._types:
            self._types[name] = read_type(Tokens(self._globals[name].removeprefix("type ")), self._named_type, depth)
        return self._types[name]

    def _table(self, name: str) -> bytes:
        line = self._operands(self._globals.get(name, ""))
        words = line.flags()
        if "constant" not in words or _REPLACEABLE & words.keys():
            raise UnsupportedError(f"{name} is not a constant that this module defines")
        type_ = line.type()
        return image(type_, Operands(line.tokens, self._named_type, _no_address, {}).value(type_))

    def _function(self, name: str, header: Operands, body: list[str]) -> Function:
        tokens, words = header.tokens, header.flags()
        if convention := next(filter(_OTHER_CONVENTION.fullmatch, words), None):
            raise UnsupportedError(f"{convention} is a kernel entry point or a calling convention other than C's")
        fields, _ = leaves(header.type()), tokens.take()
        if fields != leaves(Struct(tuple(field for _, field in fields))):
            raise UnsupportedError("a result that is a packed struct, or has padding inside a member, is not supported")
        parameters: list[Parameter] = []
        arguments: dict[str, Value] = {}
        promised: list[Assumption] = []
        taken = {memory.name}

        def fresh(stem: str) -> str:
            chosen = next(each for times in count() if (each := stem + "_" * times) not in taken)
            taken.add(chosen)
            return chosen

        def parameter() -> None:
            if tokens.peek() == "...":
                raise UnsupportedError("a variable number of arguments is not supported")
            type_, attributes = header.type(), tokens.words_until(lambda token: token[0] == "%")
            if unusual := _OTHER_PASSING & attributes.keys():
                raise UnsupportedError(f"a parameter passed {min(unusual)} is not supported")
            local, parts = tokens.take(), leaves(type_)
            stem = "arg" * name_of(local).isdigit() + name_of(local)
            inputs = [
                var(fresh(f"{stem}_{at}" if len(parts) > 1 else stem), leaf) for at, (_, leaf) in enumerate(parts)
            ]
            passing = _extension(attributes), "sret" in attributes, not isinstance(type_, Type), "noalias" in attributes
            parameters.extend(Parameter(each, *passing) for each in inputs)
            promised.extend(each for variable in inputs for each in of_parameter(variable, attributes))
            arguments[local] = assemble(type_, iter(inputs))

        tokens.items(parameter)
        unnamed_entry = f"%{sum(local[1:].isdigit() for local in arguments)}"

        def reading(flags: Flags) -> tuple[tuple[Term, ...], list[Assumption]]:
            returned, final, assumed = read_body(unnamed_entry, body, arguments, self._operands, flags)
            found = (*flatten(returned), *[final] * (final is not memory))
            settles = not self._marks and any("= freeze " in line for line in body)
            return _with_zeros_in_off_lanes(found) if settles else found, assumed

        results, assumed = reading(plain := Flags())
        stand_ins = tuple(zip(results, reading(Flags(gambles=True))[0], strict=True)) if plain.could_gamble else ()
        linkage: Linkage = next((_LINKAGES[word] for word in words if word in _LINKAGES), "global")
        return Function(name, tuple(parameters), results, _extension(words), linkage, (*promised, *assumed), stand_ins)


def _with_zeros_in_off_lanes(results: tuple[Term, ...]) -> tuple[Term, ...]:
    """A target may leave these open to the end, and a frozen value must be the same for all who use it."""

    def step(term: Term, args: list[Term]) -> Term:
        if term.op in (MASKED_LOAD, GATHER) and args[-1].op is UNDEF:
            args[-1] = from_bits(0, term.type)
        return term.with_args(args)

    return fold(results, step)


def _no_address(name: str) -> bytes:
    raise UnsupportedError(f"the constant holds the address of {name}")


def read_llvm(source: str | bytes) -> Module:
    """Maps the name of each function in a module, given as text or bitcode, to the function."""
    return Module(printed(source))


def read_marked(source: str | bytes) -> Module:
    """For comparing a function with another compiler's code, which may have used any freedom that it leaves."""
    return Module(printed(source), marks=True)
