"""A module of LLVM IR, parsed from the text that LLVM prints, so that it can be examined, changed and printed again."""
