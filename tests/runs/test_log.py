import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from rosbags.highlevel import AnyReader
from support.damage import damaged
from support.robots import make_records, session_of, two_joints

from rtcontrol.config.contract import contract_of
from rtcontrol.control.step import DamagedStepsError
from rtcontrol.runs import step_log
from rtcontrol.runs.journal import Journal
from rtcontrol.runs.mcap_file import read_records
from rtcontrol.runs.step_log import StepLog

DESCRIPTION = two_joints({"delay": 1})
SESSION = session_of(DESCRIPTION, robot="größer")
RECORDS = make_records(SESSION, 12, episode_steps=5)


def write(folder, finish=True):
    log = StepLog(folder, pytest.fail)
    log.begin(SESSION, contract_of(DESCRIPTION))
    for number, record in enumerate(RECORDS, 1):
        log.append(record)
        if number % 4 == 0:
            log.flush(durable=False)
    if finish:
        log.finish_file()
    return min(folder.glob("*.mcap"))


def whole_file():
    with tempfile.TemporaryDirectory() as folder:
        return write(Path(folder)).read_bytes()


FILE = whole_file()


def assert_decoded(messages):
    steps = SESSION.unpack(b"".join(RECORDS), 0)
    assert len(messages) == len(steps)
    for message, step in zip(messages, steps, strict=True):
        assert (message.robot, message.session, message.sequence) == ("größer", 7, step["sequence"])
        assert (list(message.action), list(message.command)) == (
            step["action"].tolist(),
            step["command"].tolist(),
        )
        assert list(message.next_observation.past_actions) == step["next_observation"][4:].tolist()
        assert (message.reward, message.truncated, message.checksum) == (
            step["reward"],
            step["truncated"],
            step["checksum"],
        )


def decode(path):
    with path.open("rb") as file:
        reader = make_reader(file, decoder_factories=[DecoderFactory()], validate_crcs=True)
        assert reader.get_header().profile == "ros2"
        return [item.decoded_message for item in reader.iter_decoded_messages()]


def test_mcaps_ros2_decoder_reads_the_log(folder):
    assert_decoded(decode(write(folder)))


def test_rosbags_which_has_its_own_mcap_and_cdr_code_reads_the_log(folder):
    with AnyReader([write(folder)]) as reader:
        assert_decoded(
            [reader.deserialize(data, connection.msgtype) for connection, _, data in reader.messages()]
        )


def test_a_log_cut_at_any_byte_opens_up_to_its_last_whole_step(folder):
    ends = [FILE.index(record) + len(record) for record in RECORDS]
    for length in range(len(FILE) + 1):
        (folder / "cut.mcap").write_bytes(FILE[:length])
        assert list(read_records(folder / "cut.mcap")) == RECORDS[: sum(end <= length for end in ends)]


@settings(max_examples=1500)
@given(damaged(FILE))
def test_a_damaged_log_gives_right_steps_or_an_error(data):
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(data)
        read = []
        try:
            for record in read_records(Path(file.name)):
                read.append(record)
        except DamagedStepsError as error:
            assert file.name in str(error)
        else:
            assert read == RECORDS or not data[8:].endswith(
                FILE[-8:]
            )  # only a cut file may end early unannounced
    assert read == RECORDS[: len(read)]


def test_a_file_that_a_kill_left_unfinished_is_finished_for_other_tools(folder):
    path = write(folder, finish=False)
    log = StepLog(folder, pytest.fail)
    log.finish_cut_files()
    assert log.steps == 12
    assert_decoded(decode(path))


def test_reading_goes_on_across_files_and_stops_loudly_at_damage(folder, monkeypatch):
    monkeypatch.setattr(step_log, "CHUNKS_IN_A_FILE", 1)
    write(folder)
    notices = []
    log = StepLog(folder, notices.append)
    assert [log.read(7, first, 7) for first in (2, 9, 0)] == [
        b"".join(RECORDS[first : first + 7]) for first in (2, 9, 0)
    ]
    second = sorted(folder.glob("*.mcap"))[1]
    second.write_bytes(second.read_bytes().replace(RECORDS[6], bytes(len(RECORDS[6]))))
    assert (log.read(7, 0, 12), log.steps) == (b"".join(RECORDS[:6]), 6)
    assert "step 6" in notices[0]


def journal_file():
    with tempfile.TemporaryDirectory() as folder:
        journal = Journal(Path(folder) / "journal", pytest.fail)
        assert not list(journal.load())
        journal.open(SESSION)
        for first in range(0, 12, 3):
            journal.add(SESSION.id, first, b"".join(RECORDS[first : first + 3]))
        journal.close()
        return (Path(folder) / "journal").read_bytes()


JOURNAL = journal_file()


@settings(max_examples=200)
@given(damaged(JOURNAL[8:]) | st.just(JOURNAL[8:] + bytes(4096)))
def test_a_damaged_journal_keeps_its_whole_part_and_takes_the_rest_again(data):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "journal"
        path.write_bytes(JOURNAL[:8] + data)
        for _ in range(2):
            journal = Journal(path, lambda text: None)
            loaded = b"".join(records.tobytes() for _, records in journal.load())
            assert loaded == b"".join(RECORDS[: journal.open(SESSION)])
            journal.add(SESSION.id, 0, b"".join(RECORDS))
            journal.close()
    assert loaded == b"".join(RECORDS)
