"""Turns a choice of covers into operations, each with the other variants that the allocator may prefer."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from eqsel.targets.convention import Port
from eqsel.targets.operands import MEMORY, Immediate, Register
from eqsel.targets.target import Target
from eqsel.terms.term import Term

from .choice import Choice, Option, Options, chosen
from .operation import Applied, Operation, Read, Value
from .options import Covering
from .rows import Rows


@dataclass
class Builder:
    target: Target
    problem: Covering
    options: Options  # Only the feasible options are here.
    choice: Choice
    is_loop: bool
    _values: dict[int, Value] = field(default_factory=dict)

    def goals(self, inputs: Sequence[Port], outputs: Sequence[Port]) -> tuple[Value, ...]:
        """Builds an operation for each chosen instruction, and returns the values that the function must give."""
        values, options = self._values, chosen(self.choice, self.problem.roots)
        used = {(option.candidate, option.output) for option in options.values()}
        outputs_used = Counter(candidate for candidate, _ in used)
        made: dict[int, Operation] = {}
        rows = Rows(inputs)
        for need, option in options.items():
            candidate, (_, form) = self.problem.candidates[option.candidate], self.problem.needs[need]
            if isinstance(candidate, Port):
                values[need] = Value(candidate)
            elif form.bank or form is MEMORY:
                if option.candidate not in made:
                    operation = self._operation(option)
                    assert operation is not None
                    if operation.tied is not None and not option.output and outputs_used[option.candidate] == 1:
                        operation = replace(operation, variants=tuple(self._variants(need, operation)))
                    if operation.instruction.rows:
                        operation = rows.placed(operation, self._returned(option.candidate, outputs))
                    made[option.candidate] = operation if self.is_loop else self._with_own_constant(operation)
                values[need] = Value(made[option.candidate], option.output)
        return tuple(values[root] for root in self.problem.roots)

    def _returned(self, candidate: int, outputs: Sequence[Port]) -> dict[int, str]:
        """Names the register that each of a candidate's outputs is returned in, if it is."""
        return {
            option.output: port.location.name
            for root, port in zip(self.problem.roots, outputs, strict=True)
            if (option := self.choice[root]) and option.candidate == candidate and isinstance(port.location, Register)
        }

    def _with_own_constant(self, operation: Operation) -> Operation:
        """Rematerialises a constant that the operation overwrites, which costs no more than a copy."""
        if operation.tied is None or any(variant.tied is None for variant in operation.variants):
            return operation
        read = operation.reads[operation.tied]
        source = read.value.source
        if not isinstance(source, Operation) or source.reads or source.instruction.clobbers:
            return operation
        could_overwrite_another = any(other.reads[other.tied or 0].value != read.value for other in operation.variants)
        if could_overwrite_another or self.target.usage(source.instruction).ops > 1:
            return operation
        own = read._replace(value=Value(replace(source), read.value.output))
        return Operation(operation.applied, tuple(own if other is read else other for other in operation.reads))

    def _variants(self, need: int, operation: Operation) -> Iterator[Operation]:
        """Yields the other ways to meet a need that read the same values and cost no more."""
        first, usage = operation.instruction, self.target.usage
        for option in self.options.rows[need]:
            candidate = self.problem.candidates[option.candidate]
            if isinstance(candidate, Port) or option.output or option is self.choice[need] or not candidate[0].syntax:
                continue
            other = candidate[0]
            is_no_worse = usage(other).ops <= usage(first).ops and usage(other).latency <= usage(first).latency
            has_the_class = first.outputs[0].form in other.outputs[0].form.satisfies
            if is_no_worse and has_the_class and {*other.clobbers} <= {*first.clobbers}:
                for variant in self._operations(option):
                    if {read.value for read in variant.reads} == {read.value for read in operation.reads}:
                        yield variant

    def _operations(self, option: Option) -> Iterator[Operation]:
        """Builds an option as it stands, or with each option for its one addressing operand."""
        addressing = [
            need for need in option.needs if not self.problem.needs[need][1].bank and need not in self._values
        ]
        trials: list[dict[int, Option]] = [{}]
        if len(addressing) == 1:
            trials = [{addressing[0]: alternative} for alternative in self.options.rows[addressing[0]]]
        for trial in trials:
            if (operation := self._operation(option, trial)) is not None:
                yield operation

    def _operation(self, option: Option, instead: Mapping[int, Option] = {}) -> Operation | None:
        """Returns None if the option reads a value that has not been computed so far."""
        reads: list[Read] = []
        try:
            applied = self._applied(option, instead, reads)
        except KeyError:
            return None
        return Operation(applied, tuple(reads))

    def _applied(self, option: Option | None, instead: Mapping[int, Option], reads: list[Read]) -> Applied:
        """Fills in an option's operands, and appends the values that it reads to `reads`."""
        assert option is not None
        candidate, needs = self.problem.candidates[option.candidate], iter(option.needs)
        assert not isinstance(candidate, Port)
        instruction, terms = candidate
        arguments: list[Term | Applied | int] = []
        for operand, term in zip(instruction.operands, terms, strict=True):
            if isinstance(operand.form, Immediate):
                arguments.append(term)
            elif operand.form.bank or operand.form is MEMORY:
                arguments.append(len(reads))
                reads.append(Read(self._values[next(needs)], operand.form, term.type, operand.register))
            else:
                need = next(needs)
                arguments.append(self._applied(instead.get(need) or self.choice[need], instead, reads))
        return Applied(instruction, tuple(arguments))
