"""For each transition in replay, which ones led up to it."""

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from rtcontrol.learn.replay.memory import Transitions
from rtcontrol.learn.replay.uniform import write_ring


class Lineage:
    """Transitions are numbered from the first ever added. A line stops at a reset or a break, within one stream."""

    def __init__(self, capacity: int, length: int, device: torch.device) -> None:
        self._length = length
        self._numbers = torch.empty(capacity, length, dtype=torch.int64, device=device)
        self._open_lines: dict[int, np.ndarray] = {}

    def add(self, stream: int, first: int, new: Transitions) -> None:
        length = self._length
        count = len(new.reward)
        before = self._open_lines.pop(stream, np.full(length - 1, -1))
        numbers = first + np.arange(count)
        lines = sliding_window_view(np.concatenate((before, numbers)), length)
        begins = ~new.follows | np.concatenate(([False], new.terminated[:-1]))
        lines = np.where(lines >= np.maximum.accumulate(np.where(begins, numbers, 0))[:, None], lines, -1)
        kept = min(count, len(self._numbers))
        write_ring(self._numbers, first + count - kept, lines[-kept:])
        if not new.terminated[-1]:
            self._open_lines[stream] = lines[-1, 1:]

    def of(self, rows: Tensor) -> Tensor:
        """(B, length) numbers, each line ending with its row's own. −1 stands before a line's beginning."""
        return self._numbers.index_select(0, rows)
