"""Cuts out the innermost loops and the runs of a block that may be worth packing, and reads each as terms."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from eqsel.rules.vectorise.loop import FEWEST_ADDENDS, FEWEST_STORES, Carried, Loop, Origin, with_integers
from eqsel.terms import Term, UnsupportedError, mem, memory, var

from ..ir import flow
from ..ir.instruction import Instruction
from ..ir.module import Block, Definition, Module
from .reading import context, excerpt, input_type, is_hint, leading_tokens, obstacle, used_outside

_CONTEXT_OPCODES = ("getelementptr", "zext", "sext", "trunc", "add", "sub", "mul", "shl", "lshr", "ashr", "and", "or")
_IN_BLOCKS = (
    *(*_CONTEXT_OPCODES, "xor", "udiv", "sdiv", "urem", "srem", "icmp", "fcmp", "select", "freeze", "load", "store"),
    *("fadd", "fsub", "fmul", "fdiv", "fneg", "sitofp", "uitofp", "fptosi", "fptoui", "fpext", "fptrunc", "bitcast"),
)
_PURE_INTRINSICS = (
    *("abs", "smin", "smax", "umin", "umax", "fshl", "fshr", "bswap"),
    *("fmuladd", "fabs", "uadd", "usub", "sadd", "ssub"),
)
_VECTORISE_HINT = '!"llvm.loop.vectorize.'
_ONLY_ENABLES = ['!"llvm.loop.vectorize.enable"', "i1 true"]
_FEWEST_INSTRUCTIONS, _MOST_INSTRUCTIONS = 32, 2500


@dataclass(frozen=True, eq=False)
class Cut:
    """Some of a function's instructions, and what they do as terms."""

    function: Definition
    labels: Sequence[str]
    members: Sequence[Instruction]
    terms: Loop
    inputs: Mapping[Term, tuple[str, str]]  # Each invariant variable has this type and value in the IR.
    outputs: Sequence[str]  # The rest of the function uses these values.
    phis: Mapping[Term, Instruction]  # Each carried variable comes from this phi.
    trips: int = 1  # The terms stand for this many iterations.

    @property
    def is_loop(self) -> bool:
        return self.members[-1].opcode == "br"


def _origin(module: Module, function: Definition, value: str) -> Origin:
    """Says what kind of object a pointer points to, which decides what it may alias."""
    if value in function.parameters:
        return "private" if "noalias" in function.parameters[value].split() else "argument"
    if value in function.definers:
        return "private" if function.definers[value].opcode == "alloca" else "unknown"
    keywords = leading_tokens(module, value)
    if "constant" in keywords:
        return "constant"
    return "global" if "global" in keywords else "unknown"


def _slice(
    function: Definition, values: Iterable[str], within: Mapping[str, Instruction], *, past_loads: bool
) -> set[str]:
    """Finds the instructions `within` that the values depend on. It may stop at loads."""
    found: set[str] = set()
    pending = list(values)
    for value in pending:
        if value in within and value not in found:
            found.add(value)
            if past_loads or within[value].opcode != "load":
                pending += function.operands(within[value])
    return found


def _in_addresses(function: Definition, instructions: Sequence[Instruction]) -> set[str]:
    """Names the instructions that compute the address of a load or a store among them."""
    named = {instruction.name: instruction for instruction in instructions}
    accesses = (instruction for instruction in instructions if instruction.opcode in ("load", "store"))
    last_operands = (value for access in accesses for value in function.operands(access)[-1:])
    return _slice(
        function, (value for value in last_operands if function.type_of(value) == "ptr"), named, past_loads=False
    )


def _is_offset(instruction: Instruction) -> bool:
    return instruction.opcode == "getelementptr"


def _has_provenance(members: Iterable[Instruction]) -> bool:
    """In LLVM IR, an access must be in the object of the pointer that it is offset from. Casts hide that pointer."""
    return not any(token in ("ptrtoint", "inttoptr") for member in members for token in member.tokens)


