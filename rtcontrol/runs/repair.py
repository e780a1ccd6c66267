"""Making a run's log whole for other tools, from all that can be read of it and of the journal."""

from collections.abc import Callable, Iterator
from pathlib import Path

from rtcontrol.config.description import Description
from rtcontrol.runs.bag_repair import repair_bag
from rtcontrol.runs.files import keep_copy
from rtcontrol.runs.folder import RunFolder
from rtcontrol.runs.mcap_file import Heading, file_name, write_finished
from rtcontrol.runs.mcap_reader import LogFile
from rtcontrol.runs.salvage import number_of
from rtcontrol.runs.stored_steps import StoredSession, StoredSteps


def repair(run: RunFolder, description: Description, notify: Callable[[str], None]) -> Iterator[str]:
    """Says each thing that it has done. A file is replaced only once a copy of it is on the disk."""
    steps = StoredSteps(run, description, notify)
    for file in steps.empty_files:
        copy = keep_copy(file.path, ".damaged")
        file.path.unlink()
        yield f"moved {file.path} to {copy.name}"
    for stored in steps.sessions:
        if run.log_folder().is_dir():
            yield from _repair_session(stored, steps.steps(stored))
        else:  # a learner's folder has no log, and is only checked
            for _ in steps.steps(stored):
                pass
    steps.compare_with_summary()
    for path in sorted(run.bags.glob("*.mcap")):
        if done := repair_bag(path, notify):
            yield done


def _repair_session(stored: StoredSession, steps: Iterator[bytes]) -> Iterator[str]:
    """Each file gets the steps up to the next one's first. Those before them all get a new file."""
    files: dict[int, LogFile | None] = {0: None}
    files |= {file.heading.first: file for file in stored.files if file.heading}
    firsts = sorted(files)
    record = next(steps, None)
    for first, following in zip(firsts, [*firsts[1:], None], strict=True):
        records = []
        while record is not None and (following is None or number_of(record) < following):
            records.append(record)
            record = next(steps, None)
        file = files[first]
        if _is_complete(file, len(records)):
            continue
        path = file.path if file else stored.folder / file_name(stored.session.id, first)
        heading = Heading(session=stored.session, first=first, contract=stored.contract)
        yield _told(path, len(records), write_finished(path, heading, records, _ending_of_copy(file)))


def _is_complete(file: LogFile | None, count: int) -> bool:
    if file is None:
        return not count
    return sum(1 for _ in file.steps()) == count and not file.is_damaged and file.is_sound()


def _ending_of_copy(file: LogFile | None) -> str:
    return ".cut" if file and not file.is_finished else ".damaged"


def _told(path: Path, count: int, copy: Path | None) -> str:
    return f"wrote {count:,} steps into {path}" + (f". The original is kept as {copy.name}" if copy else "")
