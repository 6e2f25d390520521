"""Runs the pseudocode of AMD's RDNA3 manual, which the tinygrad package holds as data, on one lane."""

import math
import operator
import re
from collections import deque
from fractions import Fraction
from functools import cache
from itertools import takewhile

from eqsel import f16, f32, f64
from eqsel.terms import ieee

_TOKEN = re.compile(r"\d+'[A-Z](?=\()|(?:\d+')?(?:0x[\da-f]+|\d+(?:\.\d+)?)[ULF]*|\w+|[-+<>=!]=|<>|<<|>>|&&|\|\||\S")
_FLOATS = {16: f16, 32: f32, 64: f64}
_LEVELS = [
    {"||": lambda a, b: bool(a or b)},
    {"&&": lambda a, b: bool(a and b)},
    {"|": operator.or_},
    {"^": operator.xor},
    {"&": operator.and_},
    {"==": operator.eq, "!=": operator.ne, "<>": lambda a, b: a < b or a > b},
    {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge},
    {"<<": operator.lshift, ">>": operator.rshift},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul},
]
_UNARY = {"-": operator.neg, "+": operator.pos, "~": operator.invert, "!": operator.not_}


class Sized(int):
    """An integer that knows its width, which only joining two needs."""

    def __new__(cls, number, width, is_signed=False):
        number %= 1 << width
        made = super().__new__(cls, number - (is_signed and number >> width - 1 and 1 << width))
        made.width = width
        return made


class Real(float):
    """A float that remembers its bits, as Python would make a signalling NaN quiet."""

    def __new__(cls, bits, type_):
        made = super().__new__(cls, ieee.decode(type_, bits))
        made.bits, made.type, made.signals = bits, type_, math.isnan(made) and not bits >> type_.precision - 2 & 1
        return made


def _viewed(value, view):
    kind, width = view[0].lower(), int(view[1:])
    if kind == "f":
        return value if isinstance(value, float) else Real(value % (1 << width), _FLOATS[width])
    return Sized(value, width, kind == "i")


def _fma(a, b, c):
    exact = Fraction(a) * Fraction(b) + Fraction(c) if all(map(math.isfinite, (a, b, c))) else None
    if not exact:
        return a * b + c if exact == 0 or not math.isfinite(a) or not math.isfinite(b) else c
    return float(exact) if abs(exact) < 2**1024 else math.inf * (1 if exact > 0 else -1)


def _whole(rounding):
    return lambda x: math.copysign(rounding(x), x) if math.isfinite(x) else x


_FUNCTIONS = {
    **dict.fromkeys(("f16_to_f32", "f32_to_f16", "f32_to_f64", "f64_to_f32", "signext"), lambda x: x),
    **{f"{sign}{bits}_to_f{to}": float for sign in "iu" for bits in (16, 32) for to in (16, 32, 64)},
    **dict.fromkeys(("u4_to_u32", "u8_to_u32"), int),
    "abs": abs,
    "sign": lambda x: math.copysign(1, x) < 0,
    "fma": _fma,
    "trunc": _whole(math.trunc),
    "isNAN": math.isnan,
    "isSignalNAN": lambda x: getattr(x, "signals", False),
    "isQuietNAN": lambda x: math.isnan(x) and not getattr(x, "signals", False),
    "cvtToQuietNAN": lambda _: math.nan,
    "signext_from_bit": lambda x, width: Sized(x, width, True) if width else 0,
}
"""What the manual leaves to prose, where that is plain. Its conversions that saturate or round are not here."""


class NotGivenError(Exception):
    """The manual has no pseudocode for it."""


class _LeaveError(Exception):
    """A `break`, or a `return` with its value."""


