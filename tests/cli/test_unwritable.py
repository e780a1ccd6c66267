"""Full disks, folders that turn read-only, and names that cannot be stored."""

import os
import resource
import shutil
from pathlib import Path

import pytest
from support.commands import SMALL_LEARNER, logged, summary, wait_until
from support.robots import make_records, session_of, two_joints

from rtcontrol.config.contract import contract_of
from rtcontrol.runs.folder import RunFolder, RunSettings
from rtcontrol.runs.step_log import StepLog

STORED = Path(__file__).parents[1] / "stored" / "1" / "run"
BAD_NAME = os.fsdecode(b"caf\xe9")


def files_of_at_most(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_a_minari_export_that_runs_out_of_room_midway_leaves_nothing(start, folder):
    pytest.importorskip("minari")
    description = two_joints()
    run = RunFolder(folder / "run")
    run.save(description, RunSettings())
    session = session_of(description)
    log = StepLog(run.log_folder(), print)
    log.begin(session, contract_of(description))
    for record in make_records(session, 400, episode_steps=2):
        log.append(record)
    log.finish_file()
    export = start("export", "run", "--format=minari", "--out=steps", preexec_fn=files_of_at_most(4 << 20))
    assert export.finish() == 2
    assert (
        export.output
        == "rtcontrol export: cannot write steps: File too large. Make room, or choose another --out\n"
    )
    assert [path.name for path in folder.iterdir()] == ["run"]


@pytest.mark.parametrize(
    ("command", "name"), [("export", "p.onnx"), ("export", "p.pt"), ("report", "p.html")]
)
def test_an_output_that_does_not_fit_leaves_the_earlier_file(rtcontrol, folder, command, name):
    (folder / name).write_text("earlier")
    (folder / f".{name}.partial").symlink_to("/dev/full")
    result = rtcontrol(command, STORED, "--out", name)
    assert result.status == 2 and "No space left" in result.err
    assert {path.name: path.read_text() for path in folder.iterdir()} == {name: "earlier"}


@pytest.mark.parametrize(
    "words",
    [
        ("train", "--lockstep", f"--out={BAD_NAME}"),
        ("export", STORED, "--format=minari", "--out", BAD_NAME),
        ("eval", f"{BAD_NAME}.onnx"),
        ("init", BAD_NAME),
    ],
)
def test_a_byte_that_is_not_utf8_is_refused_before_anything_is_written(rtcontrol, folder, words):
    result = rtcontrol(*words)
    assert result.status == 2 and "caf\\xe9" in result.err and "not UTF-8" in result.err
    assert not any(folder.iterdir())


@pytest.mark.slow
def test_a_run_whose_folder_turns_read_only_ends_in_order_and_resumes(start, rtcontrol, folder):
    prefix = ("setpriv", "--bounding-set=-dac_override") if os.geteuid() == 0 else ()
    if prefix and not shutil.which("setpriv"):
        pytest.skip("root may write anywhere")
    command = start("train", "--lockstep", "--out=run", "--steps=1e6", *SMALL_LEARNER, prefix=prefix)
    wait_until(lambda: summary("run").get("steps"), "steps")
    modes = {path: path.stat().st_mode for path in [folder / "run", *(folder / "run").rglob("[!.]*")]}
    for path, mode in modes.items():
        path.chmod(mode & 0o555)
    assert command.finish() == 1 and "cannot write to run: Permission denied" in command.output
    for path, mode in modes.items():
        path.chmod(mode)
    steps = len(logged("run")) + 10
    assert rtcontrol("train", "--resume", "--out=run", f"--steps={steps}").status == 0
    assert len(logged("run")) == steps
