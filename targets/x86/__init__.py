"""x86-64, in Intel syntax, under the System V convention."""
