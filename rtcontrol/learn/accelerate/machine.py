"""The device that learns, and the settings of the process around it."""

import ctypes
import platform
import re
import timeit

import torch

from rtcontrol.errors import UserError, unknown
from rtcontrol.learn.hyperparameters import AlgorithmSettings

_LEAST_SIZE_FOR_BFLOAT16 = 256
_LEAST_GAIN_FROM_BFLOAT16 = 1.4
"""In a bare product. A smaller one would be spent on converting."""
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


def pick_precision(settings: AlgorithmSettings, device: torch.device) -> str:
    """`auto` is bfloat16 for wide layers on a CPU that is faster at it. Narrow ones lose by converting."""
    if settings.precision != "auto":
        return settings.precision
    is_large = min(settings.batch_size, *settings.hidden) >= _LEAST_SIZE_FOR_BFLOAT16
    return "bfloat16" if is_large and device.type == "cpu" and _gains_from_bfloat16() else "float32"


def _gains_from_bfloat16() -> bool:
    """To have the instructions is not enough: a Xeon whose AMX is hidden takes twice as long with them."""
    capabilities = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    if not (capabilities.get("amx_bf16") or capabilities.get("avx512_bf16")):
        return False
    return _product_seconds(torch.float32) > _LEAST_GAIN_FROM_BFLOAT16 * _product_seconds(torch.bfloat16)


def _product_seconds(dtype: torch.dtype) -> float:
    """The fastest of many, which a busy machine does not change."""
    matrix = torch.ones(_LEAST_SIZE_FOR_BFLOAT16, _LEAST_SIZE_FOR_BFLOAT16, dtype=dtype)
    return min(timeit.repeat(lambda: matrix @ matrix, repeat=30, number=1))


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
