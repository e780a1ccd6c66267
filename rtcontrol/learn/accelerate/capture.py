"""Whole updates as recordings, used only once they have been seen to do what the eager update does."""

from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor

from rtcontrol.learn.report import Report

Update = Callable[[], Report]
RecordUpdate = Callable[[Update, torch.Generator], Update]


class CaptureError(Exception):
    """The update has to run eagerly. The message says why."""


def first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".partition("\n")[0]


def record_update(step: Update, generator: torch.Generator) -> Update:
    """A replay of `step`, of the kind that suits the generator's device."""
    if generator.device.type == "cuda":
        return _record_cuda_graph(step, generator)
    # The tape leans on private parts of torch, so even importing it may fail.
    from rtcontrol.learn.accelerate.tape import record_tape

    return record_tape(step, generator)


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """One for all recordings, since autograd ties a weight to the stream of any report that still refers to it."""
    return torch.cuda.Stream(device)


def _record_cuda_graph(step: Update, generator: torch.Generator) -> Update:
    """A replay of `step`. Each call writes its report into the same tensors."""
    device = generator.device
    with torch.cuda.device(device):
        # Libraries set themselves up on a stream at first use, which must not happen during capture.
        stream = _side_stream(device)
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                step()
        torch.cuda.current_stream().wait_stream(stream)
        graph = torch.cuda.CUDAGraph()
        graph.register_generator_state(generator)
        with torch.cuda.graph(graph, stream=stream):
            report = step()

    def replay() -> Report:
        graph.replay()
        return report

    return replay


def capture(
    steps: Sequence[Update], state: dict[str, Tensor], generator: torch.Generator, record: RecordUpdate
) -> list[Update]:
    """Record each of `steps` and check the recordings against them. `state` is left as it was found."""
    start = {name: tensor.clone() for name, tensor in state.items()}

    def restore() -> None:
        for name, tensor in state.items():
            tensor.copy_(start[name])

    def outcome(run: Sequence[Update]) -> dict[str, Tensor]:
        restore()
        # Twice round, to expose a recording that repeats its random draws or its step count.
        for seed, step in enumerate([*run, *run]):
            generator.manual_seed(seed)
            step()
        return {name: tensor.clone() for name, tensor in state.items()}

    try:
        expected = outcome(steps)
        try:
            recorded = [record(step, generator) for step in steps]
            found = outcome(recorded)
        except Exception as error:  # the eager update has just worked, so the fault is the recording's
            raise CaptureError(first_line(error)) from error
    finally:
        restore()
    for name, before in start.items():
        # Measured against the change, since one update moves a weight by very little of its size.
        change = (expected[name].double() - before.double()).norm()
        if not (found[name].double() - expected[name].double()).norm() <= 0.01 * change:
            raise CaptureError(f"the recorded update and the eager one disagree about {name}")
    return recorded
