import platform
from pathlib import Path

from .machine import Machine

SYSTEM_CALL = "syscall", "={rax},{rax},{rdi},{rsi},{rdx},~{rcx},~{r11},~{memory}", 1, 60


def _machine(cpu, host_flag):
    cpuinfo = Path("/proc/cpuinfo")
    is_native = platform.machine() == "x86_64" and cpuinfo.exists() and host_flag in cpuinfo.read_text().split()
    runner = 1, () if is_native else ("qemu-x86_64", "-cpu", "max")
    return Machine("x86_64-linux-gnu", (f"-mcpu={cpu}",), (runner,), SYSTEM_CALL)


MACHINES = {"x86-64-v3": _machine("x86-64-v3", "avx2")}
