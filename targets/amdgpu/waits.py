"""Adds the waits that the hardware leaves to the program, and the waits and cache operations of each fence.

Counters say how many accesses are unfinished: `vmcnt` counts vector loads, `vscnt` vector stores, and `lgkmcnt` scalar
loads and accesses to the LDS. Accesses of one kind finish in order, so the later ones need not be waited for.
"""

from collections.abc import Iterable, Iterator, Sequence

from ..machine_code import MachineInstruction, machine_code
from ..threads import ORDER
from .dual_issue import is_access, registers_in, results_of
from .generations import Generation

_TRANSCENDENTALS = ("v_rcp_", "v_rsq_", "v_sqrt_", "v_exp_", "v_log_", "v_sin_", "v_cos_")
_TRANSCENDENTAL = "depctr"  # RDNA3 may not read such a result too soon, which is tracked as one more counter.
_MEMORY = ("vmcnt", "lgkmcnt", "vscnt")
_ANY, _UNORDERED = "any access", "an access that may finish out of order"
_LARGEST_COUNT = 15
_SEEN_BY_OTHERS = ("global_", "flat_")

_Pending = dict[tuple[str, str], int]
"""Maps a counter and a register that is still being written to the number of later accesses on that counter."""


def _counters(gpu: Generation, line: MachineInstruction) -> list[str]:
    """Lists the counters that an instruction adds to."""
    if line.opcode.startswith(_TRANSCENDENTALS):
        return [_TRANSCENDENTAL] if gpu.is_rdna else []
    if not is_access(line):
        return []
    if line.opcode.startswith(("s_", "ds_")):
        return ["lgkmcnt"]
    vector = "vmcnt" if results_of(line) or not gpu.is_rdna else "vscnt"
    return [vector, "lgkmcnt"] if line.opcode.startswith("flat_") else [vector]


def _is_shared_write(line: MachineInstruction) -> bool:
    return line.opcode.startswith(_SEEN_BY_OTHERS) and "_load_" not in line.opcode


def _may_acquire_writes(line: MachineInstruction) -> bool:
    """Tells whether a fence after this instruction may let the wave see writes that its cache has missed."""
    return _is_shared_write(line) or line.names("glc") or "_rtn_" in line.opcode or "atomic" in line.note


class _Waits:
    def __init__(self, gpu: Generation, code: Sequence[MachineInstruction], is_kernel: bool) -> None:
        self._gpu, self._code, self._is_kernel = gpu, code, is_kernel
        self._pending: _Pending = {} if is_kernel else {("vscnt", _ANY): 0}  # The caller's stores may be under way.
        self._at_labels: dict[str, _Pending] = {}

    def _wait(self, keys: Iterable[tuple[str, str]]) -> Iterator[MachineInstruction]:
        """Yields the waits after which the accesses with these keys have finished."""
        limits: dict[str, int] = {}
        for counter, what in keys:
            if (counter, what) in self._pending:
                is_ordered = (counter, _UNORDERED) not in self._pending and counter != _TRANSCENDENTAL
                later = min(self._pending[counter, what], _LARGEST_COUNT) if is_ordered else 0
                limits[counter] = min(later, limits.get(counter, later))
        self._pending = {key: later for key, later in self._pending.items() if later < limits.get(key[0], later + 1)}
        if counts := [f"{counter}({limits[counter]})" for counter in _MEMORY[:2] if counter in limits]:
            yield from machine_code(f"s_waitcnt {' '.join(counts)}")
        if "vscnt" in limits:
            yield from machine_code("s_waitcnt_vscnt null, 0")
        if _TRANSCENDENTAL in limits:
            yield from machine_code("s_waitcnt_depctr 0xfff")

    def _issue(self, line: MachineInstruction) -> None:
        """Records the accesses that an instruction starts."""
        written = registers_in(results_of(line))
        for counter in _counters(self._gpu, line):
            if written or self._gpu.is_rdna:  # The first generation's stores are not known to finish in order.
                self._pending = {key: later + (key[0] == counter) for key, later in self._pending.items()}
            self._pending |= {(counter, what): 0 for what in (*written, _ANY)}
            if line.opcode.startswith(("s_", "flat_")):
                self._pending[counter, _UNORDERED] = 0

    def _needs(self, line: MachineInstruction) -> list[tuple[str, str]]:
        """Lists the keys of the accesses that must finish before an instruction."""
        if line.opcode == "s_setpc_b64":
            return [(counter, _ANY) for counter in (*_MEMORY[:2], _TRANSCENDENTAL)]
        needs = [(counter, name) for name in registers_in(line.operands) for counter in (*_MEMORY, _TRANSCENDENTAL)]
        # A scalar load could otherwise read what a later store writes.
        return [*needs, ("lgkmcnt", "scalar load")] if _is_shared_write(line) else needs

    def _fence(self, place: int) -> Iterator[MachineInstruction]:
        """Yields the code for a fence. A block may span two compute units with an L0 cache each, under one L1."""
        ordering, scope = (operand.text for operand in self._code[place].operands)
        if scope in ("thread", "wave"):
            return
        yield from self._wait((counter, _ANY) for counter in _MEMORY)
        if ordering == "release":
            return
        if scope != "block":
            yield from machine_code("buffer_gl1_inv", "buffer_gl0_inv")
        elif not self._is_kernel or self._may_read_stale_data(place):
            yield from machine_code("buffer_gl0_inv")

    def _may_read_stale_data(self, fence: int) -> bool:
        """Every wave of a block runs this code, so a barrier orders only the writes that come before it here."""
        loads_follow = any(line.opcode.startswith(("global_load", "flat_load")) for line in self._code[fence:])
        return loads_follow and any(map(_may_acquire_writes, self._code[:fence]))

    def lines(self) -> Iterator[MachineInstruction]:
        for place, line in enumerate(self._code):
            if line.opcode == ORDER:
                yield from self._fence(place)
                continue
            yield from self._wait(self._needs(line))
            yield line._replace(note=())
            self._issue(line)
            if line.opcode.startswith("s_load"):
                self._pending["lgkmcnt", "scalar load"] = 0
            elif line.opcode.startswith("buffer_store"):
                yield from machine_code("s_waitcnt expcnt(0)")  # Until then, the store reads its data.
            elif line.opcode == "s_cbranch_execz":
                self._at_labels[line.operands[0].text.replace("f", ":")] = dict(self._pending)
            for key, later in self._at_labels.pop(line.opcode, {}).items():
                self._pending[key] = min(later, self._pending.get(key, later))


def with_waits(gpu: Generation, code: Sequence[MachineInstruction], *, is_kernel: bool) -> Iterator[MachineInstruction]:
    return _Waits(gpu, code, is_kernel).lines()
