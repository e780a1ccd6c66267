"""Real exports of other trainers, which the repository does not hold."""

import os
from pathlib import Path

import pytest

_USUAL = Path(__file__).parents[3] / "shared" / "exports"


def shared_export(name):
    """Its folder, with `scene.xml` in it. RTCONTROL_EXPORTS may name a copy that has the TorchScript policies."""
    folder = Path(os.getenv("RTCONTROL_EXPORTS", _USUAL)) / name
    if not [*folder.rglob("*.onnx"), *folder.rglob("*.pt")]:
        pytest.skip(f"{folder} is absent, or lacks its policy")
    return folder


def import_shared(rtcontrol, name, *flags):
    """Writes the folder `name` with `init --export`."""
    folder = shared_export(name)
    result = rtcontrol("init", name, "--export", folder, "--mjcf", folder / "scene.xml", *flags)
    assert result.status == 0, result.err
    return name
