"""Turns a choice of covers into operations, each with the other variants that the allocator may prefer."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from eqsel.targets.convention import Port
from eqsel.targets.operands import MEMORY, Immediate
from eqsel.targets.target import Target
from eqsel.terms.term import Term

from .choice import Choice, Option, needed
from .operation import Applied, Operation, Read, Value
from .options import Covering
from .rows import Rows


@dataclass
class Builder:
    target: Target
    problem: Covering
    options: Sequence[Sequence[Option]]  # the feasible ones
    choice: Choice
    is_loop: bool
    _values: dict[int, Value] = field(default_factory=dict)

    def goals(self, inputs: Sequence[Port]) -> tuple[Value, ...]:
        choice, values = self.choice, self._values
        order = needed(choice, self.problem.roots) or []
        used = {(option.work, option.tag) for item in order if (option := choice[item])}
        outputs_used = Counter(work for work, _ in used)
        made: dict[int, Operation] = {}
        rows = Rows(inputs)
        for item in order:
            option, form = choice[item], self.problem.items[item][1]
            assert option is not None
            work = self.problem.works[option.work]
            if isinstance(work, Port):
                values[item] = Value(work)
            elif form.bank or form is MEMORY:
                if option.work not in made:
                    operation = self._operation(option)
                    assert operation is not None
                    if operation.tied is not None and not option.tag and outputs_used[option.work] == 1:
                        operation = replace(operation, variants=tuple(self._variants(item, operation)))
                    if spare := operation.instruction.rows:
                        operation = replace(operation, reads=rows.placed(operation.reads, spare))
                    made[option.work] = operation if self.is_loop else self._with_own_constant(operation)
                values[item] = Value(made[option.work], option.tag)
        return tuple(values[root] for root in self.problem.roots)

    def _with_own_constant(self, operation: Operation) -> Operation:
        """Making a constant again, to be overwritten, costs no more than copying it."""
        if operation.tied is None or any(each.tied is None for each in operation.variants):
            return operation
        read = operation.reads[operation.tied]
        source = read.value.source
        is_constant = isinstance(source, Operation) and not source.reads and not source.instruction.clobbers
        if not isinstance(source, Operation) or not is_constant or self.target.usage(source.instruction).ops > 1:
            return operation
        own = read._replace(value=Value(replace(source), read.value.output))
        is_shared = any(each.reads[each.tied or 0].value != read.value for each in operation.variants)
        return (
            operation
            if is_shared
            else Operation(operation.applied, tuple(own if each is read else each for each in operation.reads))
        )

    def _variants(self, item: int, chosen: Operation) -> Iterator[Operation]:
        first, usage = chosen.instruction, self.target.usage
        for option in self.options[item]:
            work = self.problem.works[option.work]
            if isinstance(work, Port) or option.tag or option is self.choice[item] or not work[0].syntax:
                continue
            other = work[0]
            is_no_worse = usage(other).ops <= usage(first).ops and usage(other).latency <= usage(first).latency
            if (
                is_no_worse
                and first.outputs[0].form in other.outputs[0].form.satisfies
                and {*other.clobbers} <= {*first.clobbers}
            ):
                for variant in self._operations(option):
                    if {read.value for read in variant.reads} == {read.value for read in chosen.reads}:
                        yield variant

    def _operations(self, option: Option) -> Iterator[Operation]:
        """An option as it stands, or with each option for its one addressing operand."""
        addressing = [
            need for need in option.needs if not self.problem.items[need][1].bank and need not in self._values
        ]
        trials = [{addressing[0]: each} for each in self.options[addressing[0]]] if len(addressing) == 1 else [{}]
        for trial in trials:
            if (operation := self._operation(option, trial)) is not None:
                yield operation

    def _operation(self, option: Option, instead: Mapping[int, Option] = {}) -> Operation | None:
        """None if it reads a value that is not among those computed so far."""
        reads: list[Read] = []
        try:
            applied = self._applied(option, instead, reads)
        except KeyError:
            return None
        return Operation(applied, tuple(reads))

    def _applied(self, option: Option | None, instead: Mapping[int, Option], reads: list[Read]) -> Applied:
        """Its reads are added to those given."""
        assert option is not None
        work, needs = self.problem.works[option.work], iter(option.needs)
        assert not isinstance(work, Port)
        arguments: list[Term | Applied | int] = []
        for operand, term in zip(work[0].operands, work[1], strict=True):
            if isinstance(operand.form, Immediate):
                arguments.append(term)
            elif operand.form.bank or operand.form is MEMORY:
                arguments.append(len(reads))
                reads.append(Read(self._values[next(needs)], operand.form, term.type, operand.register))
            else:
                need = next(needs)
                arguments.append(self._applied(instead.get(need) or self.choice[need], instead, reads))
        return Applied(work[0], tuple(arguments))
