import platform
from pathlib import Path

from .machine import Machine

SYSTEM_CALL = "syscall", "={rax},{rax},{rdi},{rsi},{rdx},~{rcx},~{r11},~{memory}", 1, 60


def _machine(cpu, host_flag):
    """QEMU has no AVX-512, so without it on the host such code is only assembled."""
    cpuinfo = Path("/proc/cpuinfo")
    is_native = platform.machine() == "x86_64" and cpuinfo.exists() and host_flag in cpuinfo.read_text().split()
    emulated = () if "512" in host_flag else ((1, ("qemu-x86_64", "-cpu", "max")),)
    return Machine("x86_64-linux-gnu", (f"-mcpu={cpu}",), ((1, ()),) if is_native else emulated, SYSTEM_CALL)


HOST_FLAGS = {"x86-64-v2": "sse4_2", "x86-64-v3": "avx2", "x86-64-v4": "avx512vl", "icelake-server": "avx512_vbmi2"}
MACHINES = {cpu: _machine(cpu, flag) for cpu, flag in HOST_FLAGS.items()}
