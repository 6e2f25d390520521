"""From a module to a better one, and a report of what changed."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from eqsel.terms import UnsupportedError
from eqsel.terms.llvm import Module as Reader

from ..ir.flow import innermost_loops
from ..ir.module import Definition, Module
from .arithmetic import regions
from .candidates import candidates
from .report import Refusal, Report, Row, source_of
from .selecting import Selector

if TYPE_CHECKING:
    from eqsel.targets import Target

    from .baseline import Optimiser
    from .features import Machine
    from .trial import Replacement


def _check(module: Module, reader: Reader, function: Definition) -> None:
    """Raises UnsupportedError, with the reason, for a function that must be left alone on any target."""
    reader.check_inline(function.name)
    if function.name in module.with_addressed_blocks:
        raise UnsupportedError("the address of one of its labels is taken")
    if not {"optsize", "minsize"}.isdisjoint(module.attributes(function).split()):
        raise UnsupportedError("it is optimised for size")
    if any(name in module.entries for name in (*function.parameters, *function.definers, *function.blocks)):
        raise UnsupportedError("one of its values has the name of a type")


def _rows(module: Module, function: Definition, replacements: Sequence["Replacement"]) -> Iterator[Row]:
    loops = innermost_loops(function)
    for group, before, after in replacements:
        block, members = group[0].block, group[0].members
        values = [value for region in group for value in region.outputs]
        source = source_of(module, members[-1])
        yield Row(function.name, block, block in loops, len(group), len(members), values, before, after, source)


class _Engine:
    """The state of one module's improvement.

    A target and its rules take long to load, so the methods import them only when some function has work for them.
    """

    def __init__(self, text: str, names: Container[str] | None, bound: "Target | None", select: Selector) -> None:
        self.module, self._reader, self._bound, self._select = Module.parse(text), Reader(text), bound, select
        self.considered, self.rows, self.refusals, self.skipped = 0, list[Row](), list[Refusal](), dict[str, str]()
        self._names = []
        for name, function in self.module.definitions.items():
            try:
                if names is None or name in names:
                    _check(self.module, self._reader, function)
                    self._names.append(name)
            except UnsupportedError as error:
                self.skipped[name] = str(error)

    def _by_machine(self, names: Iterable[str]) -> Mapping["Machine", Sequence[str]]:
        groups = defaultdict(list)
        for name in names:
            from .features import machine_for

            settings = self.module.settings(self.module.definitions[name])
            tuning, preferred = settings.get("tune-cpu", ""), settings.get("prefer-vector-width", "")
            try:
                groups[machine_for(self._reader.traits(name), tuning, preferred, self._bound)].append(name)
            except UnsupportedError as error:
                self.skipped[name] = str(error)
        return groups

    def select_arithmetic(self, is_gpu: bool) -> None:
        functions = self.module.definitions
        offers = {name: regions(self.module, functions[name], takes_scalars=is_gpu) for name in self._names}
        for machine, names in self._by_machine(filter(offers.get, offers)).items():
            from .trial import winners

            changed, replacements, failures = winners(
                self.module, machine, {name: offers[name] for name in names}, self._select
            )
            self.considered += sum(len(offers[name]) for name in names)
            self.rows += [
                row for name, made in replacements.items() for row in _rows(self.module, functions[name], made)
            ]
            self.skipped |= failures
            self.module = self.module.changed(changed)

    def vectorise(self, optimiser: "Optimiser | None") -> None:
        names = [name for name in self._names if name not in self.skipped]
        by_function = {name: candidates(self.module, self.module.definitions[name]) for name in names}
        self.refusals += [refusal for _, refusals in by_function.values() for refusal in refusals]
        for machine, group in self._by_machine(name for name in names if by_function[name][0]).items():
            from .vectorising import vectorised
            from .versioning import METADATA

            iterations = {cut: iteration for name in group for cut, iteration in by_function[name][0].items()}
            changed, rows, refusals = vectorised(self.module, machine, iterations, self._select, optimiser)
            self.considered += len(rows)
            self.rows += rows
            self.refusals += refusals
            self.module = self.module.changed(changed, [METADATA] if rows and METADATA not in self.module.parts else [])
        self.considered += len(self.refusals)


def improved(
    text: str,
    names: Container[str] | None,
    bound: "Target | None",
    select: Selector,
    optimiser: "Optimiser | None" = None,
) -> tuple[str, Report]:
    """The text is as LLVM prints it. Only the named functions may change, and they use no feature beyond the bound."""
    engine = _Engine(text, names, bound, select)
    triple = engine.module.entries.get("target triple", "").strip('"')
    if not triple and bound and bound.toolchain:
        triple = bound.toolchain.triple
    is_gpu = triple.startswith(("nvptx", "amdgcn"))
    engine.select_arithmetic(is_gpu)
    if not is_gpu:
        engine.vectorise(optimiser)
    report = Report(engine.considered, engine.rows, engine.skipped, engine.refusals)
    return str(engine.module) if engine.rows else text, report
