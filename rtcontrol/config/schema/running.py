"""The keys of how a policy file is called, and how a run's processes are scheduled."""

from typing import Annotated

from pydantic import Field

from rtcontrol.config.schema.keys import key
from rtcontrol.config.values import MAX_VECTOR_SIZE
from rtcontrol.settings import Settings


class PolicyInterface(Settings):
    input: str | None = key("For ONNX: the input that takes the observation.")
    output: str | None = key("For ONNX: the output that gives the action.")
    state: dict[str, str] = key("For ONNX: each recurrent input, and the output that feeds it.", {})
    state_shapes: list[list[Annotated[int, Field(ge=1, le=MAX_VECTOR_SIZE)]]] = key(
        "For TorchScript: the shapes of the arguments of `forward()` after the observation.", []
    )


class Realtime(Settings):
    priority: Annotated[int, Field(ge=1, le=49)] | None = key(
        "The SCHED_FIFO priority of the policy node, the watchdog and the simulator. It stays below the 50 "
        "of ros2_control's manager. Above 100 Hz it saves most missed deadlines."
    )
    cores: Annotated[list[Annotated[int, Field(ge=0, le=4095)]], Field(min_length=1)] | None = key(
        "The processor cores to pin the policy node to."
    )
    lock_memory: bool = key("Keep the policy node out of swap.", False)
    spin: bool = key(
        "Wake shortly before each tick is due, and wait for it without sleeping. That shortens the time from "
        "sensor to command, and keeps a core busy for up to half of the time.",
        False,
    )
    provider: str = key(
        "ONNX Runtime's execution provider, such as `CUDAExecutionProvider` on a Jetson. One that does not "
        "load is refused before anything starts. Only the default has been run.",
        "CPUExecutionProvider",
    )
    push_seconds: float = key("The time between two pushes of the learner's weights.", 0.5, ge=0.01, le=1)
