import dataclasses
import stat

import numpy as np
import pytest
from support.link import Receiver, Sender, work_until
from support.proxy import CuttingProxy

from rtcontrol.errors import UserError
from rtcontrol.link.address import endpoint
from rtcontrol.link.keys import generate, learner_keys, robot_keys
from rtcontrol.policies.update import PolicyUpdate


@pytest.fixture
def ours(folder):
    generate(folder / "ours", "robot")
    return folder / "ours"


@pytest.fixture
def theirs(folder):
    generate(folder / "theirs", "robot")
    return folder / "theirs"


def pair(folder, port, opened, learner, robot, robot_port=None):
    receiver = opened(Receiver(folder, port, learner))
    receiver.end.publish(PolicyUpdate(1, {}, b"a secret graph", {"w": np.ones(1, "f")}, 0), receiver)
    sender = opened(Sender(folder / "log", robot_port or port, keys=robot))
    sender.record(5)
    return receiver, sender


def test_the_right_keys_carry_steps_and_weights_encrypted(folder, port, opened, ours):
    proxy = opened(CuttingProxy(port))
    receiver, sender = pair(
        folder, port, opened, learner_keys(ours / "learner"), robot_keys(ours / "robot"), proxy.port
    )
    work_until(lambda: sender.updates and not sender.end.backlog, sender, receiver)
    assert receiver.sequences(7) == list(range(5))
    assert b"CURVE" in proxy.seen and b"RTCL" not in proxy.seen and b"secret" not in proxy.seen


@pytest.mark.parametrize(
    "case", ["no key", "an unlisted key", "a learner with another key", "a learner without keys"]
)
def test_a_wrong_key_gets_nothing_through_and_both_sides_say_so(folder, port, opened, ours, theirs, case):
    learner, robot = learner_keys(ours), robot_keys(ours)
    learner, robot = {
        "no key": (learner, None),
        "an unlisted key": (learner, dataclasses.replace(robot_keys(theirs), peers=robot.peers)),
        "a learner with another key": (dataclasses.replace(learner_keys(theirs), peers=learner.peers), robot),
        "a learner without keys": (None, robot),
    }[case]
    receiver, sender = pair(folder, port, opened, learner, robot)
    with pytest.raises(UserError, match="key"):
        work_until(lambda: False, sender, receiver)
    work_until(lambda: receiver.notices, receiver)
    assert "key" in receiver.notices[0]
    assert (receiver.journal.counts, receiver.end.robots, sender.updates) == ({}, 0, [])


def test_keygen_keeps_secrets_private_adds_robots_and_never_overwrites(rtcontrol, folder):
    assert "Copy keys/learner to the learner's computer" in rtcontrol("keygen", "--out", "keys").out
    first = robot_keys(folder / "keys")
    assert rtcontrol("keygen", "--out", "keys").status == 2
    assert rtcontrol("keygen", "--out", "keys", "--robot", "second").status == 0
    assert robot_keys(folder / "keys") == first
    assert learner_keys(folder / "keys").peers == {first.public, robot_keys(folder / "keys/second").public}
    assert [stat.S_IMODE(path.stat().st_mode) for path in folder.rglob("*.key_secret")] == [0o600] * 3


def test_a_key_file_reads_after_a_trip_through_windows_but_not_when_cut(ours):
    path, keys = ours / "robot" / "robot.key_secret", robot_keys(ours)
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert robot_keys(ours) == keys
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(UserError, match="cut or damaged"):
        robot_keys(ours)


def test_only_loopback_needs_no_keys():
    assert [endpoint(address, False) for address in ("localhost", "127.0.0.2:1", "tcp://[::1]:2")] == [
        "tcp://127.0.0.1:5755",
        "tcp://127.0.0.2:1",
        "tcp://[::1]:2",
    ]
    for address in ("*:5755", "0.0.0.0", "127.0.0.1.example", "tcp://[::]:1"):
        with pytest.raises(UserError, match="--insecure"):
            endpoint(address, False)
        assert endpoint(address, True).startswith("tcp://")
