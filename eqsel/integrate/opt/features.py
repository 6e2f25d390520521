"""Finds the target that a function was built for. eqsel uses only the features that the function already has."""

from collections.abc import Set
from functools import cache
from typing import NamedTuple

from eqsel.targets import PROFILES, Target, find_target
from eqsel.targets.dialect import Dialect, dialect_of
from eqsel.targets.toolchain import Toolchain
from eqsel.terms import EqselError, UnsupportedError
from eqsel.terms.function import Traits

from ..ir.module import Definition, Module

_LEGAL_WIDTH = "min-legal-vector-width"


class Machine(NamedTuple):
    """What the functions that were built in one way are selected for, and judged on."""

    target: Target
    toolchain: Toolchain  # The triple is the module's own.
    models: tuple[Target, ...]  # A replacement must gain under the cost model of each of these targets.
    register: int  # Packing is for vectors of this many bits.
    vscale: int  # This is the least vscale that the function may run with.

    @property
    def dialect(self) -> Dialect:
        return dialect_of(self.target)


def architecture(triple: str, bound: Target | None) -> Target:
    """Returns a target for the module's instruction set. The `bound` is the user's target, which must agree."""
    if bound is None:
        if not triple:
            raise EqselError("the module has no target triple, so give --target")
        return find_target(triple)
    if triple and not isinstance(dialect_of(find_target(triple)), type(dialect_of(bound))):
        raise EqselError(f"the module is for {triple}, and not for {bound.name}")
    return bound


def _lacking(target: Target, has: Set[str]) -> list[str]:
    return [feature for feature in dialect_of(target).features() if feature not in has]


def _for_gpu(family: Target, cpu: str, bound: Target | None) -> Target:
    """One generation's code need not run on another, so the processor that a function names decides its target."""
    if bound is not None and (not cpu or (bound.toolchain and bound.toolchain.cpu == cpu)):
        return bound
    if not cpu:
        raise UnsupportedError("it names no processor: give --target")
    generations = [name for name in PROFILES if name.startswith("sm_") and name <= (bound.name if bound else name)]
    older = [name for name in generations if cpu.startswith("sm_") and int(name[3:]) <= int(cpu[3:].rstrip("af"))]
    if older:  # PTX does run on later generations.
        return find_target(max(older))
    if bound is None and cpu in PROFILES:
        return find_target(cpu)
    raise UnsupportedError(f"it was built for {cpu}, and not for {family.name}")


@cache
def machine_for(traits: Traits, tuning: str, preferred: str, bound: Target | None) -> Machine:
    """Raises UnsupportedError, saying how to build the function, if it lacks the least that eqsel needs."""
    try:
        family = architecture(traits.triple, bound)
    except EqselError:
        raise UnsupportedError(f"eqsel has no target for {traits.triple}") from None
    dialect = dialect_of(family)
    if dialect.cuts == "never":
        target, has = _for_gpu(family, traits.cpu, bound), frozenset[str]()
    else:
        switched = {feature[1:]: feature[0] == "+" for feature in traits.features}
        has = frozenset(name for name in (*dialect.implied(traits.cpu), *switched) if switched.get(name, True))
        if bound is not None and not _lacking(bound, has):
            target = bound
        else:
            allowed = has.intersection(dialect.features()) if bound else has
            target = find_target(dialect.name_for(allowed, tuning or traits.cpu))
        if lacking := _lacking(target, has):
            raise UnsupportedError(f"it was built without {lacking[0]}: build it with {dialect.least_options}")
    dialect = dialect_of(target)
    if clashing := has.intersection(dialect.clashes()):
        raise UnsupportedError(f"it was built with {min(clashing)}, which does not go with {target.name}")
    if "fma" in has and not target.features.get("fma", True):
        raise UnsupportedError(f"it was built with fma, so {target.name} would round differently")
    if not dialect.takes_vscale(traits.vscales[0]):
        raise UnsupportedError("it was built for longer vectors: build it without -mrvv-vector-bits")
    assert target.toolchain
    others = [find_target(name) for name in dialect.other_models(tuning or traits.cpu)]
    toolchain = target.toolchain._replace(triple=traits.triple or target.toolchain.triple)
    register = target.vector_bits(int(preferred) if preferred in ("128", "512") else 256)
    return Machine(target, toolchain, (target, *others), register, max(traits.vscales[0], 1))


def with_room_for_assembly(module: Module, function: Definition) -> Definition:
    """LLVM refuses operands in x86's widest registers unless the function says that it needs them."""
    width = module.settings(function).get(_LEGAL_WIDTH, "512")
    if int(width) >= 512 or not any(" asm " in line and ":g}" in line for line in function.lines):
        return function
    return function.with_attributes(module.attributes(function) + f' "{_LEGAL_WIDTH}"="512"')