def _read(
    module: Module, function: Definition, blocks: Sequence[Block], outputs: Sequence[tuple[str, str]], inside: set[str]
) -> tuple[Sequence[Term], Term, dict[Term, tuple[str, str]], dict[Term, Origin]]:
    """Reads blocks as terms. Returns the outputs, the final memory, the inputs, and the origins of the pointers.

    `inside` names the cut's own instructions, which are never read as context.
    """

    def is_context(maker: Instruction) -> bool:
        """What another loop computes is taken as it comes, since that loop may be replaced too."""
        loop = flow.innermost_loops(function).get(function.homes[maker.name])
        is_around = loop is None or blocks[0].label in loop.labels
        return is_around and maker.name not in inside and maker.opcode in _CONTEXT_OPCODES and "<" not in maker.text

    members = [member for block in blocks for member in block.instructions]
    used = [*(value for member in members for value in function.operands(member)), *(value for _, value in outputs)]
    before = context(function, used, is_context)
    offsets = _in_addresses(function, [*before, *members])

    def prepared(instructions: Iterable[Instruction]) -> Iterator[Instruction]:
        """A disjoint `or` in an address is read as the sum that it is."""
        for instruction in instructions:
            if instruction.name in offsets and instruction.text.startswith("or disjoint "):
                yield replace(instruction, text="add " + instruction.text.removeprefix("or disjoint "))
            elif not is_hint(instruction):
                yield instruction

    body = [Block(label, list(prepared(own))) for label, own in blocks]
    body[0] = Block(body[0].label, [*prepared(before), *body[0].instructions])
    try:
        written = excerpt(module, function, body, outputs, tables=True)
        read = written.function
    except UnsupportedError:
        written = excerpt(module, function, body, outputs)
        read = written.function
    results = list(with_integers(read.results))
    final = results.pop() if results[-1].type is mem else memory
    variables = with_integers([parameter.variable for parameter in read.parameters])
    types = [input_type(function, value) for value in written.inputs]
    inputs = dict(zip(variables, zip(types, written.inputs, strict=True), strict=True))
    if any("addrspace" in type_ for type_ in types) or len(results) != len(outputs):
        raise UnsupportedError("it uses a value of an unusual kind")
    pointers = {variable: value for variable, (type_, value) in inputs.items() if type_ == "ptr"}
    origins = {variable: _origin(module, function, value) for variable, value in pointers.items()}
    if not _has_provenance(members):
        origins = {}
    return tuple(results), final, inputs, origins


def _check_shape(module: Module, function: Definition, loop: flow.Loop, members: Sequence[Instruction]) -> None:
    for instruction in members:
        if reason := obstacle(instruction):
            raise UnsupportedError(reason)
        if "<" in instruction.text:
            raise UnsupportedError("it is on vectors already")
    exits = [label for label in loop.labels if not set(function.blocks[label].successors) <= set(loop.labels)]
    back_edge = function.blocks[loop.labels[-1]].instructions[-1]
    if len(loop.latches) > 1 or exits != loop.latches or back_edge.opcode != "br":
        raise UnsupportedError("it does not have just one exit, at its end")
    if len(members) > _MOST_INSTRUCTIONS:
        raise UnsupportedError("it is too long")
    for hint in map(module.node, module.node(back_edge.attachment("!llvm.loop")).values()):
        if hint.get("0") == '!"llvm.loop.isvectorized"':
            raise UnsupportedError("LLVM has vectorised it already")
        if hint.get("0", "").startswith(_VECTORISE_HINT) and [*hint.values()] != _ONLY_ENABLES:
            raise UnsupportedError("a pragma says how to vectorise it")


def _values_of(phi: Instruction, latch: str) -> tuple[str, str, str]:
    """Names a phi, its first value and its next value. If it has several first values, the phi stands for them."""
    starts = {value for value, label in phi.incoming if label != latch}
    following = next(value for value, label in phi.incoming if label == latch)
    return phi.name, starts.pop() if len(starts) == 1 else phi.name, following


