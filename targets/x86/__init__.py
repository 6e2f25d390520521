"""x86-64, in Intel syntax, under the System V convention."""

import re

PROFILES = ("x86-64-v2", "x86-64-v3", "x86-64-v4", "icelake-server")
NAMES = re.compile(f"({'|'.join(PROFILES)}|native)((?:[+-][^+-]*)*)")  # then features, each switched on or off
