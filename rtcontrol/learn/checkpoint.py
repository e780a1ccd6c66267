"""Checkpoints: safetensors files, written atomically. The one before the latest is kept as well."""

import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from rtcontrol.errors import UserError
from rtcontrol.runs.files import write_atomically

FORMAT = 1
_LATEST = "latest.safetensors"
_PREVIOUS = "previous.safetensors"
_HEADER_CHECKSUM = "header_crc32"


@dataclass(frozen=True)
class Checkpoint:
    state: dict[str, Tensor]
    policy_version: int


def save(folder: Path, checkpoint: Checkpoint) -> None:
    folder.mkdir(exist_ok=True)
    incoming = folder / ".incoming"
    write_atomically(incoming, safetensors.torch.save(checkpoint.state, _metadata(checkpoint)))
    if (folder / _LATEST).exists():
        (folder / _LATEST).replace(folder / _PREVIOUS)
    incoming.replace(folder / _LATEST)


def load(folder: Path, notify: Callable[[str], None], set_aside: bool = False) -> Checkpoint | None:
    """The newest whole checkpoint, or None if none was ever written.

    `set_aside` renames a damaged one, so that the next save does not keep it in place of the good one.
    """
    damaged: list[Path] = []
    for path in (folder / _LATEST, folder / _PREVIOUS):
        if not path.exists():
            continue
        checkpoint = _read(path)
        if checkpoint is None:
            damaged.append(path)
            continue
        for bad in damaged:
            notify(f"{bad} is damaged: using {path.name}")
            if set_aside:
                bad.replace(bad.with_suffix(".damaged"))
        return checkpoint
    if damaged:
        raise UserError(
            f"every checkpoint in {folder} is damaged. "
            "Move that folder away, and --resume learns anew from the stored steps"
        )
    return None


def _read(path: Path) -> Checkpoint | None:
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
        if int(metadata["format"]) > FORMAT:
            raise UserError(
                f"{path} has checkpoint format {metadata['format']}, not {FORMAT}: upgrade rtcontrol"
            )
        checkpoint = Checkpoint(safetensors.torch.load(path.read_bytes()), int(metadata["policy_version"]))
        expected = _metadata(checkpoint)
    except (SafetensorError, OSError, KeyError, ValueError, TypeError):
        return None
    if _HEADER_CHECKSUM not in metadata:  # an older file. Where damage hit the key, one is left over.
        del expected[_HEADER_CHECKSUM]
    return checkpoint if metadata == expected else None


def _metadata(checkpoint: Checkpoint) -> dict[str, str]:
    layout = {name: [tensor.numpy().dtype.str, *tensor.shape] for name, tensor in checkpoint.state.items()}
    header = json.dumps([checkpoint.policy_version, layout], sort_keys=True)
    return {
        "format": str(FORMAT),
        "policy_version": str(checkpoint.policy_version),
        "crc32": _checksum(checkpoint),
        _HEADER_CHECKSUM: str(zlib.crc32(header.encode())),
    }


def _checksum(checkpoint: Checkpoint) -> str:
    checksum = 0
    for name in sorted(checkpoint.state):
        checksum = zlib.crc32(name.encode() + checkpoint.state[name].numpy().tobytes(), checksum)
    return str(checksum)
