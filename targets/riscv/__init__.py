"""RV64GC with Zba, Zbb, Zbs and V 1.0, for any VLEN of 128 or more."""

import re

PROFILES = ("riscv64",)
ALIASES = dict.fromkeys(("riscv", "risc-v", "rvv"), "riscv64")
NAMES = re.compile(r"riscv64(\+(zicclsm|zicond|zvbb|zvfh))*")
