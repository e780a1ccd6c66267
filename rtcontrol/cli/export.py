"""`rtcontrol export`."""

import io
import warnings
import zipfile
from argparse import Namespace
from pathlib import Path

from rtcontrol.catalog import find_policy, robot_of_run
from rtcontrol.cli.export_correction import with_its_base
from rtcontrol.cli.printing import say, warn
from rtcontrol.config.contract import contract_of
from rtcontrol.config.description import Description
from rtcontrol.errors import UserError, unknown
from rtcontrol.extras import require
from rtcontrol.policies import checksum
from rtcontrol.policies.freeze import freeze, with_entries
from rtcontrol.policies.onnx_files import external_files
from rtcontrol.policies.policy_file import LABEL_KEY, Seen, load_policy, read_label
from rtcontrol.policies.update import PolicyUpdate
from rtcontrol.runs.files import write_output
from rtcontrol.runs.folder import RunFolder
from rtcontrol.vision import carried


def run(args: Namespace) -> None:
    if args.format:
        return _dataset(RunFolder.existing(args.run), args.out, args.format)
    exporters = {".onnx": _onnx, ".pt": _torchscript}
    ending = args.out.suffix.lower()
    if ending not in exporters:
        raise UserError(f"--out: {unknown('file ending', ending, exporters)}")
    if args.out.name == "policy.onnx" and RunFolder(args.out.parent).settings_file.is_file():
        raise UserError(
            f"--out: {args.out} is a run's own policy, which is never replaced: choose another name"
        )
    if args.out.exists() and RunFolder(args.out.parent.parent).settings_file.is_file():
        raise UserError(
            f"--out: {args.out} is a run's own copy, which is never replaced: choose another name"
        )
    write_output(args.out, exporters[ending](RunFolder.existing(args.run)))
    say(f"wrote {args.out}")


def _dataset(folder: RunFolder, out: Path, kind: str) -> None:
    if kind == "lerobot":
        require("lerobot", "a LeRobot dataset")
        from rtcontrol.runs.datasets.lerobot.writing import write_lerobot as write
    else:
        require("data", "a Minari dataset")
        from rtcontrol.runs.datasets.minari_files import write_minari as write

    try:
        steps = write(
            folder, robot_of_run(folder, {}).without_base(), RunFolder.fresh(out, "").path.resolve(), warn
        )
    except OSError as error:
        raise UserError(
            f"cannot write {out}: {error.strerror or error}. Make room, or choose another --out"
        ) from None
    say(f"wrote {steps:,} steps into {out}")


def _onnx(folder: RunFolder) -> bytes:
    path, description = find_policy(str(folder.path), None, {"realtime": None}, warn)
    if path == folder.torchscript_file or external_files(path):
        raise UserError(
            f"{path} is not an ONNX model in one file: copy it as it is, with any weights that lie beside it"
        )
    load_policy(path, description)
    model = with_its_base(path, description) if description.has_base else path.read_bytes()
    return with_entries(model, _encoders(description))


def _encoders(description: Description) -> dict[str, str]:
    return carried.entries_for(description.images.encoders if description.images else [])


def _torchscript(folder: RunFolder) -> bytes:
    require("learn", "exporting TorchScript")
    import torch

    from rtcontrol.learn import algorithms, checkpoint
    from rtcontrol.learn.trainer import Trainer

    settings = folder.settings()
    description = robot_of_run(folder, {})
    if description.has_base:
        raise UserError("a correction and its base are exported as ONNX: end --out in .onnx")
    saved = checkpoint.load(folder.checkpoints, warn)
    if saved is None or settings.algorithm is None:
        raise UserError(f"{folder.path} has no checkpoint: export TorchScript from the learner's run folder")
    stored = algorithms.as_stored(settings.algorithm, settings.algo)
    for_acting = {key: value for key, value in stored.items() if key != "extra_loss"} | {"replay_size": 1000}
    algo = algorithms.configure(settings.algorithm, for_acting, description.spaces)
    trainer = Trainer(settings.algorithm, algo, description.spaces, settings.seed, "cpu")
    trainer.load_state(saved.state)
    update = PolicyUpdate(saved.policy_version, contract_of(description), None, trainer.policy_weights(), 0)
    _, label = freeze(trainer.policy_graph(), update, settings.known_robot, _seen_in_training(folder))
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch calls TorchScript deprecated
        torch.jit.save(
            trainer.torchscript(), file, {LABEL_KEY: label.model_dump_json()} | _encoders(description)
        )
    return _repacked(file)


def _seen_in_training(folder: RunFolder) -> Seen | None:
    try:
        label = read_label(folder.policy_file) if folder.policy_file.is_file() else None
    except UserError:
        warn(f"{folder.policy_file} cannot be read, so the export does not say what was seen in training")
        return None
    return label.seen if label else None


def _repacked(file: io.BytesIO) -> bytes:
    """With a checksum, and without the tracer's debug records, which name the folders of whoever exported."""
    lean = io.BytesIO()
    with zipfile.ZipFile(file) as source, zipfile.ZipFile(lean, "w") as archive:
        archive.comment = checksum.BLANK
        for name in source.namelist():
            if not name.endswith(".debug_pkl"):
                archive.writestr(zipfile.ZipInfo(name), source.read(name))
    return checksum.filled_in(lean.getvalue())
