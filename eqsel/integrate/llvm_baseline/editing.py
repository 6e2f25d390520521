"""Edits to the text of a module, as LLVM prints it."""

import re
from collections.abc import Callable, Container, Mapping

from eqsel.terms.llvm.tokens import name_of

NAME = r'(?:"[^"]*"|[-\w.$]+)'
_DEFINITION = re.compile(rf"^(define [^@\n]*(@{NAME})\(.*)\n((?s:.*?))^}}$", re.M)
_BEFORE_ATTRIBUTES = re.compile(r"( (local_)?unnamed_addr)?( addrspace\(\d+\))?(?P<group> #\d+)?")
_SETTING = re.compile(r'"([^"]*)"="([^"]*)"')


def function_name(token: str) -> str:
    return name_of(token).removeprefix("\1")


def definitions(module: str) -> dict[str, tuple[str, str]]:
    """The header and the body of each."""
    return {function_name(name): (header, body) for header, name, body in _DEFINITION.findall(module)}


def edited(module: str, edit: Callable[[str, str, str], tuple[str, str]]) -> str:
    """With a new header and body for each function's name, header and body."""
    return _DEFINITION.sub(lambda found: "\n".join(edit(function_name(found[2]), found[1], found[3])) + "}", module)


def with_only(module: str, names: Container[str]) -> str:
    """The other functions are emptied, and no inline assembly has any text: llvmlite reads only the host's."""
    addressed = set(map(function_name, re.findall(rf"blockaddress\((@{NAME})", module)))

    def edit(name: str, header: str, body: str) -> tuple[str, str]:
        if name not in names and name not in addressed:
            return header, "  unreachable\n"
        return header, re.sub(r'( asm (?:\w+ )*)"[^"\n]*"(?=, ")', r'\1""', body)

    return re.sub(r"(?m)^module asm .*", "", edited(module, edit))


def _attributes_in(header: str) -> re.Match[str]:
    """Where they stand, or would."""
    depth = 0
    for found in re.compile(r'"[^"]*"|[()]').finditer(header, header.index("@")):
        depth += {"(": 1, ")": -1}.get(found[0], 0)
        if found[0] == ")" and not depth:
            break
    place = _BEFORE_ATTRIBUTES.match(header, found.end())
    assert place
    return place


class Attributes:
    """Those of a module's functions. Many share a group, so a function whose own change has them spelt out."""

    def __init__(self, module: str) -> None:
        self._groups: dict[str, str] = dict(re.findall(r"(?m)^attributes( #\d+) = \{(.*) \}$", module))

    def text(self, header: str) -> str:
        return self._groups.get(_attributes_in(header)["group"], "")

    def settings(self, header: str) -> dict[str, str]:
        return dict(_SETTING.findall(self.text(header)))

    def spelt_out(self, header: str, text: str) -> str:
        place = _attributes_in(header)
        return header[: place.start("group") if place["group"] else place.end()] + text + header[place.end() :]

    def changed(self, header: str, settings: Mapping[str, str]) -> str:
        old = self.settings(header)
        if all(old.get(name) == value for name, value in settings.items()):
            return header
        new = "".join(f' "{name}"="{value}"' for name, value in (old | dict(settings)).items())
        return self.spelt_out(header, _SETTING.sub("", self.text(header)).rstrip() + new)
