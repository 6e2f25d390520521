"""Turns guards into changes of EXEC, the mask of a wave's active threads.

A guard narrows EXEC, and its end restores a copy. A wave with no thread left jumps to that end if the guard is long,
or holds something that would act without any.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count

from eqsel.terms import UnsupportedError, i1

from ..machine_code import MachineInstruction, MachineOperand, Token, Use, machine_code
from ..operands import Register
from ..threads import END, GUARD
from .dual_issue import registers_in, results_of

_WORTH_A_BRANCH = 24  # A guard of this many instructions is skipped.
_IGNORING_EXEC = ("s_load", "s_barrier")


@dataclass
class _Guard:
    conditions: Sequence[MachineOperand]
    start: int  # This is the place of its marker, and `end` that of the marker that ends it.
    end: int = 0
    body: list["_Guard | MachineInstruction"] = field(default_factory=list)


def _nested(code: Sequence[MachineInstruction]) -> list[_Guard | MachineInstruction]:
    """Turns the markers in straight code into a tree of guards."""
    open_ = [_Guard((), 0)]
    for place, line in enumerate(code):
        if line.opcode == GUARD:
            open_[-1].body.append(guard := _Guard(line.operands, place))
            open_.append(guard)
        elif line.opcode == END:
            open_.pop().end = place
        else:
            open_[-1].body.append(line)
    return open_[0].body


def _is_read_later(mask: str, code: Sequence[MachineInstruction]) -> bool:
    for line in code:
        results = results_of(line)
        if mask in registers_in(line.operands[len(results) :]):
            return True
        if mask in registers_in(results):
            return False
    return False


def _within(active: Token, condition: MachineOperand) -> list[MachineInstruction]:
    """Sets EXEC to those of the `active` threads for which a condition holds."""
    operation = "and_not1" if "!" in condition.tokens else "and"
    return machine_code(f"s_{operation}_b32 exec_lo, $active, $mask", active=active, mask=condition.uses[0])


class _Lowering:
    def __init__(self, code: Sequence[MachineInstruction], spare_masks: Sequence[Register]) -> None:
        self._code, self._spare_masks, self._labels = code, spare_masks, count(1)
        self.lines: list[MachineInstruction] = []

    def _fused(self, guard: _Guard, condition: MachineOperand) -> MachineInstruction | None:
        """Removes the comparison that has just made a condition, and returns its form that sets EXEC itself.

        It returns None if there is no such comparison, or if anything but the guard reads the condition.
        """
        mask = str(condition.uses[0])
        is_alone = sum(mask == str(other.uses[0]) for other in guard.conditions) == 1
        if "!" in condition.tokens or not is_alone or _is_read_later(mask, self._code[guard.start + 1 :]):
            return None
        for place in reversed(range(len(self.lines))):
            line = self.lines[place]
            if not line.opcode.startswith("v_cmp_"):
                break
            if line.operands[0].text == mask:
                del self.lines[place]
                return MachineInstruction(line.opcode.replace("v_cmp_", "v_cmpx_"), line.operands[1:])
        return None

    def _narrow(self, guard: _Guard, saved: Use | None) -> None:
        """Leaves active just the threads that pass a guard. If there is a register `saved`, it gets the old mask."""
        fused = {condition: self._fused(guard, condition) for condition in guard.conditions}
        masks = [condition for condition, line in fused.items() if line is None]
        if saved and masks and "!" not in masks[0].tokens:
            self.lines += machine_code("s_and_saveexec_b32 $saved, $mask", saved=saved, mask=masks.pop(0).uses[0])
        elif saved:
            self.lines += machine_code("s_mov_b32 $saved, exec_lo", saved=saved)
        for condition in masks:
            self.lines += _within("exec_lo", condition)
        self.lines += filter(None, fused.values())

    def _restore_and_narrow(self, guard: _Guard, saved: Use) -> None:
        """Goes from one guard straight into the next, as from a `then` to its `else`."""
        first, *rest = guard.conditions
        self.lines += _within(saved, first)
        self._narrow(_Guard(rest, guard.start), None)

    def run(self, body: Sequence[_Guard | MachineInstruction], depth: int = 0) -> None:
        """Whatever follows a body restores EXEC for itself, so a guard that ends the body need not."""
        is_saved = is_narrowed = False
        for place, item in enumerate(body):
            if not isinstance(item, _Guard):
                if is_narrowed and item.opcode != "s_endpgm":
                    self.lines += machine_code("s_mov_b32 exec_lo, $saved", saved=self._saved_at(depth))
                self.lines.append(item)
                is_narrowed = False
                continue
            if is_narrowed:
                self._restore_and_narrow(item, self._saved_at(depth))
            else:
                rest = body[place + 1 :]
                must_save = not is_saved and any(isinstance(more, _Guard) or more.opcode != "s_endpgm" for more in rest)
                self._narrow(item, self._saved_at(depth) if must_save else None)
                is_saved |= must_save
            self._run_guard(item, depth)
            is_narrowed = True

    def _run_guard(self, guard: _Guard, depth: int) -> None:
        inside = self._code[guard.start + 1 : guard.end]
        own = (line for line in guard.body if not isinstance(line, _Guard))
        if len(inside) < _WORTH_A_BRANCH and not any(line.opcode.startswith(_IGNORING_EXEC) for line in own):
            self.run(guard.body, depth + 1)
            return
        label = next(self._labels)
        self.lines += machine_code(f"s_cbranch_execz {label}f")
        self.run(guard.body, depth + 1)
        self.lines.append(MachineInstruction(f"{label}:"))

    def _saved_at(self, depth: int) -> Use:
        if depth >= len(self._spare_masks):
            raise UnsupportedError("its branches are nested too deeply for the scalar registers")
        return Use(self._spare_masks[depth], i1)


def with_guards_lowered(code: Sequence[MachineInstruction], masks: Sequence[Register]) -> list[MachineInstruction]:
    """Replaces the guards' markers. The copies of EXEC go in those of the `masks` that the code does not use."""
    used = {name for line in code for name in registers_in(line.operands)}
    lowering = _Lowering(code, [mask for mask in masks if mask.name not in {*used, "vcc_lo"}])
    lowering.run(_nested(code))
    return lowering.lines
