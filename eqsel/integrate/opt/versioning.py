"""Puts a packed body in front of the source's own code, which still runs the remainder and any overlap."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from eqsel.rules.vectorise.loop import replaced
from eqsel.rules.vectorise.overlap import all_of, idempotence, safety
from eqsel.rules.vectorise.plans import Plan
from eqsel.rules.vectorise.sums import simplified
from eqsel.terms import Term, UnsupportedError, const, from_bits, i1, i64, lshr, memory, ne, ule, ult, umin, var
from eqsel.terms.integers import resize
from eqsel.terms.llvm.printing import spelled
from eqsel.terms.term import variables

from ..ir.instruction import Instruction, phi
from ..ir.module import Block, Definition
from .bodies import Body
from .building import Builder, can_write
from .cutting import Cut
from .selecting import split_invariant
from .staging import masks_and_values, write_load, write_stores

_ALIGNED = f"!{1 << 29}"  # This is above the numbers of the module's own metadata.
METADATA = f'{_ALIGNED} = distinct !{{{_ALIGNED}, !{{!"llvm.loop.align", i32 64}}}}'
"""The line that a module with packed loops needs. A short loop can take twice as long if it straddles a cache line."""


class Version(NamedTuple):
    body: Body
    fewest: int = 0  # The packed loop is worth starting from this many iterations.


class Choice(NamedTuple):
    cut: Cut
    versions: Sequence[Version]  # The first version whose checks pass is run. A body that runs once has no others.


def _bind_inputs(builder: Builder, cut: Cut, names: Mapping[str, str] = {}) -> None:
    for variable, (type_, value) in cut.inputs.items():
        builder.bind_input(variable, type_, names.get(value, value))


def _located(blocks: Iterable[Block], cut: Cut) -> list[Block]:
    """Gives new code the source line of the last instruction that it stands for, so that a debugger can show it."""
    location = next(filter(None, (member.attachment("!dbg") for member in reversed(cut.members))), None)
    notes = (f"!dbg {location}",) if location else ()

    def located(instruction: Instruction) -> Instruction:
        return replace(instruction, attachments=(*notes, *instruction.attachments))

    return [Block(label, list(map(located, instructions))) for label, instructions in blocks]


def _write_once(builder: Builder, body: Body, scalar: str) -> tuple[bool, Sequence[str]]:
    """Writes the checks and then a body that runs once. Returns whether the checks can fail, and the results."""
    iteration, packed = body.plan.iteration, builder.name("packed")
    for stream in iteration.streams.values():
        builder.bind(stream.pointer, builder(stream.start))
    successors = builder.branch(all_of(safety(iteration, 1)), packed, scalar)
    if packed not in successors:
        raise UnsupportedError("its accesses overlap")
    builder.start(packed)
    arguments, code = body.main
    instructions, results = code.placed(list(map(builder, arguments)), builder.name("code") + ".")
    builder.extend(instructions)
    return scalar in successors, results


def _packed_block(choice: Choice, block: Block, prefix: str) -> list[Block]:
    """Returns the blocks that replace a block. The first has its label, and the last has its terminator."""
    cut, builder = choice.cut, Builder(prefix)
    members = set(map(id, cut.members))
    end = 1 + max(place for place, instruction in enumerate(block.instructions) if id(instruction) in members)
    slow, join = builder.name("scalar"), builder.name("join")
    builder.start(block.label)
    _bind_inputs(builder, cut)
    can_fail, results = _write_once(builder, choice.versions[0].body, slow)
    builder.jump(join)
    names = {member.name: builder.name("scalar") for member in cut.members if member.name}
    phis = []
    for name, result in zip(cut.outputs, results, strict=True):
        incoming = [(result, builder.label)]
        if can_fail:
            incoming.append((names[name], slow))
        phis.append(phi(name, cut.function.type_of(name), incoming))
    checks, packed = _located(builder.blocks, cut)
    head = [instruction for instruction in block.instructions[:end] if id(instruction) not in members]
    scalar = Block(slow, [*(member.renamed(names) for member in cut.members), Instruction("", f"br label {join}")])
    middle = [packed, scalar] if can_fail else [packed]
    return [Block(block.label, [*head, *checks.instructions]), *middle, Block(join, [*phis, *block.instructions[end:]])]


def _exit_values(plan: Plan, finals: Mapping[Term, Term], last: Mapping[Term, Term]) -> list[Term] | None:
    """Expresses the loop's outputs by the variables after its last iteration, or returns None if it cannot."""
    iteration = plan.iteration
    known = {state.next: finals[state.variable] for state in iteration.states} | dict(last)
    values = [replaced(output, known) for output in iteration.outputs]
    unknown = {memory, *(state.variable for state in iteration.states)}
    return values if unknown.isdisjoint(variables(values)) and all(map(can_write, values)) else None


