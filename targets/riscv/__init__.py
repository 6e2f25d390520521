"""RV64GC with Zba, Zbb, Zbs and V 1.0, for any VLEN of 128 or more."""

PROFILES = ("riscv64",)
