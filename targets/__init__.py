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


def _folder(name: str) -> str | None:
    """A folder that takes other names than its profiles', as with features switched, has a pattern for them."""
    patterns = {folder: getattr(import_module(f"{__name__}.{folder}"), "NAMES", None) for folder in PROFILES.values()}
    return PROFILES.get(name) or next(
        (folder for folder, names in patterns.items() if names and names.fullmatch(name)), None
    )


def find_target(name: str | Target) -> Target:
    if isinstance(name, Target):
        return name
    if (folder := _folder(name) if isinstance(name, str) else None) is None:
        guess = "".join(f"did you mean {each}? " for each in get_close_matches(str(name), PROFILES, 1))
        raise EqselError(f"there is no target {name!r}: {guess}the targets are {', '.join(PROFILES)}")
    target: Target = import_module(f"{__name__}.{folder}.profiles").profile(name)
    return target
