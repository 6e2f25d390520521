"""A module as its function definitions and the lines between them. What is not changed prints as it was read."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from eqsel.terms.llvm.tokens import symbol_of

from .instruction import CLOSING, OPENING, TOKEN, Instruction, renamed, split_at_commas, split_type


class Block(NamedTuple):
    label: str  # It starts with %.
    instructions: Sequence[Instruction]

    @property
    def phis(self) -> list[Instruction]:
        return [instruction for instruction in self.instructions if instruction.opcode == "phi"]

    @property
    def successors(self) -> Sequence[str]:
        return self.instructions[-1].labels

    def __str__(self) -> str:
        return "\n".join([f"{self.label[1:]}:", *map(str, self.instructions)])


class Header(NamedTuple):
    """The line that opens a definition, cut around the parts that eqsel reads or changes."""

    start: str  # It ends with the name.
    parameters: Sequence[str]
    keywords: str  # These stand between the parameters and the attributes.
    attributes: str  # This is a group such as `#0`, or the attributes themselves.
    end: str

    @staticmethod
    def parse(line: str) -> "Header":
        tokens = TOKEN.finditer(line)
        name = next(token for token in tokens if token[0][0] == "@")
        depth = 0
        for closing in tokens:
            depth += (closing[0] in OPENING) - (closing[0] in CLOSING)
            if not depth:
                break
        parameters = [text for text in split_at_commas(line[name.end() + 1 : closing.start()]) if text]
        start = end = closing.end()
        for token in tokens:
            if token[0][0] == "#":
                end = token.end()
            if token[0] not in ("unnamed_addr", "local_unnamed_addr", "addrspace", "(", ")") and not token[0].isdigit():
                break
            start = end = token.end()
        return Header(line[: name.end()], parameters, line[closing.end() : start], line[start:end].strip(), line[end:])

    def __str__(self) -> str:
        return f"{self.start}({', '.join(self.parameters)}){self.keywords} {self.attributes}".rstrip() + self.end


@dataclass(frozen=True, eq=False)
class Definition:
    header: Header
    lines: Sequence[str]  # These are the body's.

    def __str__(self) -> str:
        return "\n".join([str(self.header), *self.lines, "}"])

    @cached_property
    def name(self) -> str:
        return symbol_of(TOKEN.findall(self.header.start)[-1])

    @cached_property
    def parameters(self) -> Mapping[str, str]:
        """Maps each parameter's name to its type and attributes."""
        return {TOKEN.findall(text)[-1]: text for text in self.header.parameters if text != "..."}

    @cached_property
    def blocks(self) -> Mapping[str, Block]:
        label = f"%{sum(name[1:].isdigit() for name in self.parameters)}"  # An entry block without a name has this one.
        statements: dict[str, list[tuple[str, list[str]]]] = defaultdict(list)
        records: list[str] = []
        for line in self.lines:
            text = line.lstrip()
            if not text or text.startswith((";", "uselistorder ")):
                continue
            if text.startswith("#dbg"):
                records.append(text)
            elif line.startswith(("   ", "  ]")):
                start, before = statements[label][-1]
                statements[label][-1] = f"{start} {text}", before
            elif line.startswith(" "):
                statements[label].append((text, records))
                records = []
            else:
                label = "%" + next(TOKEN.finditer(line))[0]
        return {name: Block(name, [Instruction.parse(*one) for one in found]) for name, found in statements.items()}

    @cached_property
    def instructions(self) -> Sequence[Instruction]:
        return [instruction for block in self.blocks.values() for instruction in block.instructions]

    @cached_property
    def definers(self) -> Mapping[str, Instruction]:
        return {instruction.name: instruction for instruction in self.instructions if instruction.name}

    @cached_property
    def homes(self) -> Mapping[str, str]:
        """Maps each value to the label of the block that defines it."""
        return {one.name: block.label for block in self.blocks.values() for one in block.instructions if one.name}

    @cached_property
    def users(self) -> Mapping[str, Sequence[Instruction]]:
        found = defaultdict(list)
        for instruction in self.instructions:
            for value in instruction.locals:
                found[value].append(instruction)
        return found

    def operands(self, instruction: Instruction) -> list[str]:
        return [name for name in instruction.locals if name in self.definers or name in self.parameters]

    def type_of(self, value: str) -> str:
        return split_type(self.parameters[value])[0] if value in self.parameters else self.definers[value].type

    def fresh_prefix(self) -> str:
        """Returns a prefix that no name in the function starts with."""
        prefix = "%eqsel."
        while any(name.startswith(prefix) for name in (*self.parameters, *self.definers, *self.blocks)):
            prefix += "."
        return prefix

    def with_blocks(self, blocks: Sequence[Block]) -> "Definition":
        """Numbered values must come in order, so they get names. A debug record of a lost value gets poison."""
        defined = {block.label for block in blocks} | {one.name for block in blocks for one in block.instructions}
        prefix = self.fresh_prefix()
        names = {name: f"{prefix}v{name[1:]}" for name in defined if name[1:].isdigit()}
        lost = {name: "poison" for name in self.definers if name not in defined}
        lines = []
        for block in blocks:
            lines.append(f"{names.get(block.label, block.label)[1:]}:")
            for instruction in block.instructions:
                records = tuple(renamed(record, lost) for record in instruction.records)
                lines += str(replace(instruction, records=records).renamed(names)).split("\n")
        return Definition(self.header, lines)

    def with_attributes(self, attributes: str) -> "Definition":
        """Many functions share a group of attributes, so one whose own change has them written out."""
        return Definition(self.header._replace(attributes=attributes), self.lines)


