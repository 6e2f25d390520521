"""Proves assembly that anyone wrote against the IR that it is meant to compute."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import combinations

from eqsel.reading import read_marked
from eqsel.rules.proof import Verdict
from eqsel.targets import Target, find_target
from eqsel.targets.convention import Interface
from eqsel.terms import EqselError, Function, ReadError, Term, UnsupportedError, i32, mem, ptr, ule, vscale
from eqsel.terms.access import LOAD, STORE, accessed_type
from eqsel.terms.assumptions import aligned
from eqsel.terms.floating import bits_of
from eqsel.terms.integers import resize
from eqsel.terms.limits import check_operations, check_size
from eqsel.terms.llvm.module import Module
from eqsel.terms.predication import LANES_WITHIN
from eqsel.terms.term import variables, walk
from eqsel.terms.types import power_of_two_above

from .aarch64.reader import AArch64Reader
from .amdgpu.reader import AmdgpuReader
from .assembler import UnknownLineError
from .assembly import Assembly, parse
from .equivalence import Comparison, Flattener, Pair, Simplifier
from .equivalence.claims import Freedom, gaps
from .equivalence.deadline import check_time
from .equivalence.freedom import freedoms
from .nvptx.reader import PtxReader
from .paths import at_line, call, check_assembles
from .reader import Reader
from .riscv.reader import RiscvReader
from .selection import assuming, at_each_length, final_memory, is_scalable, judged
from .syntax import normal_line
from .x86.reader import X86Reader

_READERS: dict[str, type[Reader]] = {
    "eqsel.targets.aarch64": AArch64Reader,
    "eqsel.targets.amdgpu": AmdgpuReader,
    "eqsel.targets.nvptx": PtxReader,
    "eqsel.targets.riscv": RiscvReader,
    "eqsel.targets.x86": X86Reader,
}


def reader_for(target: Target) -> type[Reader] | None:
    """A target is read as the instruction set whose calling convention it has."""
    return _READERS.get(type(target.convention).__module__.rpartition(".")[0])


def _results(interface: Interface) -> Iterator[tuple[str, Term, Term]]:
    """Yields each result as the source has it, and in terms of the outputs.

    Bits above a narrow one count only if it is extended.
    """
    function = interface.function
    values = [result for result in function.results if result.type is not mem]
    if not values or function.extension:
        # On x86, a function whose result is in memory gives back that address.
        name = "the result" if values else "the result's address"
        yield from ((name, port.value, port.variable) for port in interface.outputs if port.value.type is not mem)
    elif len(function.results) == len(interface.results):
        for at, (wanted, got) in enumerate(zip(values, interface.results, strict=False)):
            yield f"result {at}" if len(values) > 1 else "the result", wanted, got


def lengths_fit(roots: Sequence[Term]) -> Iterator[Term]:
    """An explicit vector length past the number of lanes is undefined."""
    for term in (part for part in walk(roots) if part.op is LANES_WITHIN):
        yield ule(term.args[0], resize(vscale(), i32) * term.type.lanes if term.type.scalable else term.type.lanes)


def _kept_apart(function: Function) -> Iterator[Term]:
    """A byte that is written is not reached both through a `noalias` pointer and through another."""
    unaliased = {parameter.variable for parameter in function.parameters if parameter.is_unaliased}
    if not unaliased:
        return
    accesses = [term for term in walk(function.results) if term.op in (LOAD, STORE)]
    bases = {access: [x for x in variables([access.args[1]]) if x.type in (ptr, mem)] for access in accesses}
    known = [each for each in accesses if [x.type for x in bases[each]] == [ptr] and not accessed_type(each).scalable]
    for a, b in combinations(known, 2):
        check_time()
        if bases[a] != bases[b] and unaliased & {*bases[a], *bases[b]} and STORE in (a.op, b.op):
            yield from (ule(accessed_type(x).size // 8, y.args[1] - x.args[1]) for x, y in ((a, b), (b, a)))


def _promised(function: Function, interface: Interface) -> tuple[Term, ...]:
    """Returns what the caller promises. Other compilers rely on this, though eqsel's own code does not."""
    promises = list(_kept_apart(function))
    if interface.result_address is not None:
        sizes = [result.type.size // 8 for result in function.results if not result.type.scalable]
        promises.append(aligned(interface.result_address, power_of_two_above(max(1, *sizes))))
    return interface.received(promises)


def _comparable(term: Term) -> Term:
    """A pointer is compared by its bits. A float keeps its type, as one NaN may stand for another."""
    return term if term.type.is_float else bits_of(term)


def _claims_landing_pads(assembly: Assembly) -> bool:
    """The lowest bit of this property has the processor check where an indirect call arrives."""
    flags = re.findall(rb"(?s)[\x00\x02]\x00{2}\xc0\x04\x00{3}(.)", assembly.properties)
    return any(byte[0] & 1 for byte in flags)


class AssemblyFile:
    """A file of assembly for a target, and the names of the functions that will each get a verdict."""

    def __init__(self, text: str, target: Target, functions: Collection[str]) -> None:
        if (reader := reader_for(target)) is None:
            raise EqselError(f"eqsel cannot read assembly for {target.name}")
        self._target, self._reader, self._functions = target, reader, functions
        self._assembler = reader.assembler(target)
        self._assembly = parse(text, self._assembler)

    @cached_property
    def _bodies(self) -> dict[str, range]:
        return self._assembly.bodies(self._functions)

    @cached_property
    def _shared(self) -> range:
        """Returns the statements before the first function, which no verdict would otherwise cover."""
        return range(min(body.start for body in self._bodies.values()))

    def check(self, function: Function) -> None:
        """Raises UnsupportedError unless the function's lines, and all the file's directives, assemble."""
        if function.name not in self._bodies:
            raise UnsupportedError("the assembly does not define this function")
        assembly, body = self._assembly, self._bodies[function.name]
        if assembly.problem:
            with at_line(assembly.problem[0]):
                raise UnknownLineError(assembly.problem[1])
        check_operations(len(body))
        check_assembles(assembly, self._assembler, [*self._shared, *body])
        if body and self._reader.landing_pad and function.symbol.linkage != "local" and _claims_landing_pads(assembly):
            with at_line(first := assembly.statements[body.start]):
                if not re.fullmatch(self._reader.landing_pad, normal_line(first.text)):
                    raise UnknownLineError("the file's note promises a landing pad at the start of each function")
        self._reader.load_table(self._target)

    def vscales(self, name: str, interface: Interface) -> Sequence[int]:
        body = (self._assembly.statements[place] for place in self._bodies[name])
        varies = is_scalable(interface.goals) or any(re.search(self._reader.scalable, line.text) for line in body)
        return self._reader.vscales if varies else self._reader.vscales[:1]

    def run(self, name: str, interface: Interface, source: Flattener) -> tuple[Reader, list[Pair]]:
        """Gives the processor as the function leaves it, and what the convention asks of its registers."""
        reader = self._reader(self._target, self._assembly, source.simple, source.vscale)
        changed = call(reader, self._bodies[name], interface)
        return reader, [Pair(f"{register}, which must be preserved,", old, new) for register, old, new in changed]


def extensions(reader: Reader, interface: Interface, freedom: Freedom) -> Iterator[Pair]:
    for port in interface.outputs:
        if (both := reader.extension(port)) is not None:
            yield Pair("the result's register, with the bits that the convention puts above it,", *both, freedom)


def decoded(assembly: str | bytes) -> str:
    check_size(assembly)
    try:
        text = assembly.decode() if isinstance(assembly, bytes) else assembly
    except UnicodeError as error:
        raise ReadError(f"assembly is UTF-8 text: {error}") from None
    if "\0" in text:
        raise ReadError("assembly is UTF-8 text, and this has a zero byte")
    return text


class Listing:
    """The functions of a module, with the assembly that is meant to define them."""

    def __init__(self, source: str | bytes | Module, assembly: str | bytes, target: str | Target) -> None:
        """A module that is already read must come from `read_marked`."""
        self.target = find_target(target)
        self.functions = source if isinstance(source, Module) else read_marked(source)
        if self.target.toolchain:
            self.functions = self.functions.for_triple(self.target.toolchain.triple)
        self._file = AssemblyFile(decoded(assembly), self.target, list(self.functions))

    def _check(self, name: str, interface: Interface, scale: int, seconds: float) -> Verdict:
        source = Flattener(Simplifier(), scale)
        (reader, preserved), results = self._file.run(name, interface, source), list(_results(interface))
        states = [goal for goal in interface.goals if goal.type is mem]
        roots = [*interface.received([_comparable(term) for _, term, _ in results]), *states]
        wanted, free = source.lanes(roots), freedoms(roots, source)
        outputs = {port.variable: reader.result(port) for port in interface.outputs}
        got = reader.side.lanes([_comparable(term) for *_, term in results], outputs)
        pairs = [
            Pair(f"lane {lane} of {what}" if term.type.lanes else what, *each)
            for (what, term, _), *sides in zip(results, wanted, got, free.lanes, strict=False)
            for lane, each in enumerate(zip(*sides, strict=True))
        ]
        pairs += [*preserved, *extensions(reader, interface, pairs[0].freedom if len(pairs) == 1 else Freedom())]
        both = Comparison(
            source,
            reader.side,
            pairs,
            (final_memory(roots, wanted), reader.memory),
            assumed=[source.scalar(~free.is_undefined)],
            required=reader.side.required,
            guesses=reader.side.guesses,
            stored=free.stored,
            excuse=free.excuse,
            any_nan=True,
        )
        promised = _promised(self.functions[name], interface)
        both = assuming(both, [*interface.assumptions, *lengths_fit(roots), *promised])
        return judged(replace(both, readable=[*both.readable, *gaps(both)]), interface, seconds)

    def verify(self, name: str, *, seconds: float = 10) -> Verdict:
        try:
            function = self.functions[name]
            self._file.check(replace(function, name=name))
            interface = self.target.convention.interface(function)
            if any(term.type.is_float for term in walk(function.results)) and function.traits.flushed:
                raise UnsupportedError("eqsel has no meaning for floats whose subnormal values are flushed to zero")
            scales = self._file.vscales(name, interface)
            return at_each_length(scales, partial(self._check, name, interface), seconds)
        except UnsupportedError as error:
            return Verdict("unknown", str(error).removeprefix(f"@{name}: "))


def verify_assembly(
    source: str | bytes, assembly: str | bytes, target: str | Target, *, seconds: float = 10
) -> dict[str, Verdict]:
    """Tells, for each function of a module of LLVM IR, whether some straight-line assembly computes it."""
    listing = Listing(source, assembly, target)
    return {name: listing.verify(name, seconds=seconds) for name in listing.functions}
