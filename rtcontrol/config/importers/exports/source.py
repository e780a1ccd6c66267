"""A file that describes a policy: YAML, or an ONNX model with metadata."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import Field, model_validator

from rtcontrol.config.importers.draft import MAX_JOINTS
from rtcontrol.config.loading import Values
from rtcontrol.config.yaml_text import read_yaml
from rtcontrol.policies.onnx_policy import open_file
from rtcontrol.settings import Settings, validate

YAML_SUFFIXES = (".yaml", ".yml")

Period = Annotated[float, Field(ge=1e-6)]
Names = Annotated[list[str], Field(min_length=1, max_length=MAX_JOINTS)]
Indices = Annotated[list[Annotated[int, Field(ge=0, lt=MAX_JOINTS)]], Field(max_length=MAX_JOINTS)]
Interval = Annotated[list[Annotated[float, Field(allow_inf_nan=True)]], Field(min_length=2, max_length=2)]
HistoryLength = Annotated[int, Field(ge=0, le=1000)]


class Keys(Settings):
    """The keys that we read of another program's file, which may hold any others."""

    @model_validator(mode="before")
    @classmethod
    def _only_ours(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        ours = {field.alias or name for name, field in cls.model_fields.items()}
        return {key: value for key, value in values.items() if key in ours and value is not None}


KeysT = TypeVar("KeysT", bound=Keys)


@dataclass(frozen=True)
class Source:
    path: Path
    values: Values
    """The YAML's top level, or the model's metadata."""
    inputs: list[str] = field(default_factory=list)
    """A model's."""

    def keys(self, model: type[KeysT]) -> KeysT:
        return validate(model, self.values, str(self.path))


def read_source(path: Path) -> Source:
    if path.suffix.lower() in YAML_SUFFIXES:
        values = read_yaml(path, python_tags=True)
        return Source(path, values if isinstance(values, dict) else {})
    session = open_file(path)
    metadata = dict(session.get_modelmeta().custom_metadata_map)
    return Source(path, metadata, [port.name for port in session.get_inputs()])


def policy_near(description: Path) -> Path:
    """Isaac Lab writes `exported/policy.onnx` into a run's folder, and descriptions into a folder beside it."""
    folder = description.resolve().parent
    folders = folder, folder / "exported", folder.parent / "exported"
    for suffix in "onnx", "pt":
        for place in folders:
            if (place / f"policy.{suffix}").is_file():
                return place / f"policy.{suffix}"
    models = list(folder.glob("*.onnx"))
    return models[0] if len(models) == 1 else folders[-1] / "policy.onnx"
