"""Proves assembly that anyone wrote against the IR that it is meant to compute."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

from eqsel.rules.proof import Verdict
from eqsel.targets import Target, find_target
from eqsel.targets.convention import Interface
from eqsel.terms import EqselError, Function, ReadError, Term, UnsupportedError, i32, mem, ptr, ule, vscale
from eqsel.terms.access import LOAD, STORE, accessed_type
from eqsel.terms.assumptions import aligned
from eqsel.terms.floating import bits_of
from eqsel.terms.integers import resize
from eqsel.terms.limits import check_size
from eqsel.terms.llvm.module import read_marked
from eqsel.terms.predication import LANES_WITHIN
from eqsel.terms.term import variables, walk
from eqsel.terms.types import power_of_two_above

from .aarch64.reader import AArch64Reader
from .amdgpu.reader import AmdgpuReader
from .equivalence import Comparison, Flattener, Pair, Simplifier
from .equivalence.claims import gaps
from .equivalence.freedom import freedoms
from .nvptx.reader import PtxReader
from .paths import call
from .reader import Reader
from .riscv.reader import RiscvReader
from .selection import assuming, at_each_length, final_memory, is_scalable, judged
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
    """Each as the source has it, and in terms of the outputs. Bits above a narrow one count only if it is extended."""
    function = interface.function
    values = [each for each in function.results if each.type is not mem]
    if function.extension:
        yield from (
            ("the result", port.value, port.variable) for port in interface.outputs if port.value.type is not mem
        )
    elif len(function.results) == len(interface.results):
        for at, (wanted, got) in enumerate(zip(values, interface.results, strict=False)):
            yield f"result {at}" if len(values) > 1 else "the result", wanted, got


def _lengths_fit(roots: Sequence[Term]) -> Iterator[Term]:
    """An explicit vector length past the number of lanes is undefined."""
    for term in (each for each in walk(roots) if each.op is LANES_WITHIN):
        yield ule(term.args[0], resize(vscale(), i32) * term.type.lanes if term.type.scalable else term.type.lanes)


def _kept_apart(function: Function) -> Iterator[Term]:
    """A byte that is written is not reached both through a `noalias` pointer and through another."""
    unaliased = {each.variable for each in function.parameters if each.is_unaliased}
    accesses = [each for each in walk(function.results) if each.op in (LOAD, STORE) and unaliased]
    bases = {each: [x for x in variables([each.args[1]]) if x.type in (ptr, mem)] for each in accesses}
    known = [each for each in accesses if [x.type for x in bases[each]] == [ptr] and not accessed_type(each).scalable]
    for a, b in combinations(known, 2):
        if bases[a] != bases[b] and unaliased & {*bases[a], *bases[b]} and STORE in (a.op, b.op):
            yield from (ule(accessed_type(x).size // 8, y.args[1] - x.args[1]) for x, y in ((a, b), (b, a)))


def _promised(function: Function, interface: Interface) -> tuple[Term, ...]:
    """By the caller. Other compilers rely on this, though eqsel's own code does not."""
    sizes = [each.type.size // 8 for each in function.results if not each.type.scalable]
    room = (
        [aligned(interface.result_address, power_of_two_above(max(1, *sizes)))]
        if interface.result_address is not None
        else []
    )
    return interface.received([*_kept_apart(function), *room])


class Listing:
    """The functions of a module, with the assembly that is meant to define them."""

    def __init__(self, source: str | bytes, assembly: str | bytes, target: str | Target) -> None:
        self.target, self.functions = find_target(target), read_marked(source)
        if (reader := reader_for(self.target)) is None:
            raise EqselError(f"eqsel cannot read assembly for {self.target.name}")
        self._reader = reader
        check_size(assembly)
        try:
            text = assembly.decode() if isinstance(assembly, bytes) else assembly
        except UnicodeError as error:
            raise ReadError(f"assembly is UTF-8 text: {error}") from None
        self._assembly = self._reader.parsed(re.sub(r"\r\n?", "\n", text))

    def _check(self, name: str, interface: Interface, scale: int, seconds: float) -> Verdict:
        simple = Simplifier()
        source, reader = Flattener(simple, scale), self._reader(self.target, self._assembly, simple, scale)
        changed, results = call(reader, name, interface), list(_results(interface))
        states = [each for each in interface.goals if each.type is mem]
        roots = [
            *interface.received([bits_of(each) if not each.type.is_float else each for _, each, _ in results]),
            *states,
        ]
        wanted, free = source.lanes(roots), freedoms(roots, source)
        outputs = {port.variable: reader.result(port) for port in interface.outputs}
        got = reader.side.lanes([bits_of(each) if not each.type.is_float else each for *_, each in results], outputs)
        pairs = [
            Pair(f"lane {lane} of {what}" if term.type.lanes else what, *each)
            for (what, term, _), *sides in zip(results, wanted, got, free.lanes, strict=False)
            for lane, each in enumerate(zip(*sides, strict=True))
        ]
        pairs += [Pair(f"{register}, which must be preserved,", old, new) for register, old, new in changed]
        both = Comparison(source, reader.side, pairs, (final_memory(roots, wanted), reader.memory), any_nan=True)
        both = replace(
            both,
            guesses=reader.side.guesses,
            stored=free.stored,
            excuse=free.excuse,
            assumed=[source.scalar(~free.is_undefined)],
        )
        both = assuming(
            both, [*interface.assumptions, *_lengths_fit(roots), *_promised(self.functions[name], interface)]
        )
        return judged(replace(both, readable=[*both.readable, *gaps(both)]), interface, seconds)

    def verify(self, name: str, *, seconds: float = 10) -> Verdict:
        if name not in self._assembly.labels:
            return Verdict("unknown", "the assembly does not define this function")
        try:
            interface = self.target.convention.interface(self.functions[name])
            body = (self._assembly.statements[at] for at in self._assembly.body(name))
            varies = is_scalable(interface.goals) or any(re.search(self._reader.scalable, each.text) for each in body)
            scales = self._reader.vscales[: None if varies else 1]
            return at_each_length(scales, partial(self._check, name, interface), seconds)
        except UnsupportedError as error:
            return Verdict("unknown", str(error).removeprefix(f"@{name}: "))


def verify_assembly(
    source: str | bytes, assembly: str | bytes, target: str | Target, *, seconds: float = 10
) -> dict[str, Verdict]:
    """For each function of a module of LLVM IR, whether some straight-line assembly computes it."""
    listing = Listing(source, assembly, target)
    return {name: listing.verify(name, seconds=seconds) for name in listing.functions}
