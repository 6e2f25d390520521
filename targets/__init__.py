"""The machines that eqsel selects for. Each folder is an instruction set, and is loaded when first asked for."""

import re
from importlib import import_module
from pkgutil import iter_modules

from eqsel.terms.errors import EqselError, suggestion

from .target import Target

FOLDERS = {info.name: import_module(f"{__name__}.{info.name}") for info in iter_modules(__path__) if info.ispkg}
PROFILES: dict[str, str] = {name: folder for folder, module in FOLDERS.items() for name in module.PROFILES}
"""The folder of each profile."""
PROCESSORS: list[str] = [name for module in FOLDERS.values() for name in getattr(module, "PROCESSORS", ())]
"""The other targets that have a name: each is a profile with one processor's features and costs."""
ALIASES: dict[str, str] = {alias: name for module in FOLDERS.values() for alias, name in module.ALIASES.items()}
"""The profile that each family's names stand for, LLVM's names for its architecture among them."""
ENTRY_POINTS = "eqsel.targets"

_TRIPLES: dict[str, str] = dict(pair for module in FOLDERS.values() for pair in getattr(module, "TRIPLES", {}).items())
_TRIPLE = re.compile(r"(\w+)((?:-[\w.]*){1,3})")
_SYSTEMS = re.compile(
    r"(-(|unknown|pc|none|elf|linux|gnu|musl|redhat|suse|alpine|freebsd[\d.]*|nvidia|cuda|amd|amdhsa))+"
)
"""The ends of the triples that have the calling convention and the object format that eqsel writes for."""

__all__ = ["ALIASES", "PROCESSORS", "PROFILES", "Target", "find_target"]


def _folder(name: str) -> str | None:
    """Finds a name's folder. One that takes more names than its profiles', as with features switched, sets `NAMES`."""
    if name in PROFILES:
        return PROFILES[name]
    for folder, module in FOLDERS.items():
        if hasattr(module, "NAMES") and module.NAMES.fullmatch(name):
            return folder
    return None


def _unaliased(name: str) -> str:
    """Replaces a family's name or an LLVM triple by its profile's name, and keeps any features."""
    stem, plus, features = name.partition("+")
    if _folder(name) or stem in ALIASES or not (triple := _TRIPLE.fullmatch(stem)):
        return ALIASES.get(stem, stem) + plus + features
    profile = _TRIPLES.get(triple[1]) or ALIASES.get(triple[1], triple[1])
    if profile in PROFILES and re.search("apple|darwin|windows|mingw|cygwin|android|x32|ilp32", stem):
        raise EqselError(f"{stem} has another calling convention or object format than Linux's, which eqsel writes")
    return profile + plus + features if _SYSTEMS.fullmatch(triple[2]) and triple[1] != "x86" else name


def installed_targets() -> list[str]:
    from importlib.metadata import entry_points

    return sorted(entry_points(group=ENTRY_POINTS).names)


def _installed(name: str) -> Target:
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINTS):
        if entry.name.lower() == name.lower():
            if not isinstance(target := entry.load(), Target):
                raise EqselError(f"the entry point {entry.name} = {entry.value} is not a target")
            return target
    known = [*PROFILES, *installed_targets()]
    guess = suggestion(name.lower(), [*known, *ALIASES])
    raise EqselError(f"there is no target {name!r}{guess}: the targets are {', '.join(known)}")


def find_target(name: str | Target) -> Target:
    """Finds a target by the name of a profile, a family, an LLVM triple or an installed target, in any letter case."""
    if isinstance(name, Target):
        return name
    profile = _unaliased(str(name).lower())
    if (folder := _folder(profile)) is None:
        return _installed(str(name))
    target: Target = import_module(f"{__name__}.{folder}.profiles").profile(profile)
    return target
