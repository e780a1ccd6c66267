"""The learner processes that torchrun started, if it did. Alone, each of these functions does nothing.

Only tensors pass between them: torch's object collectives would unpickle.
"""

import contextlib
import json
import os
import sys
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, distributed

from rtcontrol.errors import RunError, UserError
from rtcontrol.learn.accelerate.machine import pick_device

_MAX_JSON_BYTES = 16 << 20


def count() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def own() -> int:
    return distributed.get_rank() if count() > 1 else 0


@contextlib.contextmanager
def joined(device_name: str) -> Iterator[torch.device]:
    """Meet the other ranks, and give this one's device."""
    device = pick_device(device_name)
    if device.type == "cuda":
        if ":" in device_name:
            raise UserError(
                "--device: under torchrun each rank takes a card of its own. Choose them with CUDA_VISIBLE_DEVICES"
            )
        device = pick_device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}")
        torch.cuda.set_device(device)
    if sys.platform == "linux" and os.environ.get("LOCAL_WORLD_SIZE") == os.environ["WORLD_SIZE"]:
        for library in ("GLOO", "NCCL"):  # on one machine, nothing need be open to the network
            os.environ.setdefault(f"{library}_SOCKET_IFNAME", "lo")
    with _talking():
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield device
    finally:
        distributed.destroy_process_group()


def average(*tensors: Tensor) -> None:
    """In place. Every rank ends with the same bits."""
    for tensor in tensors if count() > 1 else ():
        with _talking():
            distributed.all_reduce(tensor)
        tensor.div_(count())


def broadcast(tensor: Tensor) -> Tensor:
    """In place, from rank 0."""
    with _talking():
        distributed.broadcast(tensor, 0)
    return tensor


def broadcast_json(values: Any, device: torch.device) -> Any:
    data = torch.frombuffer(bytearray(json.dumps(values).encode()), dtype=torch.uint8).to(device)
    size = int(broadcast(torch.tensor(len(data), device=device)))
    if not 0 < size <= _MAX_JSON_BYTES:
        raise RunError(f"rank 0 announced {size:,} bytes of settings, and the limit is {_MAX_JSON_BYTES:,}")
    return json.loads(broadcast(data.new_empty(size) if own() else data).cpu().numpy().tobytes())


def share_out(batch: Any) -> Any:
    """This rank's share of the rows of rank 0's batch, a named tuple. The other ranks' give only the shapes."""
    if not isinstance(batch, Tensor):
        return batch and type(batch)(*map(share_out, batch))
    pieces = list(batch.contiguous().chunk(count()))
    share = torch.empty_like(pieces[0])
    if share.numel():
        with _talking():
            distributed.scatter(share, None if own() else pieces, 0)
    return share


def gathered(share: Tensor) -> Tensor:
    """The rows of all ranks, in order."""
    if count() == 1:
        return share
    pieces = [torch.empty_like(share) for _ in range(count())]
    with _talking():
        distributed.all_gather(pieces, share.contiguous())
    return torch.cat(pieces)


class LostRankError(RunError):
    pass


@contextlib.contextmanager
def _talking() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        cause = str(error).strip().splitlines()[0].rpartition("] ")[2]
        raise LostRankError(
            f"another learner process has died or cannot be reached ({cause:.80}), so all of them end"
        ) from None
