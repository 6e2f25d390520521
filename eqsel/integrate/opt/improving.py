"""From a module to a better one, and a report of what changed."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence

from eqsel.targets import Target
from eqsel.terms import UnsupportedError
from eqsel.terms.llvm import Module as Reader

from ..ir.flow import innermost_loops
from ..ir.module import Definition, Module
from .arithmetic import regions
from .features import Machine, architecture, machine_for
from .report import Refusal, Report, Row, source_of
from .selecting import Selector
from .trial import Replacement, winners
from .vectorising import vectorised


def _machine(module: Module, reader: Reader, function: Definition, bound: Target | None) -> Machine:
    """Raises UnsupportedError, with the reason, for a function that must be left alone."""
    reader.check_inline(function.name)
    if function.name in module.with_addressed_blocks:
        raise UnsupportedError("the address of one of its labels is taken")
    if any(name in module.entries for name in (*function.parameters, *function.definers, *function.blocks)):
        raise UnsupportedError("one of its values has the name of a type")
    settings = module.settings(function)
    if not {"optsize", "minsize"}.isdisjoint(module.attributes(function).split()):
        raise UnsupportedError("it is optimised for size")
    tuning, preferred = settings.get("tune-cpu", ""), settings.get("prefer-vector-width", "")
    return machine_for(reader.traits(function.name), tuning, preferred, bound)


def _rows(module: Module, function: Definition, replacements: Sequence[Replacement]) -> Iterator[Row]:
    loops = innermost_loops(function)
    for group, before, after in replacements:
        block, members = group[0].block, group[0].members
        values = [value for region in group for value in region.outputs]
        source = source_of(module, members[-1])
        yield Row(function.name, block, block in loops, len(group), len(members), values, before, after, source)


def improved(text: str, names: Container[str] | None, bound: Target | None, select: Selector) -> tuple[str, Report]:
    """The text is as LLVM prints it. Only the named functions may change, and they use no feature beyond the bound."""
    module, reader = Module.parse(text), Reader(text)
    architecture(reader.traits().triple, bound)
    groups: dict[Machine, list[str]] = defaultdict(list)
    skipped: dict[str, str] = {}
    for name, function in module.definitions.items():
        try:
            if names is None or name in names:
                groups[_machine(module, reader, function, bound)].append(name)
        except UnsupportedError as error:
            skipped[name] = str(error)
    considered, rows, refusals = 0, list[Row](), list[Refusal]()
    for machine, group in groups.items():
        is_gpu = machine.dialect.cuts == "never"
        offers = {name: regions(module, module.definitions[name], takes_scalars=is_gpu) for name in group}
        changed, replacements, failures = winners(module, machine, offers, select)
        considered += sum(map(len, offers.values()))
        rows += [row for name, made in replacements.items() for row in _rows(module, module.definitions[name], made)]
        skipped |= failures
        module = module.changed(changed)
        if machine.register:
            changed, packed, left = vectorised(module, machine, group, select)
            considered += len(packed) + len(left)
            rows += packed
            refusals += left
            module = module.changed(changed)
    return str(module) if rows else text, Report(considered, rows, skipped, refusals)
