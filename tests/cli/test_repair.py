"""Runs whose logs and journals are damaged, through every command that reads them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from support.commands import SMALL_LEARNER, logged, summary
from support.robots import make_records, session_of, two_joints

from rtcontrol.config.contract import contract_of
from rtcontrol.learn.streams import Streams
from rtcontrol.runs import step_log
from rtcontrol.runs.datasets import read_dataset
from rtcontrol.runs.folder import RunFolder, RunSettings
from rtcontrol.runs.journal import Journal
from rtcontrol.runs.journal_file import START, entry
from rtcontrol.runs.step_log import StepLog

DESCRIPTION = two_joints()
SESSION = session_of(DESCRIPTION, 2**60 + 1)
RECORDS = make_records(SESSION, 60, episode_steps=20)


def write_run(folder, finished=True, journaled=0):
    run = RunFolder(folder / "run")
    run.save(DESCRIPTION, RunSettings())
    run.unlock()
    log = StepLog(run.log_folder(), pytest.fail)
    log.begin(SESSION, contract_of(DESCRIPTION))
    for number, record in enumerate(RECORDS, 1):
        log.append(record)
        if number % 10 == 0:
            log.flush(durable=False)
    if finished:
        log.finish_file()
    if journaled:
        journal = Journal(run.journal_file, pytest.fail)
        list(journal.load())
        journal.open(SESSION)
        journal.add(SESSION.id, 0, b"".join(RECORDS[:journaled]))
        journal.close()
    return run


def flip(path, near):
    data = bytearray(path.read_bytes())
    data[data.index(near) + len(near) // 2] ^= 0xFF
    path.write_bytes(data)


def log_of(run):
    return min(Path(run, "log").glob("*.mcap"))


def as_other_tools_read(run):
    numbers = []
    for path in sorted(Path(run, "log").glob("*.mcap")):
        with path.open("rb") as file:
            reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
            numbers += [item.decoded_message.sequence for item in reader.iter_decoded_messages()]
    return numbers


def read(run, notices):
    return np.concatenate([records for _, records, _ in read_dataset(str(run), DESCRIPTION, notices.append)])


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("[!.]*") if path.is_file()}


@pytest.mark.parametrize("finished", [True, False])
def test_each_of_log_and_journal_fills_the_others_gaps(folder, finished):
    run = write_run(folder, finished, journaled=50)
    for path, numbers in (log_of(run.path), (5, 25, 55, 59)), (run.journal_file, (6, 25)):
        for number in numbers:
            flip(path, RECORDS[number])
    notices = []
    steps = read(run.path, notices)
    assert steps["sequence"].tolist() == [number for number in range(60) if number not in (25, 55, 59)]
    assert steps["sequence"][steps["truncated"]].tolist() == [19, 24, 39, 54, 58]
    assert "(number 5): taken from" in notices[-2]
    assert notices[-1] == f"lost from {run.path}: 3 steps of session 1000000000000001 (numbers 25, 55, 59)"


@pytest.mark.parametrize("journaled", [0, 60])
def test_a_damaged_heading_loses_nothing(rtcontrol, folder, journaled):
    run = write_run(folder, journaled=journaled)
    flip(log_of(run.path), b"action_size")
    assert read(run.path, []).tobytes() == b"".join(RECORDS)
    assert rtcontrol("repair", "run").status == 0
    assert as_other_tools_read("run") == list(range(60))


def test_the_summary_tells_of_a_lost_last_file(folder, monkeypatch):
    monkeypatch.setattr(step_log, "CHUNKS_IN_A_FILE", 2)
    run = write_run(folder)
    run.write_summary({"steps": 60})
    max(run.log_folder().iterdir()).unlink()
    notices = []
    assert len(read(run.path, notices)) == 40
    assert "the last 20 steps" in notices[0]


def test_export_and_report_use_the_rest_and_say_what_was_lost(rtcontrol, folder):
    import minari

    run = write_run(folder, finished=False)
    flip(log_of(run.path), RECORDS[25])
    result = rtcontrol("export", "run", "--format=minari", "--out=steps")
    assert result.status == 0 and "59 steps" in result.out and "(number 25)" in result.err
    episodes = list(minari.MinariDataset("steps/data"))
    assert [len(episode) for episode in episodes] == [20, 5, 14, 20]
    assert all((np.diff(episode.observations[:, 0]) == 1).all() for episode in episodes)
    assert "(number 25)" in rtcontrol("report", "run").out
    assert "<td>Episodes</td><td>2</td>" in (run.path / "report.html").read_text()


def test_no_transition_spans_a_gap():
    steps = SESSION.unpack(b"".join(RECORDS), 0).copy()
    steps["action_goes_on"][4] = True
    streams = Streams(0.9)
    taken = [*streams.take(1, steps[[0, 1, 2, 3, 4, 6, 7]]), *streams.take(1, steps[9:40])]
    transitions = [part for part, _, _ in taken]
    assert all((part.next_observation - part.observation == 1).all() for part in transitions)
    assert [number for part in transitions for number in part.observation[~part.follows, 0]] == [0, 6, 9, 20]
    assert taken[-1][1] == pytest.approx([steps["reward"][20:40].sum()])


def test_repair_finishes_a_killed_recording_and_keeps_the_original(rtcontrol, folder):
    path = log_of(write_run(folder, finished=False).path)
    whole = path.read_bytes()
    original = whole[: whole.index(RECORDS[57]) + 30]
    path.write_bytes(original)
    path.with_suffix(".cut").write_bytes(b"an earlier copy")
    path.with_stem("1000000000000002-0000000000").touch()
    result = rtcontrol("repair", "run")
    assert result.status == 0 and "wrote 57 steps" in result.out
    assert as_other_tools_read("run") == list(range(57))
    assert {original, b"an earlier copy"} <= set(contents("run").values())
    before = contents("run")
    assert "no log file that needs repair" in rtcontrol("repair", "run").out
    assert contents("run") == before


def test_repair_brings_back_files_and_steps_from_the_journal(rtcontrol, folder, monkeypatch):
    monkeypatch.setattr(step_log, "CHUNKS_IN_A_FILE", 1)
    run = write_run(folder, journaled=50)
    files = sorted(run.log_folder().iterdir())
    files[0].unlink()
    files[2].write_bytes(bytes(5000))
    flip(files[3], RECORDS[33])
    files[4].write_bytes(files[4].read_bytes()[:-60] + b"\xff" + files[4].read_bytes()[-59:])
    flip(files[5], RECORDS[55])
    originals = set(contents("run").values())
    result = rtcontrol("repair", "run")
    assert result.status == 0 and "(number 55)" in result.err
    assert as_other_tools_read("run") == [*range(55), *range(56, 60)]
    assert originals <= set(contents("run").values())
    assert files[4].with_suffix(".damaged").exists()
    assert "no log file that needs repair" in rtcontrol("repair", "run").out


def test_repair_leaves_a_run_that_is_going_on(rtcontrol, folder):
    run = write_run(folder, finished=False)
    run.lock("run")
    result = rtcontrol("repair", "run")
    assert result.status == 2 and "in use" in result.err


def test_a_resume_learns_from_all_that_the_log_or_the_journal_has(rtcontrol, folder):
    assert rtcontrol("train", "--lockstep", "--steps=40", "--out=run", *SMALL_LEARNER).status == 0
    steps = logged("run")
    for path, numbers in (log_of("run"), (5, 25)), (folder / "run/received.journal", (6, 25, 39)):
        for number in numbers:
            flip(path, steps[number].tobytes())
    result = rtcontrol("train", "--resume", "--steps=50", "--out=run")
    assert result.status == 0
    assert "not learned from: 1 step" in result.err and "(number 25)" in result.err
    assert (summary("run")["steps"], summary("run")["received"]) == (50, 49)


def test_a_damaged_copy_of_the_data_loses_one_step_though_its_source_has_gone(rtcontrol, folder):
    stored = Path(__file__).parents[1] / "stored" / "1" / "run"
    shutil.copytree(stored, "source")
    words = "--offline=source", "--updates=1", "--algo=td3", "--out=run", *SMALL_LEARNER
    assert rtcontrol("learn", "pendulum", *words).status == 0
    shutil.rmtree("source")
    flip(folder / "run/data.journal", logged(stored)["next_observation"][20].tobytes())
    result = rtcontrol("learn", "--resume", "--out=run", "--updates=2")
    assert result.status == 0 and "(number 20)" in result.err
    assert (summary("run")["received"], summary("run")["updates"]) == (39, 2)


def test_an_older_copy_of_the_data_whose_steps_have_no_numbers_is_read_whole(folder):
    steps = SESSION.unpack(b"".join(RECORDS), 0).copy()
    steps["sequence"] = 0
    steps["checksum"] = 0
    entries = [entry(b"R", part.tobytes()) for part in np.split(steps, 3)]
    path = folder / "data.journal"
    path.write_bytes(START + entry(b"S", SESSION.model_dump_json().encode()) + b"".join(entries))
    for expected in range(60), [*range(20), *range(40, 60)]:
        ((_, records),) = Journal(path, print, writable=False).load()
        assert records["sequence"].tolist() == records["observation"][:, 0].tolist() == list(expected)
        path.write_bytes(path.read_bytes().replace(entries[1], bytes(len(entries[1]))))
