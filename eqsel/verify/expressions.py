"""Works out the numbers in an instruction as the GNU assembler does, where `010` is 8 and `1+2&2` is 3."""

import operator
import re
from collections.abc import Callable, Mapping

QUOTED = r'"(?:[^"\\\n]|\\.)*+"'
_OCTAL = re.compile(rf"{QUOTED}|(?<![\w.])(?<!\w\$)(?<!\d[eE][-+])(0[0-7]{{1,43}})(?![\w.])")
_OPERAND = re.compile(r"(?<=[ ,#])[-(\d][-+*/%&|<>()\d]{2,200}(?=,|$)")


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


def _shifted_right(a: int, b: int) -> int:
    return a % (1 << 64) >> range(64).index(b)


# The loosest operators come first.
_LEVELS: tuple[Mapping[str, Callable[[int, int], int]], ...] = (
    {"+": operator.add, "-": operator.sub},
    {"&": operator.and_, "|": operator.or_},
    {"*": operator.mul, "/": _quotient, "%": lambda a, b: a - b * _quotient(a, b), ">>": _shifted_right},
)


def _value(tokens: list[str], level: int = 0) -> int:
    """Takes one expression off the front of the tokens."""
    if level < len(_LEVELS):
        value = _value(tokens, level + 1)
        while tokens and tokens[0] in _LEVELS[level]:
            value = _LEVELS[level][tokens.pop(0)](value, _value(tokens, level + 1))
            if not -(1 << 63) <= value < 1 << 63:
                raise OverflowError
        return value
    if (token := tokens.pop(0)) == "-":
        return -_value(tokens, level)
    if token != "(":
        if str(value := int(token)) != token or value >= 1 << 63:
            raise OverflowError
        return value
    value = _value(tokens)
    if tokens.pop(0) != ")":
        raise ValueError
    return value


def _folded(found: re.Match[str]) -> str:
    """Leaves anything else as it is written, and no instruction takes that."""
    tokens = re.findall(r"\d+|>>|.", found[0])
    try:
        value = _value(tokens)
    except (ArithmeticError, IndexError, ValueError):
        return found[0]
    return found[0] if tokens else str(value)


def in_decimal(text: str) -> str:
    return _OCTAL.sub(lambda found: str(int(found[1], 8)) if found[1] else found[0], text)


def folded(text: str) -> str:
    """Replaces each operand that is arithmetic on numbers by its value."""
    return text if '"' in text else _OPERAND.sub(_folded, text)
