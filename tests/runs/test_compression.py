"""Steps with camera frames, which the log and the journal compress."""

import os

import numpy as np
import pytest
import zstandard
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from rosbags.highlevel import AnyReader
from support.robots import session_of, two_joints

from rtcontrol.config.contract import contract_of
from rtcontrol.control.step import Step
from rtcontrol.runs import journal as journal_module
from rtcontrol.runs import mcap_file
from rtcontrol.runs.compression import compress
from rtcontrol.runs.datasets import read_dataset
from rtcontrol.runs.folder import RunFolder, RunSettings
from rtcontrol.runs.journal import Journal
from rtcontrol.runs.journal_file import COMPRESSED_START, START, entry
from rtcontrol.runs.mcap_reader import LogFile
from rtcontrol.runs.salvage import step_at
from rtcontrol.runs.step_log import StepLog


def camera(width, height):
    term = {"from": "eye.image", "resize": [width, height]}
    return two_joints({"sensors.eye": {"topic": "image", "type": "Image"}, "observation": [term]})


def records_of(session, frames):
    x = np.zeros(session.observation_size, np.float32)
    action = np.zeros(session.action_size, np.float32)
    steps = [
        Step(n / 50, 1, 0, x, action, action.astype(float), [0, 0], True, x, None, frames[n], frames[n + 1])
        for n in range(len(frames) - 1)
    ]
    steps[-1].truncated = True
    return [session.pack(step, n, 0) for n, step in enumerate(steps)]


DESCRIPTION = camera(17, 17)  # an odd size, so that there is padding
SESSION = session_of(DESCRIPTION, 2**60 + 1, "größer")
FRAMES = np.zeros((9, *SESSION.frame), np.uint8)
FRAMES[:, :, :2] = np.random.default_rng(0).integers(0, 256, (9, 3, 2, 17))
RECORDS = records_of(SESSION, FRAMES)
STORED = [compress(record, SESSION) for record in RECORDS]


def write_run(folder):
    run = RunFolder(folder / "run")
    run.save(DESCRIPTION, RunSettings())
    run.unlock()
    log = StepLog(run.log_folder(), pytest.fail)
    log.begin(SESSION, contract_of(DESCRIPTION))
    journal = Journal(run.journal_file, pytest.fail)
    list(journal.load())
    journal.open(SESSION)
    for first in 0, 4:
        for record in RECORDS[first : first + 4]:
            log.append(record)
        log.flush(durable=False)
        journal.add(SESSION.id, first, b"".join(RECORDS[first : first + 4]))
    log.finish_file()
    journal.close()
    return run, next(run.log_folder().iterdir())


def flipped(data, place):
    return data[:place] + bytes([data[place] ^ 0xFF]) + data[place + 1 :]


def journaled(path, writable=False):
    journal = Journal(path, lambda text: None, writable, like=session_of(DESCRIPTION, 0, "another name"))
    records = [record.tobytes() for _, block in journal.load() for record in block]
    journal.close()
    return sorted(records, key=RECORDS.index)


def assert_loses_at_most_the_hit_step(found, data):
    """A hit on a step's padding costs nothing."""
    assert found == [record for record in RECORDS if record in found]
    assert all(record in found for record, stored in zip(RECORDS, STORED, strict=True) if stored in data)


@pytest.mark.parametrize("size", [(16, 16), (17, 19), (84, 84)])
def test_even_noise_comes_back_exactly(size):
    session = session_of(camera(*size))
    (record,) = records_of(session, np.random.default_rng(1).integers(0, 256, (2, *session.frame), np.uint8))
    stored = compress(record, session)
    assert step_at(b"ab" + stored + b"cd", 2, session) == (record, 2 + len(stored))


def test_both_files_are_smaller_than_their_frames_and_other_tools_get_the_pixels(folder):
    run, log = write_run(folder)
    assert max(log.stat().st_size, run.journal_file.stat().st_size) < len(RECORDS) * 2 * SESSION.frame_size
    with log.open("rb") as file, AnyReader([log]) as reader:
        decoded = make_reader(file, decoder_factories=[DecoderFactory()]).iter_decoded_messages()
        by_mcap = [item.decoded_message for item in decoded]
        by_rosbags = [reader.deserialize(data, topic.msgtype) for topic, _, data in reader.messages()]
    for steps in by_mcap, by_rosbags:
        assert [(step.sequence, step.robot) for step in steps] == [(n, "größer") for n in range(8)]
        # As docs/formats.md tells it.
        rows = np.frombuffer(zstandard.decompress(bytes(steps[3].compressed_frames)), np.uint8)
        frames = rows.reshape(-1, 17).cumsum(axis=0, dtype=np.uint8).reshape(2, 3, 17, 17)
        assert (frames == FRAMES[3:5]).all()


def test_a_cut_log_opens_up_to_its_last_whole_step(folder):
    _, log = write_run(folder)
    whole = log.read_bytes()
    ends = [whole.index(stored) + len(stored) for stored in STORED]
    for length in range(len(whole), 0, -13):
        os.truncate(log, length)
        assert list(LogFile(log).steps()) == RECORDS[: sum(end <= length for end in ends)]


def test_a_flipped_byte_costs_at_most_its_own_step(folder):
    run, log = write_run(folder)
    whole = log.read_bytes()
    for place in range(0, len(whole), 17):
        log.write_bytes(data := flipped(whole, place))
        file = LogFile(log, DESCRIPTION)
        assert_loses_at_most_the_hit_step(list(file.steps()), data)
        assert file.end == len(RECORDS)
    whole = run.journal_file.read_bytes()
    for place in range(0, len(whole), 29):
        run.journal_file.write_bytes(data := flipped(whole, place))
        for _ in range(2):  # the second time, after its end was moved aside
            assert_loses_at_most_the_hit_step(journaled(run.journal_file, writable=True), data)


def test_log_and_journal_fill_each_others_gaps_and_repair_mends_the_log(rtcontrol, folder):
    run, log = write_run(folder)
    for path, numbers in (log, (2, 7)), (run.journal_file, (1,)):
        for number in numbers:
            data = path.read_bytes()
            path.write_bytes(flipped(data, data.index(STORED[number]) + len(STORED[number]) - 100))
    ((_, steps, _),) = read_dataset(str(run.path), DESCRIPTION, print)
    assert steps.tobytes() == b"".join(RECORDS)
    assert "wrote 8 steps" in rtcontrol("repair", "run").out
    assert LogFile(log).is_sound() and list(LogFile(log).steps()) == RECORDS


def test_files_with_plain_frames_open_and_the_journal_goes_on_compressed(folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(mcap_file, "COMPRESSED_FORMAT", 1)
        for module in mcap_file, journal_module:
            patch.setattr(module, "compress", lambda record, session: record)
        run, log = write_run(folder)
    assert RECORDS[0] in log.read_bytes()
    assert list(LogFile(log).steps()) == RECORDS
    log.write_bytes(log.read_bytes().replace(b"action_size", b"action_SIZE"))
    assert list(LogFile(log, DESCRIPTION).steps()) == RECORDS

    layout = entry(b"S", SESSION.model_dump_json().encode())
    run.journal_file.write_bytes(START + layout + entry(b"R", b"".join(RECORDS[:5])))
    journal = Journal(run.journal_file, pytest.fail)
    list(journal.load())
    journal.add(SESSION.id, 5, b"".join(RECORDS[5:]))
    journal.close()
    assert run.journal_file.read_bytes().startswith(COMPRESSED_START)
    assert journaled(run.journal_file) == RECORDS
