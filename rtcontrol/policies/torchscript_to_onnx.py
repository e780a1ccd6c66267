"""A TorchScript policy as an ONNX file that gives the same actions."""

from pathlib import Path

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.schema.running import CALLING_KEYS
from rtcontrol.errors import UserError
from rtcontrol.policies.chunks.policy import ChunkedFile, blank_inputs
from rtcontrol.policies.policy_file import example_image, load_policy, read_label
from rtcontrol.policies.runtime import PolicyRuntime
from rtcontrol.policies.torchscript_policy import TorchScriptPolicy
from rtcontrol.policies.update import ACTION, OBSERVATION

_TRIAL_TICKS = 4
_TOLERANCE = 1e-3


def to_onnx(source: Path, description: Description, file: Path) -> dict[str, object]:
    """Returns the keys of `policy` by which the new file is called."""
    original = load_policy(source, description)
    script = original.runtime if isinstance(original, ChunkedFile) else original
    assert isinstance(script, TorchScriptPolicy)
    observation, image = blank_inputs(description)
    remedy = "Deploy the run folder, which holds both policies"
    try:
        state = script.write_onnx(file, observation, image if description.spaces.frame else None)
    except Exception as error:  # the exporter's errors share no base class
        raise UserError(f"torch cannot turn {source} into ONNX ({error!s:.200}). {remedy}") from None
    units = "action" if read_label(source) else description.robot.policy.units
    called = dict.fromkeys(CALLING_KEYS) | {
        "input": OBSERVATION,
        "output": ACTION,
        "state": state,
        "units": units,
    }
    changes: dict[str, object] = {f"policy.{key}": value for key, value in called.items()}
    converted = load_policy(file, description.changed(changes))
    if not np.allclose(_trial(original, description), _trial(converted, description), atol=_TOLERANCE):
        raise UserError(
            f"{source} acts otherwise as ONNX, as one does that keeps its recurrent state inside the module. {remedy}"
        )
    return changes


def _trial(policy: PolicyRuntime, description: Description) -> list[np.ndarray]:
    spaces = description.spaces
    states = np.random.default_rng(0).normal(size=(_TRIAL_TICKS, spaces.observation_size)).astype(np.float32)
    policy.reset()
    return [policy.act(x, example_image(spaces.image_shape, number)) for number, x in enumerate(states)]
