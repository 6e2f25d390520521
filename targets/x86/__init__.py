"""x86-64, in Intel syntax, under the System V convention."""

PROFILES = ("x86-64-v3",)
