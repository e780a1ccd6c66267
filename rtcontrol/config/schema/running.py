"""The keys of how a policy file is called, and how a run's processes are scheduled."""

from typing import Annotated, Any, Literal

from pydantic import Field, WrapValidator

from rtcontrol.config.schema.keys import key
from rtcontrol.config.schema.observation import Ages, Stack
from rtcontrol.config.values import MAX_VECTOR_SIZE
from rtcontrol.settings import Settings


class PolicyInput(Settings):
    terms: Annotated[list[str], Field(min_length=1)] | None = key(
        "The terms that feed it, each by its `name` or its `from`. Without it, all do."
    )
    ages: Ages | None = key("Which ticks of their history it takes, where 0 is the newest. Without it, all.")
    stack: Stack | None = key("How the ticks are laid out. Without it, they are as in the observation.")


def _keys_or_tick(value: Any, handler: Any) -> Any:
    """Pydantic's own union would complain once for each of its forms."""
    if isinstance(value, dict | PolicyInput):
        return PolicyInput.model_validate(value)
    if value != "tick":
        raise ValueError(f"should be `tick`, or the keys terms, ages and stack, not {value!r:.60}")
    return value


class PolicyInterface(Settings):
    input: str | None = key("For ONNX: the input that takes the observation.")
    inputs: dict[str, Annotated[Literal["tick"] | PolicyInput, WrapValidator(_keys_or_tick)]] = key(
        "For ONNX with several inputs: what feeds each, by its name. That is a part of the observation, or "
        "`tick` for the number of ticks since the episode began.",
        {},
    )
    output: str | None = key("For ONNX: the output that gives the action.")
    state: dict[str, str] = key("For ONNX: each recurrent input, and the output that feeds it.", {})
    state_shapes: list[list[Annotated[int, Field(ge=1, le=MAX_VECTOR_SIZE)]]] = key(
        "For TorchScript: the shapes of the arguments of `forward()` after the observation.", []
    )
    file: str | None = key(
        "The policy's ONNX or TorchScript file. With it, the robot file or its folder can be given as a "
        "POLICY."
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
