"""Policy files, and the label inside ours: the contract, and examples that are replayed at load."""

import json
import math
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from rtcontrol.config.contract import Contract
from rtcontrol.config.description import Description
from rtcontrol.config.schema import PolicyInterface
from rtcontrol.config.values import MAX_VECTOR_SIZE, Pixels
from rtcontrol.errors import UserError
from rtcontrol.onnx_session import check_provider
from rtcontrol.policies import checksum
from rtcontrol.policies.chunks.policy import ChunkedFile
from rtcontrol.policies.chunks.units import units_of
from rtcontrol.policies.named_inputs import named_inputs
from rtcontrol.policies.onnx_policy import OnnxPolicy, open_file
from rtcontrol.policies.runtime import PolicyRuntime
from rtcontrol.policies.torchscript_policy import TorchScriptPolicy
from rtcontrol.policies.update import ACTION, NEXT_PAST, OBSERVATION, PAST
from rtcontrol.settings import Settings, validate
from rtcontrol.vision import carried

FORMAT = 1
LABEL_KEY = "rtcontrol"
"""The ONNX metadata key, or the name of the TorchScript extra file."""
_TOLERANCE = 1e-3  # processors and runtimes round differently


class DamagedPolicyError(UserError):
    """A file that does not match its checksum."""


class Example(Settings):
    observation: list[float]
    action: list[float]


class Seen(Settings):
    """The least and the most of each value of x in training."""

    low: list[float]
    high: list[float]


class BaseInputs(Settings):
    """What a base that was merged into the graph needs beside x."""

    state: dict[str, str]
    counters: list[str]


class Label(Settings):
    format: int = FORMAT
    robot: str
    """A built-in's name or a Gymnasium id where it was one. Only ever looked up, never opened or imported."""
    policy_version: int
    contract: Contract
    examples: list[Example]
    seen: Seen | None = None
    past_shape: (
        Annotated[list[Annotated[int, Field(ge=1, le=MAX_VECTOR_SIZE)]], Field(max_length=3)] | None
    ) = None
    base_inputs: BaseInputs | None = None


def example_image(shape: Sequence[int] | None, number: int) -> Pixels | None:
    """What goes with a label's example of this number. It is a formula, to keep the label small."""
    if shape is None:
        return None
    return (
        (np.arange(math.prod(shape), dtype=np.int64) * (7 + 4 * number) % 251).astype(np.uint8).reshape(shape)
    )


