"""`rtcontrol export` for a run that corrects a base policy."""

import tempfile
from pathlib import Path

import numpy as np
import onnx

from rtcontrol.cli.printing import say
from rtcontrol.config.contract import contract_of
from rtcontrol.config.description import Description
from rtcontrol.errors import UserError
from rtcontrol.policies.chunks.policy import ChunkedPolicy
from rtcontrol.policies.corrected import CorrectedPolicy
from rtcontrol.policies.freeze import with_entries
from rtcontrol.policies.merge import merge
from rtcontrol.policies.onnx_policy import OnnxPolicy
from rtcontrol.policies.opening import digest_of_base, find_base
from rtcontrol.policies.policy_file import (
    LABEL_KEY,
    Example,
    Label,
    Seen,
    example_image,
    is_torchscript,
    load_policy,
    read_label,
)
from rtcontrol.policies.runtime import PolicyRuntime
from rtcontrol.policies.torchscript_to_onnx import to_onnx
from rtcontrol.vision import carried

_EXAMPLES = 4


def with_its_base(correction: Path, description: Description) -> bytes:
    """One graph where the base acts at every tick. Otherwise the file carries the base, unless that is a server."""
    source = find_base(description)
    if not isinstance(source, Path):
        say(f"the base stays on its server: give this file --set base.policy={source}")
        return correction.read_bytes()
    label = read_label(correction)
    assert label and description.base
    original = load_policy(source, description.base)
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "base.onnx"
        if is_torchscript(source):
            description = description.changed(to_onnx(source, description.base, file))
        else:
            file.write_bytes(onnx.load(source).SerializeToString())  # with any weights that lay beside it
        assert description.base
        sees_alone = description.base.spaces.image_shape not in (None, description.spaces.image_shape)
        if isinstance(original, ChunkedPolicy) or sees_alone:
            contract = contract_of(description) | {"base.digest": digest_of_base(file)}
            entries = {LABEL_KEY: label.model_copy(update={"contract": contract}).model_dump_json()}
            return with_entries(correction.read_bytes(), entries | carried.entry_for_base(file.read_bytes()))

        both = CorrectedPolicy(original, load_policy(correction, description), description)
        merged = _merged(file, correction, _label_of_both(label, both, description), description)
        file.write_bytes(merged)
        load_policy(file, description.without_base())  # which replays the examples
        return merged


def _merged(base: Path, correction: Path, label: Label, description: Description) -> bytes:
    assert description.base
    policy = load_policy(base, description.base)
    assert isinstance(policy, OnnxPolicy)
    try:
        model, base_inputs = merge(onnx.load(base), policy.wiring, onnx.load(correction), description)
    except (RuntimeError, ValueError) as error:
        raise UserError(
            f"the base cannot be merged into one graph ({error!s:.300}). Deploy the run folder, which holds both"
        ) from None
    label = label.model_copy(update={"base_inputs": base_inputs})
    return with_entries(model.SerializeToString(), {LABEL_KEY: label.model_dump_json()})


def _label_of_both(label: Label, both: PolicyRuntime, description: Description) -> Label:
    plain = description.without_base()
    size = plain.observation.size
    states = np.random.default_rng(0).normal(scale=0.5, size=(_EXAMPLES, size)).astype(np.float32)
    examples = [
        Example(
            observation=x.tolist(),
            action=both.act(x, example_image(plain.spaces.image_shape, number)).tolist(),
        )
        for number, x in enumerate(states)
    ]
    seen = label.seen and Seen(low=label.seen.low[:size], high=label.seen.high[:size])
    return label.model_copy(update={"contract": contract_of(plain), "examples": examples, "seen": seen})
