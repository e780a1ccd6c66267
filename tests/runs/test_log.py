import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.reader import make_reader
from mcap.writer import Writer
from mcap_ros2.decoder import DecoderFactory
from rosbags.highlevel import AnyReader
from support.damage import damaged
from support.robots import make_records, session_of, two_joints

from rtcontrol.config.contract import contract_of
from rtcontrol.runs import step_log
from rtcontrol.runs.journal import Journal
from rtcontrol.runs.mcap_file import file_name
from rtcontrol.runs.mcap_reader import LogFile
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
    (folder / "cut.mcap").write_bytes(FILE)
    for length in reversed(range(len(FILE) + 1)):
        os.truncate(folder / "cut.mcap", length)
        assert list(LogFile(folder / "cut.mcap").steps()) == RECORDS[: sum(end <= length for end in ends)]


def steps_in(path):
    return list(LogFile(path, DESCRIPTION).steps())


@settings(max_examples=500)
@given(damaged(FILE))
def test_a_damaged_log_gives_exactly_the_steps_that_are_still_whole(data):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / file_name(SESSION.id, 0)
        path.write_bytes(data)
        assert steps_in(path) == [record for record in RECORDS if record in data]


@pytest.mark.parametrize("finish", [True, False])
def test_a_flipped_byte_costs_at_most_its_own_step_and_that_is_known(folder, finish):
    path = write(folder, finish)
    whole = path.read_bytes()
    for place in range(0, len(whole), 11):
        data = whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :]
        path.write_bytes(data)
        file = LogFile(path, DESCRIPTION)
        assert list(file.steps()) == [record for record in RECORDS if record in data]
        assert file.end == len(RECORDS)


def test_a_log_that_another_tool_compressed_is_read(folder):
    with write(folder).open("rb") as source, (folder / "small.mcap").open("wb") as file:
        reader = make_reader(source)
        writer = Writer(file)
        writer.start()
        for metadata in reader.iter_metadata():
            writer.add_metadata(metadata.name, metadata.metadata)
        channel = writer.register_channel("steps", "cdr", 0)
        for _, _, message in reader.iter_messages():
            if message.sequence != 3:
                writer.add_message(channel, message.log_time, message.data, message.log_time)
        writer.finish()
    assert steps_in(folder / "small.mcap") == RECORDS[:3] + RECORDS[4:]


def test_a_file_that_a_kill_left_unfinished_is_finished_for_other_tools(folder):
    path = write(folder, finish=False)
    log = StepLog(folder, pytest.fail)
    log.finish_cut_files()
    assert log.steps == 12
    assert_decoded(decode(path))


def test_reading_goes_on_across_files_and_loudly_past_damage(folder, monkeypatch):
    monkeypatch.setattr(step_log, "CHUNKS_IN_A_FILE", 1)
    write(folder)
    notices = []
    log = StepLog(folder, notices.append)
    assert [log.read(7, first, 7) for first in (2, 9, 0)] == [
        b"".join(RECORDS[first : first + 7]) for first in (2, 9, 0)
    ]
    second = sorted(folder.glob("*.mcap"))[1]
    second.write_bytes(second.read_bytes().replace(RECORDS[6], bytes(len(RECORDS[6]))))
    assert (log.read(7, 0, 12), log.steps) == (b"".join(RECORDS[:6] + RECORDS[7:]), 12)
    assert "1 step of session 0000000000000007 (number 6)" in notices[0]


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


def load(journal):
    return sorted(
        (record.tobytes() for _, records in journal.load() for record in records), key=RECORDS.index
    )


@settings(max_examples=200)
@given(damaged(JOURNAL[8:]) | st.just(JOURNAL[8:] + bytes(4096)))
def test_a_damaged_journal_gives_no_wrong_step_and_takes_the_missing_ones_again(data):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "journal"
        path.write_bytes(JOURNAL[:8] + data)
        for _ in range(2):
            journal = Journal(path, lambda text: None, like=SESSION)
            loaded = load(journal)
            needed = journal.open(SESSION)
            assert loaded[:needed] == RECORDS[:needed]
            assert len(journal.add(SESSION.id, needed, b"".join(RECORDS[needed:]))) == 12 - len(loaded)
            journal.close()
    assert loaded == RECORDS


def test_a_flipped_byte_costs_a_journal_at_most_its_own_step_and_that_is_said(folder):
    path = folder / "journal"
    for place in range(0, len(JOURNAL), 7):
        data = JOURNAL[:place] + bytes([JOURNAL[place] ^ 0xFF]) + JOURNAL[place + 1 :]
        path.write_bytes(data)
        whole = [record for record in RECORDS if record in data]
        for _ in range(2):  # the second time, after its end was moved aside
            notices = []
            journal = Journal(path, notices.append, like=session_of(DESCRIPTION, 0, "another name"))
            assert load(journal) == whole
            journal.close()
            for number in range(11):
                assert (RECORDS[number] in whole) != any(f"(number {number})" in text for text in notices)
        for aside in folder.glob("*.cut-at-*"):
            assert data.endswith(aside.read_bytes())
            aside.unlink()