class _Edges(NamedTuple):
    """The edges that leave the packed code. Each version of the loop adds its own to the two tables."""

    scalar: str  # This label leads to the source's loop.
    join: str  # This label comes after that loop.
    resumptions: dict[str, Mapping[str, str]]  # Each block that goes to the source's loop gives its phis these values.
    exits: dict[str, Sequence[str]]  # Each block that skips that loop gives these outputs.


class _LoopWriter:
    """Writes the blocks before the source's loop: the checks, the packed loop, and the edges that leave it.

    One pass through the packed loop is a chunk. Another chunk follows where narrow accumulators must be emptied, and
    for a last body that overlaps the one before.
    """

    def __init__(
        self, cut: Cut, version: Version, builder: Builder, edges: _Edges, entering: Mapping[str, str]
    ) -> None:
        self._cut, (self._body, self._fewest) = cut, version
        self._plan, self._iteration = self._body.plan, self._body.plan.iteration
        self._builder, self._edges, self._entering = builder, edges, entering
        # For each part of the body, this holds the instructions that stay in the loop, and the results.
        self._placed: list[tuple[Sequence[Instruction], Sequence[str]]] = []
        self._end = var("end", i64)  # The packed loop has done this many iterations.
        states = [state.variable for state in self._iteration.states]
        self._finals = {state: var(f"{state.name}_final", state.type) for state in states}
        self._finals |= self._inductions_at(self._end)
        last = self._inductions_at(self._end - 1)
        # Where a body reads ahead, or the outputs need it, the source's loop is left at least one iteration.
        self._exits = None if self._plan.reads_ahead else _exit_values(self._plan, self._finals, last)
        assert self._iteration.repeats is not None
        last_iteration = 0 if self._exits is None else 1
        # The packed loop may do this many iterations.
        self._usable = replaced(self._iteration.repetitions + last_iteration, {})
        self._goes_on = const(1, i1) if self._exits is None else replaced(self._iteration.repeats, last)

    def _value(self, term: Term, type_: str) -> str:
        """Writes a term, and returns its value at a type of the IR. The terms hold pointers as integers."""
        value = self._builder(term)
        return self._builder.emit(f"inttoptr i64 {value} to ptr") if type_ == "ptr" else value

    def _inductions_at(self, number: Term) -> dict[Term, Term]:
        inductions = self._iteration.inductions.items()
        return {
            variable: simplified(start + step * replaced(resize(number, variable.type), {}))
            for variable, (start, step) in inductions
        }

    def _require(self, condition: Term, role: str, otherwise: str) -> None:
        """Goes on in a new block if the condition holds, and jumps to `otherwise` if not."""
        following = self._builder.name(role)
        if condition.value == 0:
            raise UnsupportedError("its iterations are too few or depend on one another")
        if self._edges.scalar in self._builder.branch(condition, following, otherwise):
            self._edges.resumptions[self._builder.label] = self._entering
        self._builder.start(following)

    def write(self, otherwise: str) -> None:
        """Writes this version of the loop. A check that fails jumps to `otherwise`."""
        builder, plan, iteration, usable = self._builder, self._plan, self._iteration, self._usable
        self._require(all_of(iteration.assumed), "count", otherwise)
        for variable, hoisted in iteration.hoisted.items():
            builder.bind(variable, builder(hoisted))
        fewest = plan.count if usable.value is not None else max(plan.count, self._fewest)
        self._require(all_of([ule(fewest, usable)]), "checks", otherwise)
        self._require(all_of(safety(iteration, plan.count)), "prepare", otherwise)
        loaded = [load.value.args[1] for load, _ in self._body.loads]
        accumulators = [carried.variable for carried in plan.carried]
        for variable in (*iteration.streams, *iteration.inductions, *accumulators, *loaded):
            builder.bind(variable, builder.name("value"))
        for part in self._body.parts:
            instructions, results = part.code.placed(list(map(builder, part.arguments)), builder.name("code") + ".")
            fixed = [argument for argument in part.arguments if argument not in plan.varying and argument not in loaded]
            before, inside = split_invariant(instructions, map(builder, fixed))
            builder.extend(before)
            self._placed.append((inside, results))
        self._write_chunks()
        for variable, address in iteration.cells.items():
            value = f"{spelled(variable.type)} {builder(self._finals[variable])}"
            builder.emit_effect(f"store {value}, ptr {self._value(address, 'ptr')}, align 1")
        resumed = {
            node.name: self._value(self._finals[variable], node.type) for variable, node in self._cut.phis.items()
        }
        labels = builder.branch(self._goes_on, self._edges.scalar, leave := builder.name("leave"))
        if self._edges.scalar in labels:
            self._edges.resumptions[builder.label] = resumed
        if self._exits is not None and leave in labels:
            builder.start(leave)
            types = map(self._cut.function.type_of, self._cut.outputs)
            self._edges.exits[leave] = list(map(self._value, self._exits, types))
            builder.jump(self._edges.join)

    def _write_chunks(self) -> None:
        """Writes the outer loop, which is no loop at all if one chunk always does the work."""
        builder, plan, states, usable = self._builder, self._plan, self._iteration.states, self._usable
        is_exact = usable.value is not None and not usable.value % plan.count
        limit = plan.most_bodies
        if limit is not None and usable.value is not None and usable.value <= limit * plan.count:
            limit = None
        is_limited = limit is not None
        may_overlap = const(0, i1) if is_exact or plan.count == 1 else idempotence(self._iteration)
        runs_once = not is_limited and may_overlap.value == 0
        done = from_bits(0, i64) if runs_once else var("done", i64)
        starts = {done: from_bits(0, i64)} | {state.variable: state.start for state in states}
        entering = {variable: builder(start) for variable, start in starts.items()}
        prepare, chunk = builder.label, builder.name("chunk")
        builder.jump(chunk)
        builder.start(chunk)
        for variable in starts:
            builder.bind(variable, entering[variable] if runs_once else builder.name("state"))
        bodies = replaced(lshr(simplified(usable - done), plan.count.bit_length() - 1), {})
        if limit is not None:
            bodies = umin(bodies, limit)
        end = simplified(done + bodies * plan.count)
        builder.bind(self._end, builder(end))
        self._write_inner_loop(bodies, done)
        if is_exact and self._exits is not None:
            self._goes_on = replaced(self._goes_on, {self._end: usable})
        if runs_once:
            return
        finish, again = builder.name("finish"), builder.name("again")
        has_more = ule(plan.count, usable - self._end) if is_limited else ult(self._end, usable)
        builder.branch(has_more, again, finish)
        builder.start(again)
        nexts = {done: umin(self._end, usable - plan.count)}
        nexts |= {state.variable: self._finals[state.variable] for state in states}
        with builder.aside():
            incoming = {
                variable: [(entering[variable], prepare), (builder(nexts[variable]), again)] for variable in starts
            }
            builder.add_phis(chunk, incoming)
            builder.branch(const(1, i1) if is_limited else may_overlap, chunk, finish)
        builder.start(finish)

    def _write_body(self) -> Sequence[str]:
        """Writes the selected code with its staged accesses, and returns the next values of the carried variables."""
        builder, body = self._builder, self._body
        *masks, (instructions, results) = self._placed
        for (load, _), (own, (bits,)) in zip(body.loads, masks, strict=True):
            builder.extend(own)
            builder.bind(load.mask, bits)
            write_load(builder, load)
        builder.extend(instructions)
        for term, result in zip(masks_and_values(body.stores), results[len(body.plan.carried) :], strict=True):
            builder.bind(term, result)
        for mask in dict.fromkeys(store.mask for store in body.stores):
            write_stores(builder, mask, [store for store in body.stores if store.mask is mask])
        return results[: len(body.plan.carried)]

    def _write_inner_loop(self, bodies: Term, done: Term) -> None:
        """Writes a loop of so many bodies, which starts after `done` iterations, and then the final reductions."""
        builder, plan, iteration = self._builder, self._plan, self._iteration
        at_start = self._inductions_at(done)
        left = var("left", i64)
        advanced = {left: (bodies, from_bits(-1, i64))}
        for pointer, start, step, _ in iteration.streams.values():
            advanced[pointer] = simplified(start + step * done), simplified(step * plan.count)
        for variable, (_, step) in iteration.inductions.items():
            advanced[variable] = at_start[variable], simplified(step * from_bits(plan.count, step.type))
        advanced = {variable: pair for variable, pair in advanced.items() if variable in (*self._body.advanced, left)}
        first = {variable: builder(start) for variable, (start, _) in advanced.items()}
        first |= {carried.variable: builder(carried.start) for carried in plan.carried}
        chunk, loop, after = builder.label, builder.name("body"), builder.name("after")
        builder.jump(loop)
        builder.start(loop)
        builder.bind(left, builder.name("left"))
        results = self._write_body()
        nexts = {variable: builder(variable + step) for variable, (_, step) in advanced.items()}
        nexts |= {carried.variable: result for carried, result in zip(plan.carried, results, strict=True)}
        repeats = const(0, i1) if bodies.value == 1 else ne(left + from_bits(-1, i64), 0)
        incoming = {variable: [(value, chunk)] for variable, value in first.items()}
        if loop in builder.branch(repeats, loop, after, f"!llvm.loop {_ALIGNED}"):
            for variable, pairs in incoming.items():
                pairs.append((nexts[variable], builder.label))
        builder.add_phis(loop, incoming)
        builder.start(after)
        accumulators = [carried.variable for carried in plan.carried]
        lanes = {variable: var(f"{variable.name}_after", variable.type) for variable in accumulators}
        for variable, final in lanes.items():
            builder.bind(final, nexts[variable])
        for state in iteration.states:
            result = replaced(plan.results[state.variable], at_start | lanes)
            builder.bind(self._finals[state.variable], builder(result))


