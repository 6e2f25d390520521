"""Reads selected code as a test's assertions want it."""


def mnemonics(program):
    return [instruction.mnemonic for instruction in program.instructions]
