"""A recorded deployment's own copy of its policy, since the file that was deployed may later be replaced."""

from pathlib import Path

from rtcontrol.config.description import Description
from rtcontrol.errors import UserError
from rtcontrol.policies.onnx_files import external_files
from rtcontrol.policies.policy_file import is_torchscript
from rtcontrol.runs.files import write_atomically
from rtcontrol.runs.folder import RunFolder


def naming_the_copy(description: Description, run: RunFolder, policy: Path) -> Description:
    """The robot as the run stores it, whose `policy.file` must not lead back to the original."""
    copy = run.torchscript_file if is_torchscript(policy) else run.policy_file
    return description.changed({"policy.file": str(copy)}) if description.robot.policy.file else description


def keep_policy(run: RunFolder, policy: Path) -> None:
    """Weights that lie beside an ONNX model keep their names, by which the model finds them."""
    if is_torchscript(policy):
        copies = {policy: run.torchscript_file}
    else:
        copies = {policy: run.policy_file}
        copies |= {file: run.path / file.relative_to(policy.parent) for file in external_files(policy)}
    for source, copy in copies.items():
        if copy.exists():
            raise UserError(
                f"the run folder needs the name {copy.name} itself: export {source} under another"
            )
        try:
            copy.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(copy, source.read_bytes())
        except OSError as error:
            raise UserError(f"cannot copy {source} into {run.path}: {error.strerror}") from None
