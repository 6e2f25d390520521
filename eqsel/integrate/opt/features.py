"""A function can hold the target's instructions only if LLVM knows that its processor has them."""

import re

from eqsel.targets import PROFILES, find_target
from eqsel.targets.dialect import Dialect
from eqsel.terms import EqselError, UnsupportedError

from ..llvm_baseline.editing import Attributes
from .source import Body

_FUSES = re.compile(r"@llvm\.fmuladd|\b(contract|fast)\b")
_PASSES = re.compile(r"(?m)^(?:define |.*\b(?:call|invoke) (?!.*@llvm\.)).*")
_VECTOR = re.compile(r"<(\d+) x (\w+)>")
_BITS = {"half": "16", "bfloat": "16", "float": "32", "double": "64", "ptr": "64"}


def triple_of(module: str, dialect: Dialect) -> str:
    assert dialect.target.toolchain
    own, found = dialect.target.toolchain.triple, re.search(r'(?m)^target triple = "(.+)"', module)
    if found and PROFILES[find_target(found[1]).name] != PROFILES[find_target(own).name]:
        raise EqselError(f"the module is for {found[1]}, and not for {dialect.target.name}")
    return found[1] if found else own


def _passes_wide_vectors(text: str) -> bool:
    vectors = (each for line in _PASSES.findall(text) for each in _VECTOR.findall(line))
    return any(int(lanes) * int(_BITS.get(lane, re.sub(r"\D", "", lane))) > 128 for lanes, lane in vectors)


def needed(body: Body, attributes: Attributes, dialect: Dialect) -> dict[str, str]:
    """The attribute that adds the target's features, as long as they change neither results nor how values travel."""
    settings, name = attributes.settings(body.header), dialect.target.name
    listed = [each for each in settings.get("target-features", "").split(",") if each]
    has = {feature for feature, sign in {each[1:]: each[0] for each in listed}.items() if sign == "+"}
    if "optnone" in attributes.text(body.header).split():
        raise UnsupportedError("it was built with -O0")
    if clashing := has.intersection(dialect.clashes()):
        raise UnsupportedError(f"it was built with {min(clashing)}, which does not go with {name}")
    if not (missing := [each for each in dialect.features() if each not in has]):
        return {}
    text = "\n".join([body.header, *body.lines])
    if forbidden := [each for each in missing if f"-{each}" in listed or "use-soft-float" in settings]:
        raise UnsupportedError(f"it was built to do without {forbidden[0]}")
    if "fma" in missing and _FUSES.search(text):
        raise UnsupportedError(f"its rounding would change with {name}'s features: build it for that processor")
    if any(each.startswith("avx") for each in missing) and _passes_wide_vectors(text):
        raise UnsupportedError(f"{name} would pass its vectors in another way: build it for that processor")
    return {"target-features": ",".join([*listed, *(f"+{each}" for each in missing)])}
