"""x86-64, in Intel syntax, under the System V convention."""

import re

PROFILES = ("x86-64-v2", "x86-64-v3", "x86-64-v4", "icelake-server")
PROCESSORS = ("znver2", "znver3", "znver4", "znver5", "native")
ALIASES = dict.fromkeys(("x86", "x86-64", "x86_64", "amd64"), "x86-64-v2")
# Features may follow the name, switched on or off.
NAMES = re.compile(f"({'|'.join(PROFILES + PROCESSORS)})((?:[+-][^+-]*)*)")