def loop_cut(module: Module, function: Definition, loop: flow.Loop) -> Cut:
    """Raises UnsupportedError, with the reason, for a loop that cannot be read."""
    blocks = [function.blocks[label] for label in loop.labels]
    members = [instruction for block in blocks for instruction in block.instructions]
    _check_shape(module, function, loop, members)
    phis, back_edge, latch = blocks[0].phis, members[-1], loop.labels[-1]
    blocks[0] = Block(loop.header, blocks[0].instructions[len(phis) :])
    blocks[-1] = Block(latch, blocks[-1].instructions[:-1])
    outputs = used_outside(function, members)
    wanted = [("i1", back_edge.tokens[2]), *((function.type_of(name), name) for name in outputs)]
    wanted += [(phi.type, value) for phi in phis for value in _values_of(phi, latch)]
    (test, *results), final, inputs, origins = _read(
        module, function, blocks, wanted, {member.name for member in members}
    )
    carried, triples = [], results[len(outputs) :]
    for phi, variable, start, following in zip(phis, triples[::3], triples[1::3], triples[2::3], strict=True):
        if start is variable:  # It starts from different values on different ways in.
            start = var(f"{variable.name}_start", variable.type)
            inputs[start] = phi.type, phi.name
        origins.pop(variable, None)
        del inputs[variable]
        carried.append(Carried(variable, start, following))
    repeats = test if back_edge.labels[0] == loop.header else ~test
    offsets = [*members, *context(function, [value for member in members for value in member.locals], _is_offset)]
    is_in_bounds = all("inbounds" in member.tokens for member in offsets if _is_offset(member))
    terms = Loop(final, results[: len(outputs)], carried, repeats, origins, _has_provenance(members), is_in_bounds)
    return Cut(function, loop.labels, members, terms, inputs, outputs, dict(zip(triples[::3], phis, strict=True)))


def _fits_a_block(instruction: Instruction) -> bool:
    intrinsic = instruction.callee.removeprefix("@llvm.").partition(".")[0]
    if (instruction.opcode not in _IN_BLOCKS and intrinsic not in _PURE_INTRINSICS) or obstacle(instruction):
        return False
    type_ = instruction.type or instruction.tokens[1]  # A store goes by the type of what it stores.
    return not type_.startswith(("<", "{", "["))


def _runs(function: Definition, block: Block) -> Iterator[list[Instruction]]:
    """Splits a block into runs. One ends at what cannot be read, and where an address is loaded after a store."""
    run: list[Instruction] = []
    addresses, has_stored = _in_addresses(function, block.instructions), False
    for instruction in block.instructions:
        is_late_address = has_stored and instruction.opcode == "load" and instruction.name in addresses
        fits = _fits_a_block(instruction)
        if is_late_address or not fits:
            yield run
            run, has_stored = [], False
        if fits:
            run.append(instruction)
            has_stored |= instruction.opcode == "store"


def _places_of_stores(run: Sequence[Instruction]) -> list[int]:
    return [place for place, instruction in enumerate(run) if instruction.opcode == "store"]


def _block_cut(module: Module, function: Definition, label: str, run: Sequence[Instruction]) -> Cut:
    """A value that is used after the run is left to LLVM, unless it is a long sum or is loaded after a store."""
    named, outputs = {member.name: member for member in run if member.name}, []
    stores = _places_of_stores(run)
    loads = {member.name for member in run if member.opcode == "load"}
    late_loads = {member.name for member in run[stores[0] :] if member.opcode == "load"} if stores else set()
    address_loads = loads & _in_addresses(function, run)
    kept = _slice(function, address_loads, named, past_loads=True)
    for name in used_outside(function, run):
        needs = _slice(function, [name], named, past_loads=True)
        if name not in kept and (needs & late_loads or len(needs & loads - address_loads) >= FEWEST_ADDENDS):
            outputs.append(name)
        else:
            kept |= needs
    if len(stores) < FEWEST_STORES and not outputs:
        raise UnsupportedError("it has nothing to pack")
    body = [Block(label, [member for member in run if member.name not in address_loads])]
    results, final, inputs, origins = _read(
        module, function, body, [(named[name].type, name) for name in outputs], {*named}
    )
    if any(named[name].type == "ptr" for name in outputs) or not kept.isdisjoint(outputs):
        raise UnsupportedError("its results are needed too early")
    members = [member for member in run if member.name not in kept]
    terms = Loop(final, results, pointers=origins, has_provenance=_has_provenance(run))
    return Cut(function, [label], members, terms, inputs, outputs, {})


def block_cuts(module: Module, function: Definition, block: Block) -> Iterator[Cut]:
    if len(block.instructions) < _FEWEST_INSTRUCTIONS:
        return
    for run in _runs(function, block):
        stores = _places_of_stores(run)
        if len(stores) >= FEWEST_STORES:
            run = run[: stores[-1] + 1]
        if _FEWEST_INSTRUCTIONS <= len(run) <= _MOST_INSTRUCTIONS:
            try:
                yield _block_cut(module, function, block.label, run)
            except UnsupportedError:
                continue
