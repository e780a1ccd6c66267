"""The device that learns, and the settings of the process around it."""

import ctypes
import platform
import re

import torch

from rtcontrol.errors import UserError, unknown

_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


def pick_device(name: str) -> torch.device:
    """`auto` is CUDA where there is a card, and otherwise the CPU."""
    cards = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    if name == "cpu" or (name == "auto" and not cards):
        return torch.device("cpu")
    choices = ["auto", "cpu", *(["cuda"] if cards else []), *(f"cuda:{index}" for index in range(cards))]
    if name in choices:
        return torch.device("cuda", int(name.partition(":")[2] or 0))
    if re.fullmatch(r"cuda(:\d+)?", name):
        raise UserError(
            f"device '{name}' is not present: torch {torch.__version__} finds {cards} CUDA devices. "
            f"Valid choices: {', '.join(choices)}"
        )
    raise UserError(unknown("device", name, choices))


def tune_process() -> None:
    """Call once, from the thread that will run the updates."""
    torch.set_num_threads(1)
    # Adam's moments for dead units decay into denormals, which the processor handles very slowly.
    torch.set_flush_denormal(True)
    if platform.libc_ver()[0] == "glibc":
        # By default each activation goes back to the kernel when freed, and is faulted in again page by page.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 128 << 20)