class _Parser:
    """Each method gives a function of the variables."""

    def __init__(self, text):
        self.tokens = deque([*_TOKEN.findall(re.sub(r"//.*|\.IEEE", "", text)), ""])

    def accept(self, *words):
        return self.tokens.popleft() if self.tokens[0] in words else None

    def listed(self, end):
        items = []
        while not self.accept(end):
            items.append(self.expression())
            self.accept(",", ":")
        return items

    def expression(self):
        test = self.binary(0)
        if not self.accept("?"):
            return test
        (a, _), b = (self.expression(), self.accept(":")), self.expression()
        return lambda env: a(env) if test(env) else b(env)

    def binary(self, level):
        if level == len(_LEVELS):
            return self.unary()
        left = self.binary(level + 1)
        while name := self.accept(*_LEVELS[level]):
            left = _applied(_LEVELS[level][name], left, self.binary(level + 1))
        return left

    def unary(self):
        if name := self.accept(*_UNARY):
            return _applied(_UNARY[name], self.unary())
        value = self.atom()
        for step in self.steps():
            value = _applied(_part, value, step)
        return value

    def steps(self):
        """The views, such as `.u32`, and the bit ranges that follow a value."""
        while opening := self.accept(".", "["):
            if opening == ".":
                yield lambda _, view=self.tokens.popleft(): view  # noqa: B008
            else:
                yield _applied(lambda *ends: ends, *self.listed("]"))

    def atom(self):
        token = self.tokens.popleft()
        if token in "({":
            return _applied(_joined, *self.listed(")" if token == "(" else "}"))
        if number := re.fullmatch(r"(?:(\d+)')?(0x[\da-f]+|[\d.]+)[ULF]*", token):
            value = float(number[2]) if "." in token else int(number[2], 0)
            return lambda _: Sized(value, int(number[1])) if number[1] and "." not in token else value
        if not self.accept("("):
            return lambda env: env[token]
        arguments = self.listed(")")
        if "'" in token:
            return _applied(lambda x: x if token[-1] == "F" else _viewed(x, token[-1] + token[:-2]), *arguments)
        return lambda env: (env.get(token) or _function(token))(*[each(env) for each in arguments])

    def block(self):
        statements = []
        while self.tokens[0] not in ("", ")", "else", "elsif", "endif", "endfor"):
            statements.append(self.statement())
            self.accept(";")
        return lambda env: [each(env) for each in statements][-1]

    def conditional(self):
        test, _, body = self.expression(), self.accept("then"), self.block()
        word = self.tokens.popleft()
        rest = self.conditional() if word == "elsif" else self.block() if word == "else" else lambda _: None
        self.accept(*["endif"] * (word == "else"))
        return lambda env: body(env) if test(env) else rest(env)

    def loop(self):
        name, _, ends = self.tokens.popleft(), self.accept("in"), self.listed("do")
        body, _ = self.block(), self.accept("endfor")

        def run(env):
            try:
                for index in range(ends[0](env), ends[1](env) + 1):
                    env[name] = index
                    body(env)
            except _LeaveError:
                pass

        return run

    def statement(self):
        match self.accept("if", "for", "declare", "return", "break"):
            case "if":
                return self.conditional()
            case "for":
                return self.loop()
            case "declare":
                name, *words = iter(self.tokens.popleft, ";")
                return lambda env: env.update({name: {} if "[" in words else 0})
            case "return" | "break" as word:
                return _applied(_leave, *[self.expression()] if word == "return" else [])
        if self.tokens[2] == "lambda":
            return self.definition()
        words = takewhile(lambda each: each != ";", self.tokens)
        return self.expression() if {"=", "+="}.isdisjoint(words) else self.assignment()

    def definition(self):
        name, _, _, _, *parameters = iter(self.tokens.popleft, ")")
        _, body, _ = self.accept("("), self.block(), self.accept(")")

        def call(env, values):
            try:
                return body(env | dict(zip(parameters[::2], values, strict=True)))
            except _LeaveError as left:
                return left.args[0]

        return lambda env: env.update({name: lambda *values: call(env, values)})

    def assignment(self):
        is_joined, places = self.accept("{"), []
        while not places or self.accept(","):
            places.append((self.tokens.popleft(), list(self.steps())))
        self.accept(*["}"] * bool(is_joined))
        adds, value = self.accept("=", "+=") == "+=", self.expression()

        def run(env):
            result = value(env)
            for name, steps in reversed(places):
                path = [step(env) for step in steps]
                result = _read(env[name], path) + result if adds else result
                env[name] = _replaced(env.get(name, 0), path, result)
                result = result >> int(path[-1][1:]) if is_joined else result

        return run


def _applied(function, *arguments):
    return lambda env: function(*[each(env) for each in arguments])


def _leave(*value):
    raise _LeaveError(*value)


def _joined(*parts):
    if len(parts) == 1:
        return parts[0]
    return Sized(parts[0] << parts[1].width | parts[1] % (1 << parts[1].width), sum(each.width for each in parts))


def _part(value, step):
    if isinstance(step, str):
        return _viewed(value, step)
    if isinstance(value, dict):
        return value[step[0]]
    high, low = step[0], step[-1]
    if high < low:
        return int(f"{_part(value, (low, high)):0{low - high + 1}b}"[::-1], 2)
    return Sized(value >> low, high - low + 1)


def _read(value, path):
    return _read(_part(value, path[0]), path[1:]) if path else value


def _replaced(old, path, value):
    if not path:
        return value
    step, *rest = path
    if isinstance(old, dict):
        return old | {step[0]: value}
    if isinstance(step, str) and step[0] == "f":
        type_ = _FLOATS[int(step[1:])]
        return value.bits if getattr(value, "type", None) is type_ else ieee.encode(type_, value)
    high, low = (int(step[1:]) - 1, 0) if isinstance(step, str) else (step[0], step[-1])
    mask = (1 << high + 1) - (1 << low)
    return old & ~mask | int(_replaced(old >> low, rest, value)) << low & mask


@cache
def _program(opcode):
    from tinygrad.runtime.autogen.amd.rdna3.str_pcode import PCODE

    for name, text in PCODE.items():
        if re.sub(r"_E(32|64)$", "", name.name) == opcode.upper():
            return _Parser(text).block()
    raise NotGivenError(opcode)


def _function(name):
    if name in _FUNCTIONS:
        return _FUNCTIONS[name]
    view = name.rpartition("_")[2]
    return lambda *values: _viewed(run(name, [_replaced(0, [view], each) for each in values])["D0"], view)


def run(opcode, sources, **given):
    """The variables after an instruction, given the bits of its sources."""
    env = {f"S{at}": bits for at, bits in enumerate(sources)} | {"laneId": 0, "WAVE_MODE": 1, "VCC": 0} | given
    _program(opcode)(env)
    return env
