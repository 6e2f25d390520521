"""Finds the properties in the text of a module, and gathers those that code must honour into a function's traits."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence

from ..function import Launch, Linkage, Symbol, Traits
from ..types import FLOATS, Type, f32
from .layout import starts_type
from .properties import Property
from .tokens import Tokens, name_of, unescape

NAME = r'(?:"[^"]*"|[-\w.$]+)'
_STRING = re.compile(r'"[^"]*"')
_LINKAGES: dict[str, Linkage] = {
    "internal": "local",
    "private": "local",
    **dict.fromkeys(("weak", "weak_odr", "linkonce", "linkonce_odr", "available_externally"), "weak"),
}
_KEYWORD = re.compile(
    r"private|internal|(weak|linkonce)(_odr)?|available_externally|hidden|protected|dso_local|dll..port"
    r"|\w*cc\d*|\w+_pcs|(amdgpu|ptx|spir)_\w+"
)


def _text(token: str) -> str:
    return unescape(token).decode(errors="backslashreplace") if token.endswith('"') else token


def words(tokens: Tokens, end: str = "") -> Iterator[tuple[str, str]]:
    """Yields each keyword or attribute with its value, up to a token that starts with `end`. Types are passed over."""
    while tokens.peek() and not (end and tokens.peek().startswith(end)):
        if tokens.peek() in ("<", "[", "{"):
            tokens.group()
            continue
        word = tokens.take()
        if starts_type(word):
            if tokens.accept("addrspace") or word == "target":
                tokens.group()
        elif tokens.peek() == "(":
            yield word, " ".join(tokens.group())
        elif tokens.accept("=") or word in ("align", "section", "partition", "gc") or word[0] == "!":
            yield _text(word), _text(tokens.take())
        elif word not in (",", "..."):
            yield _text(word), ""


def symbol(name: str, keywords: Mapping[str, str]) -> Symbol:
    """Reads the symbol of a function, a variable or an alias from its keywords."""
    return Symbol(
        next((_LINKAGES[word] for word in keywords if word in _LINKAGES), "global"),
        "hidden" if "hidden" in keywords else "protected" if "protected" in keywords else "default",
        keywords.get("section", ""),
        int(keywords.get("align", 1)),
        name_of(keywords["comdat"]) if keywords.get("comdat") else name if "comdat" in keywords else "",
    )


def _flushed(attributes: Mapping[str, str]) -> tuple[frozenset[Type], frozenset[Type]]:
    """Returns the types whose denormals are flushed, and those for which that is known only at run time."""
    general = attributes.get("denormal-fp-math", "ieee")
    modes = dict.fromkeys(FLOATS, general) | {f32: attributes.get("denormal-fp-math-f32", general)}
    unsure = frozenset(type_ for type_, mode in modes.items() if "dynamic" in mode or len(set(mode.split(","))) > 1)
    return frozenset(type_ for type_, mode in modes.items() if set(mode.split(",")) != {"ieee"}), unsure


def _launch(attributes: Mapping[str, str]) -> Launch:
    names = {"maxntid": "maxntid", "reqntid": "reqntid", "minctasm": "minnctapersm", "maxnreg": "maxnreg"}
    directives = {names[name]: attributes[f"nvvm.{name}"] for name in names if f"nvvm.{name}" in attributes}
    shapes = [shape for name, shape in directives.items() if name.endswith("ntid")]
    shapes += re.findall(r"^\d+, *(\d+)$", attributes.get("amdgpu-flat-work-group-size", ""))
    most = min([1024, *(math.prod(map(int, shape.split(","))) for shape in shapes)]) or 1024
    return Launch(most, tuple(directives.items()), attributes.get("uniform-work-group-size") in ("true", ""))


def is_kernel(properties: Sequence[Property]) -> bool:
    return any(property_.place == "keyword" and property_.name.endswith("_kernel") for property_ in properties)


class Headers:
    """The parts of a module that its functions share: attribute groups, comdats, flags and the triple."""

    def __init__(self, text: str) -> None:
        self._groups = dict(re.findall(r"(?m)^attributes (#\d+) = \{(.*)\}$", text))
        self._comdats = {name_of(key): kind for key, kind in re.findall(rf"(?m)^(\${NAME}) = comdat (\w+)", text)}
        self.settings = dict(re.findall(r'(?m)^target (triple|datalayout) = "(.*)"', text))
        listed = set(re.findall(r"!\d+", "".join(re.findall(r"(?m)^!llvm\.module\.flags = .*", text))))
        self.flags = {
            name: value.rpartition(" ")[2].strip('!"')
            for node, name, value in re.findall(r'(?m)^(!\d+) = (?:distinct )?!\{i32 \d, !"([^"]*)", (.*)\}$', text)
            if node in listed
        }
        self.numbers = dict(re.findall(r"(?m)^(!\d+) = !\{float (\S+)\}", text))  # `!fpmath` names these.

    def _attributes(self, group: str) -> Iterator[Property]:
        for name, value in words(Tokens(self._groups[group])):
            yield Property("attribute", name, value)
            if name == "target-features":
                yield from (Property("feature", feature) for feature in value.split(",") if feature)

    def properties(self, name: str, header: str, body: str) -> Iterator[Property]:
        """Yields the properties of a function, its parameters, its instructions and its module."""
        tokens = Tokens(header.removeprefix("define ").removesuffix("{"))
        for word, value in words(tokens, "@"):
            yield Property("keyword" if _KEYWORD.fullmatch(word) else "attribute", word, value)
        tokens.take()
        tokens.expect("(")
        yield from (Property("attribute", *word) for word in words(tokens, ")"))
        tokens.take()
        for word, value in words(tokens):
            if word.startswith("#"):
                yield from self._attributes(word)
            elif word.startswith("!"):
                yield Property("metadata", word[1:])
            elif word == "comdat":
                yield Property("keyword", word, self._comdats[name_of(value) if value else name])
            elif not word.startswith("@"):
                yield Property("keyword", word, value)
        body = _STRING.sub("", body)
        yield from (Property("metadata", kind) for kind in sorted(set(re.findall(r", !([-\w.$]+) !", body))))
        for group in sorted(set(re.findall(r"@llvm\..*\) (#\d+)", body))):
            yield from self._attributes(group)
        yield from (Property("module flag", *flag) for flag in self.flags.items())

    def _is_set(self, *flags: str) -> bool:
        return any(self.flags.get(flag, "0") != "0" for flag in flags)

    def traits(self, properties: Sequence[Property] = ()) -> Traits:
        """Gathers a function's traits from its properties. Without any, it gives the traits of the module alone."""
        attributes = {property_.name: property_.value for property_ in properties if property_.place == "attribute"}
        features = {property_.name[1:]: property_.name for property_ in properties if property_.place == "feature"}
        protections = {
            "branch": self._is_set("cf-protection-branch", "branch-target-enforcement"),
            "return": self._is_set("cf-protection-return", "sign-return-address"),
            "guarded stack": self._is_set("guarded-control-stack"),
        }
        is_marked = attributes.get("branch-target-enforcement", "false") != "false"
        is_signed = attributes.get("sign-return-address") == "all"
        least, _, most = attributes.get("vscale_range", "0,0").partition(",")
        flushed, unsure = _flushed(attributes)
        version = self.flags.get("amdhsa_code_object_version", "")
        return Traits(
            triple=self.settings.get("triple", ""),
            layout=self.settings.get("datalayout", ""),
            cpu=attributes.get("target-cpu", ""),
            features=frozenset(features.values()),
            vscales=(int(least), int(most or least)),
            widest_argument=int(attributes.get("min-legal-vector-width", 1 << 32)),
            flushed=flushed,
            maybe_flushed=unsure,
            is_fastcc=Property("keyword", "fastcc") in properties,
            protections=frozenset(name for name, is_on in protections.items() if is_on),
            has_landing_pad=is_marked or (protections["branch"] and "nocf_check" not in attributes),
            signing_key=attributes.get("sign-return-address-key", "a")[0] if is_signed else "",
            frame_pointer=attributes.get("frame-pointer", "none"),
            probes_stack="probe-stack" in attributes,
            has_red_zone="noredzone" not in attributes,
            avoids_floats="noimplicitfloat" in attributes,
            launch=_launch(attributes) if is_kernel(properties) else None,
            code_object_version=int(version) // 100 if version.isdigit() else 6,
        )
