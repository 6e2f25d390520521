from .machine import Machine

MACHINES = {"sm_90": Machine("nvptx64-nvidia-cuda", ("-arch=sm_90",))}
