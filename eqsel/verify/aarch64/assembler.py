"""What an AArch64 assembler accepts, beyond the operands of each instruction by itself."""

import re

from ..assembler import SYMBOL, Assembler, Mode, NoEncodingError, Parsed, Statement, UnknownLineError
from ..syntax import normal_line
from .encodings import grammar

# Each of these extensions brings others with it.
_NEEDS = {"sve2": {"sve", "fp16"}, "sve": {"fp16"}, "fp16fml": {"fp16"}, "crypto": {"aes"}}
_PROCESSORS: dict[str, set[str]] = {
    "generic": set(),
    "neoverse-n1": {"fp16", "dotprod", "rdm", "crc", "aes"},
    "neoverse-v2": {"fp16", "dotprod", "rdm", "crc", "pauth", "sve", "sve2", "i8mm", "fp16fml"},
}
_SINCE = {"rdm": 1, "crc": 1, "pauth": 3, "dotprod": 4}  # Armv8 has each from this minor version on.
_KNOWN = {feature for features in _PROCESSORS.values() for feature in features} | {"crypto"}
# The reader knows no instruction of these extensions, so to turn one on changes nothing.
_UNUSED = {"sha2", "lse", "rcpc", "ras", "ssbs", "fp", "simd", "bf16"}


def _of_architecture(name: str) -> set[str] | None:
    if not (found := re.fullmatch(r"armv(8|9)(?:\.([1-5]))?-a", name)):
        return None
    if found[1] == "9":
        return _PROCESSORS["neoverse-v2"] - {"i8mm", "fp16fml"}
    return {feature for feature, since in _SINCE.items() if int(found[2] or 0) >= since}


def _switched(features: set[str], switches: list[str]) -> set[str] | None:
    for switch in switches:
        name = switch.removeprefix("no")
        if name in _KNOWN and name == switch:
            features = {*features, name, *_NEEDS.get(name, ())}
        elif name in _KNOWN:
            features = {kept for kept in features if name not in (kept, *_NEEDS.get(kept, ()))}
        elif switch not in _UNUSED:
            return None
    return features


def _parse(statement: Statement) -> Parsed:
    # `normal_line` drops every `#`, and reads PTX's floats, so what it would let through is refused first.
    if re.search(r"(?<![, ])#|#(?!-?\d|:lo12:)|\b0[fd][\da-f]{8}|, ?mul \d", statement.text.lower()):
        raise NoEncodingError
    return grammar().parse(normal_line(statement.text), statement.mode)


def _check_access(line: str) -> None:
    """The result is unpredictable where one instruction writes a register twice, or stores a base that it changes."""
    registers, _, address = line.partition("[")
    names = re.findall(r"\b[bhsdqx](?:\d+|zr)", re.sub(r"\bw", "x", registers.partition(" ")[2]))
    writes_back = "]!" in address or "]," in address
    loads_twice = line.startswith("ld") and len(set(names)) < len(names)
    if loads_twice or (writes_back and re.split(r"\W", address)[0] in names):
        raise UnknownLineError("it uses one register in two ways, so its result is unpredictable")


def _check_prefix(prefix: Statement, following: Statement | None) -> None:
    """`movprfx` must come just before an instruction that overwrites its register, and reads it in no other way."""
    if following is None or not following.is_instruction or following.position != prefix.position + 4:
        raise UnknownLineError("no instruction follows it")
    first, second, kind = normal_line(prefix.text), normal_line(following.text), _parse(following).encoding.kind
    register, registers = re.findall(r"\bz\d+", first)[0], re.findall(r"\b[zbhsd](\d+)", second)
    uses = 2 if kind.startswith("tied") else 1
    suits = kind.startswith(("tied", "merging")) and registers[0] == register[1:]
    suits = suits and registers.count(register[1:]) == uses
    if suits and (guard := re.search(r"\.(\w),(p\d+)/", first)):
        widest = max(re.findall(r"\.([bhsd])", second), key="bhsd".index)
        suits = f",{guard[2]}/m," in second and widest == guard[1]
    if not suits:
        raise UnknownLineError("the next instruction cannot take this prefix")


class AArch64Assembler(Assembler):
    comment, instruction_alignment, longest_instruction, aligns_by_power = r"//|^[ \t]*#", 4, 4, True
    data_sizes = {".hword": 2, ".word": 4, ".xword": 8, ".dword": 8}  # noqa: RUF012

    def profile_features(self) -> Mode:
        toolchain = self.target.toolchain
        return frozenset(_PROCESSORS.get(toolchain.cpu, ()) if toolchain else ())

    def directive(self, text: str, mode: Mode) -> Mode | None:
        name, _, operand = text.partition(" ")
        if re.fullmatch(rf"\.variant_pcs (?:{SYMBOL})|\.cfi_(negate_ra_state|b_key_frame)", text):
            return mode
        if re.fullmatch(r"\.aeabi_subsection aeabi_feature_and_bits, optional, uleb128", text):
            return mode | {"attributes"}
        if "attributes" in mode and re.fullmatch(r"\.aeabi_attribute (\d|Tag_Feature_(BTI|PAC|GCS)), [01]", text):
            return mode
        base, *switches = operand.split("+")
        features: set[str] | None = None
        if name == ".arch_extension":
            features = _switched(set(mode), [operand])
        elif name in (".arch", ".cpu"):
            features = _of_architecture(base) if name == ".arch" else _PROCESSORS.get(base)
            features = None if features is None else _switched(features, switches)
        return None if features is None else self.features & features

    def is_register(self, name: str) -> bool:
        return bool(re.fullmatch(r"[wxbhsdqz]([12]?\d|30)|[bhsdqz]31|w?sp", name))

    def check(self, statement: Statement, following: Statement | None) -> None:
        encoding, holes = _parse(statement)
        if encoding.kind == "field" and int(holes[2][1]) + int(holes[3][1]) > (64 if holes[0][0] == "x" else 32):
            raise NoEncodingError
        if encoding.kind == "access":
            _check_access(normal_line(statement.text))
        if encoding.mnemonic == "movprfx":
            _check_prefix(statement, following)