def _remainder_loop(cut: Cut, builder: Builder, edges: _Edges, names: Mapping[str, str]) -> list[Block]:
    """Returns the source's loop under new `names`, after a block that gathers the values that it resumes from."""
    header, latch = cut.labels[0], cut.labels[-1]
    gathering, resuming = [], []
    for node in cut.phis.values():
        resumed = builder.name("resumed")
        gathering.append(
            phi(resumed, node.type, [(values[node.name], label) for label, values in edges.resumptions.items()])
        )
        resuming.append(
            node.with_incoming([(resumed, edges.scalar), *(pair for pair in node.incoming if pair[1] == latch)])
        )
    blocks = [Block(edges.scalar, [*gathering, Instruction("", f"br label {names[header]}")])]
    for label in cut.labels:
        instructions = cut.function.blocks[label].instructions
        if label == header:
            instructions = [*resuming, *instructions[len(resuming) :]]
        blocks.append(Block(names[label], [instruction.renamed(names) for instruction in instructions]))
    return blocks


def _packed_loop(choice: Choice, prefix: str) -> list[Block]:
    """Returns the blocks that replace a loop. The first has the header's label, and the last leaves the loop."""
    cut, builder = choice.cut, Builder(prefix)
    function, header, latch = cut.function, cut.labels[0], cut.labels[-1]
    values = [member.name for member in cut.members if member.name]
    names = {name: builder.name("scalar") for name in (*cut.labels, *values)}
    entering = {node.name: builder.name("start") for node in cut.phis.values()}
    setup, scalar, join = (builder.name(role) for role in ("setup", "remainder", "join"))
    builder.start(header)
    for node in cut.phis.values():
        builder.extend([phi(entering[node.name], node.type, [pair for pair in node.incoming if pair[1] != latch])])
    builder.jump(setup)
    builder.start(setup)
    _bind_inputs(builder, cut, entering)
    edges = _Edges(scalar, join, {}, {})
    if cut.terms.repeats is None:
        can_fail, results = _write_once(builder, choice.versions[0].body, scalar)
        edges.exits[builder.label] = results
        builder.jump(join)
        if can_fail:
            edges.resumptions[setup] = entering
    else:
        for version in choice.versions[:-1]:
            otherwise = builder.name("otherwise")
            with builder.aside():
                _LoopWriter(cut, version, builder, edges, entering).write(otherwise)
            builder.start(otherwise)
        _LoopWriter(cut, choice.versions[-1], builder, edges, entering).write(scalar)
    (exit_label,) = set(function.blocks[latch].successors) - {header}
    blocks = _located(builder.blocks, cut)
    if edges.resumptions:
        blocks += _remainder_loop(cut, builder, edges, names | {exit_label: join})
    phis = []
    for place, name in enumerate(cut.outputs):
        incoming = [(names[name], names[latch])] if edges.resumptions else []
        incoming += [(outputs[place], label) for label, outputs in edges.exits.items()]
        phis.append(phi(name, function.type_of(name), incoming))
    return [*blocks, Block(join, [*phis, Instruction("", f"br label {exit_label}")])]


