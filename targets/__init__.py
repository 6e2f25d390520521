"""The machines that eqsel selects for. Each folder is an instruction set, and is loaded when first asked for."""

from difflib import get_close_matches
from importlib import import_module
from pkgutil import iter_modules

from eqsel.terms import EqselError

from .target import Target

PROFILES: dict[str, str] = {
    name: folder.name
    for folder in iter_modules(__path__)
    if folder.ispkg
    for name in import_module(f"{__name__}.{folder.name}").PROFILES
}
"""The folder of each profile."""

__all__ = ["PROFILES", "Target", "find_target"]


def find_target(name: str | Target) -> Target:
    if isinstance(name, Target):
        return name
    if not isinstance(name, str) or name not in PROFILES:
        guess = "".join(f"did you mean {each}? " for each in get_close_matches(str(name), PROFILES, 1))
        raise EqselError(f"there is no target {name!r}: {guess}the targets are {', '.join(PROFILES)}")
    target: Target = import_module(f"{__name__}.{PROFILES[name]}.profiles").profile(name)
    return target
