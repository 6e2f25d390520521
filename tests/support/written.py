"""Builds machine instructions from text, so that a test of a peephole pass can show its input."""

import re

from eqsel.targets.machine_code import Use, assembled
from eqsel.targets.operands import Register
from eqsel.terms import i32


def instructions(text, banks, has_views=True):
    """The `banks` go by the letter that starts a register's name."""
    parts = re.split(rf"\b([{''.join(banks)}]\d+)\b", text)
    parts[1::2] = [Use(Register(banks[name[0]], name[1:]), i32, name[0] if has_views else "") for name in parts[1::2]]
    return assembled(parts)