def check_writable(choice: Choice) -> None:
    """Raises UnsupportedError if the code around the body cannot be written."""
    if choice.cut.is_loop:
        _packed_loop(choice, "%")
    else:
        _packed_block(choice, choice.cut.function.blocks[choice.cut.labels[0]], "%")


def versioned(function: Definition, choices: Sequence[Choice]) -> Definition:
    """Puts each choice's code into the function. The choices may not overlap, and a block's must be in order."""
    prefix, blocks = function.fresh_prefix(), {label: [block] for label, block in function.blocks.items()}
    for number, choice in enumerate(choices):
        labels = choice.cut.labels
        if not choice.cut.is_loop:
            *before, last = blocks[labels[0]]
            blocks[labels[0]] = [*before, *_packed_block(choice, last, f"{prefix}{number}.")]
        else:
            blocks |= {label: [] for label in labels} | {labels[-1]: _packed_loop(choice, f"{prefix}{number}.")}
    changed = {choice.cut.labels[-1] for choice in choices}
    tails = {label: blocks[label][-1].label for label in changed}
    result, buffers = [], list[Instruction]()
    for block in (block for group in blocks.values() for block in group):
        rest = []
        for instruction in block.instructions[len(block.phis) :]:
            if instruction.opcode == "alloca" and instruction.name.startswith(prefix):
                buffers.append(instruction)  # A buffer belongs in the entry block, where it is allocated only once.
            else:
                rest.append(instruction)
        # A phi of the source's must name the block that now ends what its predecessor ended.
        phis = [node.renamed(tails) for node in block.phis] if block.label in function.blocks else block.phis
        result.append(Block(block.label, [*phis, *rest]))
    entry = Block(result[0].label, [*buffers, *result[0].instructions])
    return function.with_blocks([entry, *result[1:]])
