"""A plan as LLVM IR: instructions to put in a block, a function of them, and a module of those."""

from collections.abc import Sequence
from itertools import count

from eqsel.targets.dialect import Dialect
from eqsel.targets.toolchain import Toolchain
from eqsel.terms import Function, Type, UnsupportedError, f32, f64, i8, mem, ptr
from eqsel.terms.llvm.printing import joined, quoted, result_type, returning, spelled

from .plan import Action, Join, Literal, Plan, Slice, Statement, Variable
from .templates import template

_LINKAGES = {"global": "", "weak": "linkonce_odr", "local": "internal"}


class _Writer:
    def __init__(self, dialect: Dialect, prefix: str) -> None:
        self._dialect, self._names = dialect, (f"%{prefix}{number}" for number in count())
        self.lines: list[str] = []
        self.values: dict[Variable, str] = {}

    def emit(self, instruction: str) -> str:
        self.lines.append(f"{(name := next(self._names))} = {instruction}")
        return name

    def cast(self, kind: str, value: str, old: Type, new: Type) -> str:
        return value if old is new else self.emit(f"{kind} {spelled(old)} {value} to {spelled(new)}")

    def _shuffled(self, lane: Type, sources: Sequence[str], lanes: int, mask: Sequence[int | None]) -> str:
        first, second = (f"{spelled(lane.with_lanes(lanes))} {source}" for source in (*sources, "poison")[:2])
        indices = ", ".join(f"i32 {'poison' if each is None else each}" for each in mask)
        return self.emit(f"shufflevector {first}, {second}, <{len(mask)} x i32> <{indices}>")

    def _placed(self, source: Variable, lane: Type, start: int, lanes: int) -> str:
        """Returns a variable as lanes, moved up by `start` among so many."""
        own = source.type.size // lane.bits
        value = self.cast("bitcast", self.values[source], source.type, lane.with_lanes(own))
        mask = [place - start if 0 <= place - start < own else None for place in range(lanes)]
        return value if mask == list(range(own)) else self._shuffled(lane, [value], own, mask)

    def _slice(self, to: Type, source: Variable, offset: int) -> str:
        old, value = source.type, self.values[source]
        if old.is_int and to.is_int and not (old.lanes or to.lanes or offset):
            return self.cast("trunc" if to.bits < old.bits else "zext", value, old, to)
        is_whole_lanes = to.size < old.size and not old.size % to.bits
        lane = to.element if is_whole_lanes else min(old.element, to.element, key=lambda each: each.bits)
        lanes = to.size // lane.bits
        placed = self._placed(source, lane, -8 * offset // lane.bits, lanes)
        if to.size > old.size:  # Poison in one lane would spread to the whole operand.
            placed = self.emit(f"freeze {spelled(lane.with_lanes(lanes))} {placed}")
        return self.cast("bitcast", placed, lane.with_lanes(lanes), to)

    def _join(self, to: Type, parts: Sequence[Variable]) -> str:
        lane = min((each.type.element for each in parts), key=lambda each: each.bits)
        lanes, start, whole = to.size // lane.bits, 0, "poison"
        for part in parts:
            placed, end = self._placed(part, lane, start, lanes), start + part.type.size // lane.bits
            mask = [at if at < start else lanes + at if at < end else None for at in range(lanes)]
            whole, start = self._shuffled(lane, [whole, placed], lanes, mask) if start else placed, end
        return self.cast("bitcast", whole, lane.with_lanes(lanes), to)

    def _spaced(self, value: str, old: Type, new: Type) -> str:
        """Converts to or from an operand's type, with each lane where it is."""
        if old.bits == 1 and old is not new:
            verb, mask = ("to", old) if old.lanes < new.lanes else ("from", new)
            name = f"llvm.aarch64.sve.convert.{verb}.svbool.nxv{mask.lanes}i1"
            return self.emit(f"call {spelled(new)} @{name}({spelled(old)} {value})")
        start, end = (old, new) if old is new else (each.with_bits(each.bits) for each in (old, new))
        value = self.cast("bitcast", value, old, start)
        resized = self.cast("zext" if old.bits < new.bits else "trunc", value, start, end)
        return self.cast("bitcast", resized, end, new)

    def _asm(self, statement: Statement) -> None:
        dialect, outputs = self._dialect, [operand.after for operand in statement.operands if operand.after]
        written = [
            f"{'=&' if statement.is_early else '='}{operand.constraint(dialect, 'llvm')}"
            for operand in statement.operands
            if operand.after
        ]
        # The template numbers an operand by its place in the statement, so the tied inputs go last.
        read = [
            (operand.constraint(dialect, "llvm"), operand.before)
            for operand in statement.operands
            if operand.before and not operand.after
        ]
        read += [(str(at), each.before) for at, each in enumerate(statement.operands) if each.before and each.after]
        clobbers = statement.clobbers(dialect, "llvm")
        constraints = ",".join([*written, *(each for each, _ in read), *(f"~{{{clobber}}}" for clobber in clobbers)])
        taken = ((each, dialect.in_llvm(each.type)) for _, each in read)
        arguments = ", ".join(f"{spelled(to)} {self._spaced(self.values[each], each.type, to)}" for each, to in taken)
        memory = "" if statement.has_effects else " memory(read)" if statement.reads_memory else " memory(none)"
        type_ = result_type([spelled(dialect.in_llvm(output.type)) for output in outputs])
        text = "\n\t".join(template(statement, dialect, "llvm"))
        kind = f"sideeffect {dialect.keyword}" if statement.has_effects else dialect.keyword
        call = f'call {type_} asm {kind}{quoted(text)}, "{constraints}"({arguments}) nounwind willreturn{memory}'
        if not outputs:
            self.lines.append(call)
            return
        value = self.emit(call)
        for at, output in enumerate(outputs):
            given = value if len(outputs) == 1 else self.emit(f"extractvalue {type_} {value}, {at}")
            self.values[output] = self._spaced(given, dialect.in_llvm(output.type), output.type)

    def add(self, action: Action) -> None:
        match action:
            case Statement():
                self._asm(action)
            case Slice(to, source, offset):
                self.values[to] = self._slice(to.type, source, offset)
            case Join(to, parts):
                self.values[to] = self._join(to.type, parts)
            case Literal(to, content):
                lanes = f"<{', '.join(f'i8 {each}' for each in content)}>"
                self.values[to] = self.cast("bitcast", lanes, i8.with_lanes(len(content)), to.type)


def instructions(plan: Plan, arguments: Sequence[str], prefix: str) -> tuple[list[str], list[str]]:
    """Lines whose names have the prefix, and the value of each result other than memory."""
    writer, source = _Writer(plan.dialect, prefix), plan.function
    for parameter, variable, value in zip(source.parameters, plan.parameters, arguments, strict=True):
        type_ = parameter.variable.type
        # A lane that is poison must not spoil its neighbours, nor an undefined value differ between statements.
        value = writer.emit(f"freeze {spelled(type_)} {value}")
        writer.values[variable] = writer.cast(
            "ptrtoint" if type_.element is ptr else "zext", value, type_, variable.type
        )
    for action in plan.actions:
        writer.add(action)
    types = (result.type for result in source.results if result.type is not mem)
    results = [
        writer.cast("inttoptr" if type_.element is ptr else "trunc", writer.values[result], result.type, type_)
        for type_, result in zip(types, plan.results, strict=True)
    ]
    return writer.lines, results


def attributes(toolchain: Toolchain) -> str:
    values = {"target-cpu": toolchain.cpu, "target-features": ",".join(toolchain.features)}
    return " ".join(f'"{name}"="{value}"' for name, value in values.items() if value)


def _own_attributes(source: Function) -> list[str]:
    """Lists what the source asked of its frame and its floats, for LLVM to honour."""
    traits, words = source.traits, []
    if traits.frame_pointer != "none":
        words.append(f'"frame-pointer"="{traits.frame_pointer}"')
    if traits.probes_stack:
        words.append('"probe-stack"="inline-asm"')
    if not traits.has_red_zone:
        words.append("noredzone")
    if traits.has_landing_pad:
        words.append('"branch-target-enforcement"')
    if traits.signing_key:
        words.append(f'"sign-return-address"="all" "sign-return-address-key"="{traits.signing_key}_key"')
    if traits.flushed:
        modes = dict.fromkeys(traits.flushed, "preserve-sign") | dict.fromkeys(traits.maybe_flushed, "dynamic")
        words.append(f'"denormal-fp-math"="{modes.get(f64, "ieee")}" "denormal-fp-math-f32"="{modes.get(f32, "ieee")}"')
    if source.symbol.section:
        words.append(f"section {quoted(source.symbol.section)}")
    if source.symbol.alignment > 1:
        words.append(f"align {source.symbol.alignment}")
    return words


def function(plan: Plan, name: str) -> str:
    """Returns the function with the source's signature, but that the members of a struct come one by one."""
    source, toolchain = plan.function, plan.dialect.target.toolchain
    if not name or "\0" in name or name.startswith("llvm.") or not toolchain:
        raise UnsupportedError(f"LLVM cannot take {name!r} as the name of a function")
    arguments = [f"%a{at}" for at in range(len(source.parameters))]
    parameters = [
        joined(spelled(each.variable.type), "sret(i8)" if each.is_result_address else "", each.extension, argument)
        for each, argument in zip(source.parameters, arguments, strict=True)
    ]
    lines, results = instructions(plan, arguments, "v")
    types = [spelled(each.type) for each in source.results if each.type is not mem]
    lines += returning(types, results, (f"%r{at}" for at in count()))
    visibility = "" if source.symbol.visibility == "default" else source.symbol.visibility
    keywords = (
        _LINKAGES[source.symbol.linkage],
        visibility,
        "fastcc" if source.traits.is_fastcc else "",
        source.extension,
    )
    head = joined("define", *keywords, result_type(types), f"@{quoted(name)}({', '.join(parameters)})")
    body = "".join(f"  {line}\n" for line in lines)
    return " ".join([head, "alwaysinline nounwind", attributes(toolchain), *_own_attributes(source), f"{{\n{body}}}\n"])


def file(dialect: Dialect, functions: Sequence[str]) -> str:
    assert dialect.target.toolchain
    return "\n".join([f'target triple = "{dialect.target.toolchain.triple}"\n', *functions])