def is_torchscript(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(4) == b"PK\x03\x04"
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None


def read_label(path: Path) -> Label | None:
    """None for a policy that others trained. A file that does not match its checksum is refused."""
    _verify_checksum(path)
    try:
        text = _entries(path).get(LABEL_KEY)
        if text is None:
            return None
        values: Any = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is cut or damaged ({error}): export or copy it again") from None
    if isinstance(values, dict) and values.get("format") != FORMAT:
        raise UserError(f"{path} has policy format {values.get('format')}, not {FORMAT}: upgrade rtcontrol")
    return validate(Label, values, f"{path} is damaged")


def _verify_checksum(path: Path) -> None:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    if checksum.is_present(data) and not checksum.is_right(data):
        raise DamagedPolicyError(
            f"{path} is cut or damaged (its checksum is wrong): export or copy it again. "
            f"If an ONNX tool altered it on purpose, delete its metadata entry '{checksum.ONNX_KEY}'"
        )


def with_its_encoders(description: Description, path: Path, label: Label) -> Description:
    """The robot with the encoders that an exported policy carries, which then need no download."""
    views = description.images.views if description.images else []
    if not any(view.encoder for view in views):
        return description
    files = carried.unpack(_entries(path), path)
    return description.changed(
        {
            f"observation.{view.number}.encoder": str(file)
            for number, view in enumerate(views)
            if view.encoder and (file := files.get(str(label.contract.get(f"images.{number}.encoder"))))
        }
    )


def carried_base(path: Path) -> Path | None:
    """The base inside an exported correction, as a file. It is ONNX, since TorchScript could run code."""
    base = next(iter(carried.unpack(_entries(path), path, carried.BASE).values()), None)
    if base and is_torchscript(base):
        raise UserError(f"{path} is damaged: the base policy inside it is not ONNX")
    return base


def _entries(path: Path) -> Mapping[str, str | bytes]:
    """An ONNX file's metadata, or a TorchScript file's extra files."""
    return _extra_files(path) if is_torchscript(path) else open_file(path).get_modelmeta().custom_metadata_map


def _extra_files(path: Path) -> dict[str, bytes]:
    """Torch ignores the checksums of the archive's members, which guard older files and those of others."""
    extras = {}
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                if member.CRC == 0:  # torch can be told to write none
                    continue
                content = archive.read(member)
                folder, _, name = member.filename.rpartition("/")
                if folder.endswith("/extra"):
                    extras[name] = content
    except Exception as error:  # the library raises whatever the bytes lead it to
        raise ValueError(error) from None
    return extras


def load_policy(path: Path, description: Description) -> PolicyRuntime:
    """Open a policy for a robot that has been fitted to it, and prove that it runs.

    One that gives the actions of many ticks is a `ChunkedPolicy`.
    """
    interface = description.robot.policy
    label = read_label(path)
    if label:  # the robot file's keys are for others' policies
        past = label.past_shape
        interface = (
            PolicyInterface(state={PAST: NEXT_PAST}, state_shapes=[past]) if past else PolicyInterface()
        )
        if needs := label.base_inputs:
            counters: dict[str, Any] = dict.fromkeys(needs.counters, "tick")
            interface = PolicyInterface(input=OBSERVATION, output=ACTION, state=needs.state, inputs=counters)
    units = units_of(interface, description)
    spaces = replace(description.spaces, action_size=units.width)
    provider = description.robot.realtime.provider
    check_provider(provider)
    if description.motion:
        description.motion.load()
    if interface.inputs and is_torchscript(path):
        raise UserError(f"policy.inputs: is for ONNX, and {path} is TorchScript, which takes one observation")
    examples = label.examples if label else []
    try:
        policy: PolicyRuntime = (
            TorchScriptPolicy(path, interface, spaces.frame is not None, units.width)
            if is_torchscript(path)
            else OnnxPolicy(path, spaces, interface, provider, named_inputs(interface, description))
        )
        with np.errstate(all="ignore"):
            for _ in range(2):  # again with the state that the first call gave
                shape = policy.act(
                    np.zeros(spaces.observation_size, np.float32), example_image(spaces.image_shape, 0)
                ).shape
            policy.reset()
            errors = [
                np.abs(
                    policy.act(
                        np.array(one.observation, np.float32), example_image(spaces.image_shape, number)
                    ).ravel()
                    - one.action
                ).max()
                for number, one in enumerate(examples)
            ]
    except UserError:
        raise
    except Exception as error:  # neither runtime's errors share a base class
        raise UserError(
            f"{path} does not run on the robot's observation of {spaces.observation_size} values: "
            f"{str(error).strip().splitlines()[-1]:.300}"
        ) from None
    if shape[-1] != spaces.action_size:
        raise UserError(f"{path} gives {shape[-1]} values, but the robot's action has {spaces.action_size}")
    if not all(error <= _TOLERANCE for error in errors):
        raise UserError(
            f"{path} does not give the outputs that were stored with it (off by {np.max(errors):.3g}): "
            "it is damaged or was altered. Export or copy it again"
        )
    policy.reset()
    if len(shape) == 1:
        if interface.units == "robot":
            raise UserError(
                f"policy.units: is for chunks, and {path} gives one action. Give the action `scale: 1` instead"
            )
        return policy
    if "tick" in interface.inputs.values():
        raise UserError(
            f"policy.inputs: {path} gives chunks, so it is not run at every tick and cannot count them"
        )
    return ChunkedFile(policy, description, units, shape[0])
