"""A target with other instructions, costs or rules than one that exists."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar, cast

from pyrsistent import pmap

from eqsel.rules.proof.admission import admitted_lowerings
from eqsel.rules.ruleset import RuleSet
from eqsel.terms import EqselError, Term, Type, i32, mem

from . import find_target
from .convention import Convention
from .costs import DISPATCH, Usage
from .instruction import PLACEHOLDER, Instruction, mnemonic
from .target import Family, Target
from .variants import equal_forms, for_every_lane_type

Subject = TypeVar("Subject")


class Timing(NamedTuple):
    latency: float = 1
    cycles: float = 0  # The instruction keeps its unit busy for this long.
    unit: str = ""  # Instructions that compete share a name. By default, each has a unit to itself.
    ops: int = 1  # This counts micro-operations.

    def usage(self, name: str, cycles_an_op: float) -> Usage:
        return Usage(self.ops, self.latency, ((DISPATCH, self.ops * cycles_an_op), (self.unit or name, self.cycles)))


@dataclass(frozen=True)
class _WithDirective:
    """A convention whose files start with one more directive."""

    convention: Convention
    directive: str

    def file(self, functions: Sequence[str], protections: Collection[str] = ()) -> str:
        return self.convention.file([f"\t{self.directive}", *functions], protections)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.convention, name)


def _type_about(instruction: Instruction) -> Type:
    """Returns the type whose family an instruction is in: that of its result, or of the value that it stores."""
    result = instruction.outputs[0]
    return result.meaning.args[-1].type if result.type is mem and isinstance(result.meaning, Term) else result.type


def family_of(instructions: Sequence[Instruction]) -> Family:
    """Makes a family of a user's instructions. A mistake in one is reported now, not when it is first chosen."""
    for instruction in instructions:
        if not isinstance(instruction, Instruction):
            raise EqselError(f"expected an instruction, as `define` makes them, not {instruction!r}")
        names = {
            *(operand.variable.name for operand in instruction.operands),
            *(output.name for output in instruction.outputs),
        }
        mentioned = {instruction.tied, *(match[1] for match in PLACEHOLDER.finditer(instruction.syntax))}
        if unknown := mentioned - {"", *names, *instruction.data}:
            raise EqselError(f"`{instruction.syntax}`: {min(unknown)} is neither d nor a variable of the meaning")
    typed = [variant for given in instructions for variant in (given, *for_every_lane_type(given))]

    def family(type_: Type) -> list[Instruction]:
        return [form for given in typed if _type_about(given) is type_ for form in equal_forms(given)]

    return family


def _dispatch_share(target: Target) -> float:
    """Returns the cycles that the target takes to dispatch one micro-operation."""
    usage = next(usage for usage in map(target.usage, target.instructions(i32)) if usage.ops)
    return dict(usage.pressure)[DISPATCH] / usage.ops


def _costs(base: Target, costs: Mapping[str, Timing | str]) -> Callable[[str], Usage]:
    @cache
    def override(name: str) -> Timing | str | None:
        return next((cost for pattern, cost in costs.items() if fnmatchcase(name, pattern)), None)

    def usage(line: str) -> Usage:
        cost = override(mnemonic(line))
        if isinstance(cost, Timing):
            return cost.usage(mnemonic(line), _dispatch_share(base))
        try:
            return base.costs(cost or line)
        except KeyError:
            raise EqselError(f"{base.name} has no cost for `{cost or line}`: give a Timing in `costs`") from None

    return usage


def _excluding(
    patterns: Sequence[str], make: Callable[[Subject], Iterable[Instruction]], subject: Subject
) -> Iterator[Instruction]:
    """Yields what a family or a selector makes, but for the instructions whose mnemonics match a pattern."""
    for instruction in make(subject):
        if not any(fnmatchcase(name, pattern) for name in instruction.mnemonics for pattern in patterns):
            yield instruction


def extend(
    base: str | Target,
    name: str,
    *,
    instructions: Iterable[Instruction] = (),
    costs: Mapping[str, Timing | str] = {},
    without: Sequence[str] = (),
    lowerings: object = (),
    directive: str = "",
) -> Target:
    """Returns a target like `base`, with instructions added, removed or costed anew.

    `costs` and `without` go by mnemonic, in which `*` stands for anything. A cost is a `Timing`, or a line of assembly
    that costs the same. The `lowerings` are proved first. The `directive` starts each file, for an assembler that must
    be told of the new instructions.
    """
    base, added, costs = find_target(base), tuple(instructions), dict(costs)
    without, own = (without,) if isinstance(without, str) else tuple(without), RuleSet.of(lowerings)
    target = replace(
        base,
        name=name,
        families=[partial(_excluding, without, base.instructions), family_of(added)],
        custom_selectors=pmap(
            {op: partial(_excluding, without, selector) for op, selector in base.custom_selectors.items()}
        ),
        convention=cast(Convention, _WithDirective(base.convention, directive)) if directive else base.convention,
        costs=_costs(base, costs),
        lowerings=admitted_lowerings(own, base.lowerings) + base.lowerings,
        is_custom=True,
        made_by=partial(
            extend, base, name, instructions=added, costs=costs, without=without, lowerings=own, directive=directive
        ),
    )
    for instruction in added:
        if not target.holds(_type_about(instruction)):
            raise EqselError(f"`{instruction.syntax}`: no register of {base.name} holds {_type_about(instruction)}")
        target.usage(instruction)  # This raises an error if the instruction has no cost.
    return target
