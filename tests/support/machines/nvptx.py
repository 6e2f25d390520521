from .machine import Machine

MACHINES = {name: Machine("nvptx64-nvidia-cuda", (f"-arch={name}",)) for name in ("sm_90", "sm_80", "sm_75")}