@dataclass(frozen=True, eq=False)
class Module:
    parts: Sequence[str | Definition]  # A string is one line.

    @staticmethod
    def parse(text: str) -> "Module":
        parts: list[str | Definition] = []
        lines = iter(text.split("\n"))
        for line in lines:
            if line.startswith("define "):
                parts.append(Definition(Header.parse(line), list(iter(lines.__next__, "}"))))
            elif not line.startswith("uselistorder"):  # Such a line counts the uses of a global, which may change.
                parts.append(line)
        return Module(parts)

    def __str__(self) -> str:
        return "\n".join(map(str, self.parts))

    @cached_property
    def definitions(self) -> Mapping[str, Definition]:
        return {part.name: part for part in self.parts if isinstance(part, Definition)}

    @cached_property
    def entries(self) -> Mapping[str, str]:
        """Maps what stands left of each line's `=` to the rest, as `@table`, `%type`, `!3` or `target triple`."""
        lines = (part.partition(" = ") for part in self.parts if isinstance(part, str))
        return {name: text for name, equals, text in lines if equals}

    @cached_property
    def declarations(self) -> Mapping[str, str]:
        lines = (part for part in self.parts if isinstance(part, str) and part.startswith("declare "))
        return {next(token for token in TOKEN.findall(line) if token[0] == "@"): line for line in lines}

    @cached_property
    def with_addressed_blocks(self) -> frozenset[str]:
        """Names the functions of which some block's address is taken."""
        lines = (line for part in self.parts for line in ([part] if isinstance(part, str) else part.lines))
        addresses = (rest for line in lines for rest in line.split("blockaddress(")[1:])
        return frozenset(symbol_of(token) for rest in addresses for token in TOKEN.findall(rest)[:1])

    def attributes(self, definition: Definition) -> str:
        own = definition.header.attributes
        return self.entries[f"attributes {own}"][1:-1].strip() if own.startswith("#") else own

    def settings(self, definition: Definition) -> dict[str, str]:
        """Returns the function's attributes of the form `"name"="value"`."""
        tokens = TOKEN.findall(self.attributes(definition))
        triples = zip(tokens, tokens[1:], tokens[2:], strict=False)
        return {name[1:-1]: value[1:-1] for name, equals, value in triples if equals == "=" and name[0] == '"'}

    def node(self, name: str) -> Mapping[str, str]:
        """Returns the fields of a metadata node such as `!DILocation(line: 3, ...)`, or a tuple's by their places."""
        text = self.entries.get(name, "")
        if text.endswith("}"):
            return {str(place): item for place, item in enumerate(split_at_commas(text[text.index("{") + 1 : -1]))}
        fields = (field.partition(": ") for field in split_at_commas(text.partition("(")[2][:-1]))
        return {field: value for field, _, value in fields}

    def changed(self, definitions: Iterable[Definition], added: Sequence[str] = ()) -> "Module":
        """Each definition takes the place of the one with its name, and the added lines go last."""
        new = {definition.name: definition for definition in definitions}
        parts = (new.get(part.name, part) if isinstance(part, Definition) else part for part in self.parts)
        return Module([*parts, *added])
