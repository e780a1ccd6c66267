"""The keys of how a policy file is called, and how a run's processes are scheduled."""

from typing import Annotated, Any, Literal

from pydantic import Field, WrapValidator, model_validator

from rtcontrol.config.numbers import PositiveOrZero, SecondsOrZero
from rtcontrol.config.schema.keys import WidthAndHeight, key
from rtcontrol.config.schema.observation import Ages, Stack
from rtcontrol.config.values import MAX_VECTOR_SIZE
from rtcontrol.settings import Settings

CALLING_KEYS = ("input", "inputs", "output", "state", "state_shapes", "units")
"""Those of `policy` that belong to the one network, and not to the robot that it runs on."""


class PolicyInput(Settings):
    terms: Annotated[list[str], Field(min_length=1)] | None = key(
        "The terms that feed it, each by its `name` or its `from`. Without it, all do."
    )
    ages: Ages | None = key("Which ticks of their history it takes, where 0 is the newest. Without it, all.")
    stack: Stack | None = key("How the ticks are laid out. Without it, they are as in the observation.")
    image: str | None = key(
        "For a server: send the newest picture of this image term, such as `wrist.image`, as 8-bit values."
    )
    channels: Literal["first", "last"] | None = key(
        "Where an `image` has its colours. Without it, that is `last`: height, width, channels."
    )
    pad_to: WidthAndHeight | None = key("Put black around an `image`, up to this `[width, height]`.")
    path: Annotated[list[str], Field(min_length=1, max_length=8)] | None = key(
        "For a server: send it inside nested maps, as `[images, cam_high]` does, and not under its own name."
    )

    @model_validator(mode="after")
    def _is_one_kind(self) -> "PolicyInput":
        if self.image is not None and (self.terms or self.ages or self.stack):
            raise ValueError("an `image` takes no terms, ages or stack: give those an input of their own")
        if self.image is None and (self.channels or self.pad_to):
            raise ValueError("`channels` and `pad_to` need an `image`")
        return self


def _keys_or_tick(value: Any, handler: Any) -> Any:
    """Pydantic's own union would complain once for each of its forms."""
    if isinstance(value, dict | PolicyInput):
        return PolicyInput.model_validate(value)
    if value != "tick":
        raise ValueError(f"should be `tick`, or the keys of an input, such as terms, not {value!r:.60}")
    return value


class PolicyInterface(Settings):
    input: str | None = key("For ONNX: the input that takes the observation.")
    inputs: dict[str, Annotated[Literal["tick"] | PolicyInput, WrapValidator(_keys_or_tick)]] = key(
        "For a server, or ONNX with several inputs: what feeds each, by its name. That is a part of the "
        "observation, or for ONNX `tick`, the number of ticks since the episode began.",
        {},
    )
    output: str | None = key(
        "The ONNX output that gives the action, or a server's name for it if that is not `actions`."
    )
    state: dict[str, str] = key("For ONNX: each recurrent input, and the output that feeds it.", {})
    state_shapes: list[list[Annotated[int, Field(ge=1, le=MAX_VECTOR_SIZE)]]] = key(
        "For TorchScript: the shapes of the arguments of `forward()` after the observation.", []
    )
    file: str | None = key(
        "The policy's ONNX or TorchScript file. With it, the robot file or its folder can be given as a "
        "POLICY."
    )
    prompt: Annotated[str, Field(max_length=10_000)] | None = key(
        "For a server: the task in words, which is sent with each observation."
    )
    prompt_name: str = key("The server's name for the `prompt`.", "prompt")
    units: Literal["action", "robot"] = key(
        "What a chunk holds. An `action` is scaled and offset as our own policies' are. With `robot` the "
        "values are already targets in the joints' own units, and a part with choices takes the nearest.",
        "action",
    )
    latency_ms: PositiveOrZero = key(
        "How long a chunk takes to come in lockstep, as in `eval`. `doctor --policy` measures it.",
        0.0,
        ge=0,
        le=60_000,
    )
    replan_seconds: SecondsOrZero | None = key(
        "The time from one request for a chunk to the next. Without it, that is half of a chunk. The next is "
        "asked for sooner if the latency needs that, and otherwise not during a blend."
    )
    blend_seconds: SecondsOrZero | None = key(
        "How long one chunk fades into the next. Without it, that is 0.2 s, or a third of a chunk if that is "
        "less."
    )
    hold_seconds: SecondsOrZero | None = key(
        "How long the robot holds still when a chunk has run out, before that is a fault. Without it, that is "
        "`safety.stale_after_ms`."
    )
    timeout_seconds: float = key(
        "When a server's reply is given up, as at the start or in `eval`. A robot that is moving is stopped "
        "sooner, once its actions have run out.",
        30.0,
        ge=0.01,
        le=3600,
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
