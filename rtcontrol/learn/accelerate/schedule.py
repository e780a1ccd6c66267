"""A list of kernels, rid of those that need not run, on as little memory as will do."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor


@dataclass(eq=False)
class Buffer:
    """The memory under some tensors. A temporary, which nothing outside the update refers to, has no storage yet."""

    size: int
    storage: torch.UntypedStorage | None = None


@dataclass(frozen=True)
class View:
    """A tensor, without a hold on its memory."""

    buffer: Buffer
    dtype: torch.dtype
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def tensor(self) -> Tensor:
        assert self.buffer.storage is not None
        return torch.empty(0, dtype=self.dtype).set_(
            self.buffer.storage, self.offset, self.shape, self.strides
        )


@dataclass
class Kernel:
    """A call of `op`, with views in place of tensors."""

    op: Any
    args: Any
    kwargs: dict[str, Any]
    outputs: list[View | None]
    reads: list[Buffer]
    writes: list[Buffer]

    @property
    def is_random(self) -> bool:
        return torch.Tag.nondeterministic_seeded in self.op.tags


def without_unread(kernels: list[Kernel]) -> list[Kernel]:
    """Those whose results are used. A draw stays, because later draws depend on it."""
    read_later: set[Buffer] = set()
    kept = []
    for kernel in reversed(kernels):
        if kernel.is_random or any(one.storage is not None or one in read_later for one in kernel.writes):
            kept.append(kernel)
            read_later.update(kernel.reads)
    return kept[::-1]


def split_off_constants(kernels: list[Kernel]) -> tuple[list[Kernel], list[Kernel]]:
    """Those that need to run only once, whose results get storage of their own here, and the rest."""
    writers = Counter(buffer for kernel in kernels for buffer in kernel.writes)
    constants: set[Buffer] = set()
    once = []
    always = []
    for kernel in kernels:
        is_sole_writer = all(one.storage is None and writers[one] == 1 for one in kernel.writes)
        if is_sole_writer and constants.issuperset(kernel.reads) and not kernel.is_random:
            once.append(kernel)
            constants.update(kernel.writes)
        else:
            always.append(kernel)
    for buffer in constants:
        buffer.storage = torch.UntypedStorage(buffer.size)
    return once, always


def share_storage(kernels: list[Kernel]) -> None:
    """Give each temporary the storage of its size that was used last, which the processor's cache still holds."""
    last_uses = {
        buffer: index
        for index, kernel in enumerate(kernels)
        for buffer in kernel.reads + kernel.writes
        if buffer.storage is None
    }
    free: defaultdict[int, list[Any]] = defaultdict(list)
    for index, kernel in enumerate(kernels):
        buffers = dict.fromkeys(kernel.reads + kernel.writes)
        for buffer in buffers:
            if buffer.storage is None:
                spare = free[buffer.size]
                buffer.storage = spare.pop() if spare else torch.UntypedStorage(buffer.size)
        for buffer in buffers:
            if last_uses.get(buffer) == index:
                free[buffer.size].append(buffer.storage)
