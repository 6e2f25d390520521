"""A module of LLVM IR. LLVM parses, upgrades and verifies it; eqsel reads what LLVM then prints."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

from ..access import GATHER, MASKED_LOAD, memory
from ..assumptions import Assumption
from ..errors import EqselError, UnsupportedError
from ..function import Function, Symbol, Traits, Variable
from ..limits import check_operations
from ..op import LaneOp
from ..poison import where_poison
from ..term import UNDEF, Term, const, fold, from_bits
from ..types import i1, i64, mem
from .block import Block
from .control import read_body, read_guarded_body
from .flags import Flags
from .headers import NAME, Headers, is_kernel, symbol, words
from .intrinsics import Call
from .layout import GPUS, SPACES, IRType, Layout, Struct, alignment, leaves, read_type, stride
from .parsing import printed
from .properties import Property, check
from .signature import Signature, extension_in
from .thread import Thread
from .tokens import Tokens, symbol_of
from .values import Operands, TablePointer, Value, flatten, image

_MOST_LINES_READ_FOR_POISON = 20  # Synthesis is the only user, and it takes only small expressions.
_DEFINITION = re.compile(rf"^(define [^@\n]*(@{NAME})\(.*)\n((?s:.*?))^}}$", re.M)
_GLOBAL = re.compile(rf"^([%@]{NAME}) = (.*)", re.M)
_VARIABLE_KEYWORDS = re.compile(
    r"private|internal|(weak|linkonce)(_odr)?|hidden|protected|dso_local|(local_)?unnamed_addr|global|constant"
    r"|external|externally_initialized|section|comdat|align|!dbg|!type|no_sanitize_\w+"
)
_REPLACEABLE = {"weak", "linkonce", "external", "extern_weak", "externally_initialized"}
_KEEPERS = ("@llvm.used", "@llvm.compiler.used")  # These list the globals that stay though nothing refers to them.
_NOT_VARIABLES = {
    "module asm": "lines of assembly outside a function",
    "@llvm.global_ctors": "constructors",
    "@llvm.global_dtors": "destructors",
}
_NOT_PLAIN = {"ifunc": "an ifunc is not supported", "alias": "only an alias of a whole function is supported"}


def _check_variable(keywords: Iterable[str]) -> None:
    for word in keywords:
        if not _VARIABLE_KEYWORDS.fullmatch(word):
            raise UnsupportedError(_NOT_PLAIN.get(word, f"a variable that is {word} is not supported"))


def _no_targets(stem: str, _: Call) -> Value:
    raise UnsupportedError(f"llvm.{stem} belongs to an instruction set, so read it with eqsel.read_llvm")


class Module(Mapping[str, Function]):
    """The functions that a module defines. Looking up one that is out of reach raises UnsupportedError."""

    def __init__(
        self,
        text: str,
        *,
        marks: bool = False,
        triple: str = "",
        threads: bool = False,
        target_intrinsic: Callable[[str, Call], Value | None] = _no_targets,
    ) -> None:
        """`target_intrinsic` reads the calls that belong to an instruction set, as this package knows of none.

        With `threads`, a GPU's kernels are within reach, and so is whatever else needs the operations of threads.
        """
        self._target_intrinsic, self._threads = target_intrinsic, threads
        self.text, self._marks, self._headers = text, marks, Headers(text)
        settings = self._headers.settings
        self._triple = settings.get("triple", triple)
        self._layout = Layout.of(settings.get("datalayout", ""), self._triple)
        self._types: dict[str, IRType] = {}
        self._variables: dict[str, Variable] = {}
        self._globals = dict(_GLOBAL.findall(text))
        self._definitions = {symbol_of(name): (header, body) for header, name, body in _DEFINITION.findall(text)}

    def for_triple(self, triple: str) -> "Module":
        """A module that states neither a data layout nor a triple then has this triple's layout, as it has in llc."""
        return Module(
            self.text, marks=self._marks, triple=triple, threads=self._threads, target_intrinsic=self._target_intrinsic
        )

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
            properties, may_use_threads = self.properties(name), self._threads and self._triple.startswith(GPUS)
            check(properties, kernel=may_use_threads and is_kernel(properties))
            if not may_use_threads:
                return self._function(name, header, body.split("\n"))
            if not is_kernel(properties):
                with suppress(UnsupportedError):  # A function without threads can be evaluated and proved.
                    return self._function(name, header, body.split("\n"))
            return self._function(name, header, body.split("\n"), uses_threads=True)
        except EqselError as error:
            raise UnsupportedError(f"@{name}: {error}") from None

    def properties(self, name: str) -> list[Property]:
        """Lists a function's properties, whether or not its body is within reach."""
        return list(self._headers.properties(name, *self._definitions[name]))

    def traits(self, name: str | None = None) -> Traits:
        """Returns a function's traits, or those that the module gives to all of them."""
        return self._headers.traits(() if name is None else self.properties(name))

    def check_inline(self, name: str) -> None:
        """Raises UnsupportedError if a property of the function forbids putting inline assembly in it."""
        check(self.properties(name), inline=True)

    @cached_property
    def _aliases(self) -> dict[str, tuple[str, Symbol]]:
        """Maps each alias of a whole function to the function's name and its own symbol."""
        aliases = {}
        for token, line in self._globals.items():
            match = re.fullmatch(rf"([\w ]*)alias [^@]*, ptr (@{NAME})", line)
            if match and symbol_of(match[2]) in self._definitions:
                aliases[token] = symbol_of(match[2]), symbol(symbol_of(token), dict.fromkeys(match[1].split(), ""))
        return aliases

    def others(self) -> list[str]:
        """Lists what else an object file for the module would hold, such as variables, each as `variable` takes it."""
        names = ["module asm"] if re.search(r"(?m)^module asm ", self.text) else []
        kept = " ".join(self._globals.get(name, "") for name in _KEEPERS)
        for token, line in self._globals.items():
            if token[0] != "@" or token in _KEEPERS or token in self._aliases:
                continue
            keywords = dict(words(Tokens(line)))
            is_local = {"private", "internal"} & keywords.keys() and "section" not in keywords
            is_elsewhere = {"external", "extern_weak", "available_externally"} & keywords.keys()
            if not is_elsewhere and (not is_local or token in re.findall(f"@{NAME}", kept)):
                names.append(token)
        return names

    def variable(self, token: str) -> Variable:
        """Raises UnsupportedError for anything but a variable of plain data."""
        if token in _NOT_VARIABLES:
            raise UnsupportedError(f"{_NOT_VARIABLES[token]} are not supported")
        if token not in self._globals:
            raise UnsupportedError("the address of a function is not supported")
        line = self._operands(self._globals[token], address_of=_no_address)
        keywords = {word: "".join(value) for word, value in line.flags().items()}
        if (space := int(keywords.pop("addrspace", 0))) not in self._layout.pointers or space == 5:
            raise UnsupportedError(f"a variable in the address space {space} is not supported")
        _check_variable(keywords)
        type_ = line.type()
        is_blank = "external" in keywords or line.tokens.accept("zeroinitializer", "undef", "poison")
        if SPACES[space] == "shared" and not is_blank:
            raise UnsupportedError("a variable in shared memory cannot have an initial value")
        content = b"" if is_blank else image(type_, line.value(type_), self._layout)
        _check_variable(rest := dict(words(line.tokens)))
        own = symbol(symbol_of(token), {"align": str(alignment(type_, self._layout))} | keywords | rest)
        size, kind = stride(type_, self._layout), ("constant" in keywords, SPACES[space or 1], "external" in keywords)
        return Variable(symbol_of(token), own, size, content.rstrip(b"\0"), *kind)

    def _operands(
        self,
        line: str,
        values: Mapping[str, Value] = {},
        address_of: Callable[[str], Value] | None = None,
        *,
        marks: bool = False,
        has_spaces: bool = False,
    ) -> Operands:
        marks = (marks or self._marks) and address_of is None
        context = self._named_type, address_of or self._table, self._layout, values, self._target_intrinsic
        return Operands(Tokens(line), *context, self._headers.numbers, marks, has_spaces)

    def _named_type(self, name: str, depth: int) -> IRType:
        if name not in self._types:
            tokens = Tokens(self._globals[name].removeprefix("type "))
            self._types[name] = read_type(tokens, self._named_type, self._layout, depth)
        return self._types[name]

    def _table(self, name: str) -> Value:
        line = self._operands(self._globals.get(name, ""), address_of=_no_address)
        keywords = line.flags()
        if "constant" not in keywords or _REPLACEABLE & keywords.keys():
            raise UnsupportedError(f"{name} is not a constant that this module defines")
        type_ = line.type()
        return TablePointer(image(type_, line.value(type_), self._layout), const(0, i64))

    def _address_of(self, thread: Thread, token: str) -> Value:
        """A variable of the default address space lies in global memory."""
        if token not in self._variables:
            self._variables[token] = self.variable(token)
        pointer = thread.address_of(self._variables[token])
        space = next(number for number, name in SPACES.items() if name == pointer.space)
        return pointer if pointer.space == "global" else pointer.as_pointer(self._layout.pointers[space])

    def _function(self, name: str, first_line: str, body: list[str], *, uses_threads: bool = False) -> Function:
        header = self._operands(first_line.removesuffix("{"))
        tokens, keywords = header.tokens, header.flags()
        fields, _ = leaves(header.type()), tokens.take()
        if fields != leaves(Struct(tuple(field for _, field in fields), layout=self._layout)):
            raise UnsupportedError("a result that is a packed struct, or has padding inside a member, is not supported")
        traits = self.traits(name)
        signature = Signature(header, is_kernel=traits.launch is not None)
        declared = Function(
            name,
            tuple(signature.parameters),
            (),
            extension_in(keywords),
            symbol(name, dict.fromkeys(keywords.keys() - {"align"}, "") | dict(words(tokens))),
            tuple(signature.promised),
            traits=traits,
            aliases=tuple((symbol_of(token), own) for token, (target, own) in self._aliases.items() if target == name),
        )
        return (self._with_guards if uses_threads else self._with_masks)(declared, signature, body)

    def _with_masks(self, declared: Function, signature: Signature, body: list[str]) -> Function:
        """Reads a body as straight-line code, in which the accesses under a branch are masked."""
        entry, arguments = signature.unnamed_entry, signature.arguments

        def reading(flags: Flags) -> tuple[tuple[Term, ...], list[Assumption]]:
            returned, final, assumed = read_body(entry, body, arguments, self._operands, flags)
            roots = tuple(flatten(returned) if final is memory else [*flatten(returned), final])
            settles = not self._marks and any("= freeze " in line for line in body)
            return _with_zeros_in_off_lanes(roots) if settles else roots, assumed

        results, assumed = reading(plain := Flags())
        stand_ins = tuple(zip(results, reading(Flags(gambles=True))[0], strict=True)) if plain.could_gamble else ()
        is_small = len(body) <= _MOST_LINES_READ_FOR_POISON and len(results) == 1 and results[0].type is not mem
        poison = self._poison(results[0], entry, body, arguments) if is_small and not self._marks else ()
        assumptions = (*declared.assumptions, *assumed)
        return replace(declared, results=results, assumptions=assumptions, stand_ins=stand_ins, poison=poison)

    def _with_guards(self, declared: Function, signature: Signature, body: list[str]) -> Function:
        """Reads a body for a GPU's threads, in which each branch is a guard on the memory chain."""

        def reading(flags: Flags) -> tuple[Thread, tuple[Term, ...], list[Assumption]]:
            thread = Thread(signature.names.copy())
            start = Block(const(1, i1), memory, flags, thread=thread)
            operands = partial(self._operands, address_of=partial(self._address_of, thread), has_spaces=True)
            return thread, *read_guarded_body(signature.unnamed_entry, body, signature.received(start), operands, start)

        thread, results, assumed = reading(plain := Flags())
        stand_ins = tuple(zip(results, reading(Flags(gambles=True))[1], strict=True)) if plain.could_gamble else ()
        return replace(
            declared,
            parameters=(*declared.parameters, *thread.parameters.values()),
            results=results,
            stand_ins=stand_ins,
            assumptions=(*declared.assumptions, *assumed),
            traits=replace(declared.traits, triple=self._triple, uses_threads=True),
        )

    def _poison(
        self, result: Term, entry: str, body: list[str], arguments: Mapping[str, Value]
    ) -> tuple[tuple[Term, Term], ...]:
        """Pairs a result with the condition under which it is poison. It reads the body again, with marks."""
        if not isinstance(result.op, LaneOp) or not any(arg.args for arg in result.args):
            return ()
        returned, _, _ = read_body(entry, body, arguments, partial(self._operands, marks=True), Flags())
        condition = where_poison(next(iter(flatten(returned))))
        return () if condition.value == 0 else ((result, condition),)


def _with_zeros_in_off_lanes(results: tuple[Term, ...]) -> tuple[Term, ...]:
    """Gives zeros to the open lanes of masked reads.

    A target may leave such lanes open to the end, but a frozen value must be the same for all its users.
    """

    def step(term: Term, args: list[Term]) -> Term:
        if term.op in (MASKED_LOAD, GATHER) and args[-1].op is UNDEF:
            args[-1] = from_bits(0, term.type)
        return term.with_args(args)

    return fold(results, step)


def _no_address(name: str) -> Value:
    raise UnsupportedError(f"the constant holds the address of {name}")


def read_llvm(source: str | bytes) -> Module:
    """Reads a module as `eqsel.read_llvm` does, but without the intrinsics of instruction sets."""
    return Module(printed(source))
