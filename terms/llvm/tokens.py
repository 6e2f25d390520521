"""Tokens of IR as LLVM itself prints it, which is far more regular than IR as people write it."""

import re
from collections.abc import Callable
from itertools import accumulate
from typing import TypeVar

from ..errors import UnsupportedError
from ..limits import MAX_NESTING, check_nesting

T = TypeVar("T")
_TOKEN = re.compile(r'[%@!$c]?"[^"]*"|;.*|[-+\w.$%@!#]+|\S')
_CLOSING = {"(": ")", "[": "]", "{": "}", "<": ">"}
_DEPTH_CHANGE = dict.fromkeys(_CLOSING, 1) | dict.fromkeys(_CLOSING.values(), -1)


def unescape(quoted: str) -> bytes:
    """Returns the bytes between a token's quotes."""
    body = quoted[quoted.index('"') + 1 : -1].encode()
    return re.sub(rb"\\(\\|..)", lambda escape: b"\\" if escape[1] == b"\\" else bytes([int(escape[1], 16)]), body)


def name_of(token: str) -> str:
    """Returns a value's name without its sigil or quotes."""
    return unescape(token).decode(errors="backslashreplace") if token.endswith('"') else token[1:]


def symbol_of(token: str) -> str:
    """Returns a global's name in the object file, without the mark that forbids mangling it."""
    return name_of(token).removeprefix("\1")


class Tokens:
    """A cursor over one line. Past the end, every token is empty."""

    def __init__(self, line: str) -> None:
        self._rest: list[str] = [token for token in reversed(_TOKEN.findall(line)) if token[0] != ";"]
        if len(self._rest) > MAX_NESTING:
            check_nesting(max(accumulate(_DEPTH_CHANGE.get(token, 0) for token in reversed(self._rest))))

    def peek(self, ahead: int = 0) -> str:
        return self._rest[-1 - ahead] if ahead < len(self._rest) else ""

    def after(self, token: str) -> str:
        """Looks ahead for a token, and gives the one that follows it."""
        return self.peek(self._rest[::-1].index(token) + 1) if token in self._rest else ""

    def take(self) -> str:
        if not self._rest:
            raise UnsupportedError("eqsel does not know this syntax")
        return self._rest.pop()

    def accept(self, *choices: str) -> str:
        return self.take() if self.peek() in choices else ""

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise UnsupportedError(f"eqsel does not know `{self.peek()}` here")

    def items(self, item: Callable[[], T]) -> list[T]:
        """Reads a list in any kind of brackets, calling `item` for each member."""
        closing, items = _CLOSING[self.take()], []
        while not self.accept(closing):
            items.append(item())
            self.accept(",")
        return items

    def group(self) -> list[str]:
        """Takes a pair of brackets, and returns the tokens between them."""
        inside, depth = [self.take()], 1
        while depth:
            inside.append(self.take())
            depth += _DEPTH_CHANGE.get(inside[-1], 0)
        return inside[1:-1]

    def words_until(self, stop: Callable[[str], object]) -> dict[str, list[str]]:
        """Reads flags and attributes up to a token that `stop` accepts, each with the tokens of its arguments."""
        words = {}
        while self.peek() and not stop(self.peek()):
            word = self.take()
            if word == "align":
                words[word] = [self.take()]
            else:
                words[word] = self.group() if self.peek() == "(" else []
        return words
