import numpy as np
import pytest
import zmq
from support.link import Receiver, Sender, work_until
from support.proxy import CuttingProxy
from support.robots import make_records, session_of, two_joints

from rtcontrol.config.contract import contract_of
from rtcontrol.errors import UserError
from rtcontrol.link import learner_end, sockets, wire
from rtcontrol.policies.update import PolicyUpdate
from rtcontrol.runs import step_log

CONTRACT = contract_of(two_joints())


def push(receiver):
    receiver.policy_version += 1
    update = PolicyUpdate(receiver.policy_version, CONTRACT, b"graph", {"w": np.ones(3, "f")}, 0)
    receiver.end.publish(update, receiver)


def test_every_step_arrives_once_through_connections_that_die_in_mid_message(
    folder, port, opened, monkeypatch
):
    monkeypatch.setattr(step_log, "CHUNKS_IN_A_FILE", 3)
    receiver, proxy = opened(Receiver(folder, port)), opened(CuttingProxy(port, cut_after_bytes=200_000))
    sender = opened(Sender(folder / "log", proxy.port))
    for _ in range(10):
        sender.record(500)
        push(receiver)
        sender.work()
        receiver.work()
    work_until(
        lambda: not sender.end.backlog and sender.updates and sender.updates[-1].version == 10,
        sender,
        receiver,
    )
    assert receiver.sequences(7) == list(range(5000))
    assert proxy.connections >= 3 and sender.updates[-1].graph == b"graph"


def test_a_link_that_goes_dead_without_closing_is_made_anew(folder, port, opened):
    receiver, proxy = opened(Receiver(folder, port)), opened(CuttingProxy(port))
    sender = opened(Sender(folder / "log", proxy.port))
    sender.record(10)
    work_until(lambda: not sender.end.backlog, sender, receiver)
    proxy.swallowing = True
    sender.record(10)
    work_until(lambda: proxy.seen.count(b"Steps") == 2, sender, receiver)
    sender.clock_ahead, proxy.swallowing = 6, False
    work_until(lambda: not sender.end.backlog, sender, receiver)
    assert receiver.sequences(7) == list(range(20))
    assert receiver.end.robots == 1


def test_nothing_is_acknowledged_before_it_is_on_the_learners_disk(folder, port, opened):
    receiver, sender = opened(Receiver(folder, port)), opened(Sender(folder / "log", port))
    work_until(lambda: 7 in receiver.journal.counts, sender, receiver)
    sender.record(10)

    def full_disk():
        raise OSError("full")

    receiver.sync = full_disk
    with pytest.raises(OSError, match="full"):
        work_until(lambda: False, sender, receiver)
    sender.end.socket.poll(200)
    sender.work()
    assert sender.end.backlog == 10


def test_both_sides_go_on_from_their_disks(folder, port, opened):
    receiver, sender = Receiver(folder, port), Sender(folder / "log", port)
    sender.record(100)
    work_until(lambda: not sender.end.backlog, sender, receiver)
    sender.record(50)
    receiver.close()
    sender.close()
    receiver, sender = opened(Receiver(folder, port)), opened(Sender(folder / "log", port, id=8))
    sender.record(5)
    work_until(lambda: not sender.end.backlog, sender, receiver)
    assert (receiver.sequences(7), receiver.sequences(8)) == (list(range(150)), list(range(5)))


def test_robots_join_and_leave_up_to_the_limit(folder, port, opened, monkeypatch):
    monkeypatch.setattr(learner_end, "MAX_ROBOTS", 3)
    receiver = opened(Receiver(folder, port))
    senders = [opened(Sender(folder / f"log-{id}", port, id)) for id in range(3)]
    for sender in senders:
        sender.record(100 + sender.session.id)
    work_until(lambda: not any(sender.end.backlog for sender in senders), receiver, *senders)
    with pytest.raises(UserError, match="limit of 3 robots"):
        work_until(lambda: False, receiver, opened(Sender(folder / "log-3", port, 3)))
    opened.ends.remove(senders[0])
    senders[0].close()
    work_until(lambda: receiver.end.robots == 2, receiver)
    late = opened(Sender(folder / "log-4", port, 4))
    late.record(1)
    work_until(lambda: not late.end.backlog, receiver, late)
    assert receiver.journal.counts == {0: 100, 1: 101, 2: 102, 4: 1}


def test_another_contract_is_turned_away_with_the_difference(folder, port, opened):
    receiver, sender = (
        opened(Receiver(folder, port)),
        opened(Sender(folder / "log", port, changes={"rate_hz": 20})),
    )
    sender.record(5)
    with pytest.raises(UserError, match=r"rate_hz +20.0 +50.0"):
        work_until(lambda: False, sender, receiver)
    assert "rate_hz" in receiver.notices[-1] and not receiver.journal.counts


def test_the_learner_refuses_what_it_cannot_take_and_carries_on(folder, port, opened):
    receiver, session = opened(Receiver(folder, port)), session_of(two_joints(), id=1)
    hello = wire.encode(wire.Hello(robot="raw", instance=1, contract=CONTRACT, policy_version=0))
    steps = make_records(session, 3)
    with zmq.Context() as context, context.socket(zmq.DEALER) as client:
        client.linger = 0
        client.connect(f"tcp://127.0.0.1:{port}")

        def ask(*frames):
            client.send_multipart(frames)
            work_until(lambda: client.poll(0), receiver)
            return wire.decode(client.recv())[0]

        assert "wire version 2 met wire version 1" in ask(hello[:4] + b"\2" + hello[5:]).reason
        assert "not an rtcontrol message" in ask(b"\x80\x04K\x01.").reason
        assert "2 frames" in ask(hello, hello).reason
        assert ask(wire.encode(wire.Open(session=session))) == wire.Restart()
        assert ask(hello) == wire.Welcome()
        assert ask(wire.encode(wire.Open(session=session))).next == 0
        assert ask(wire.encode(wire.Steps(session=1, first=0), *steps[:2])).next == 2
        assert ask(wire.encode(wire.Steps(session=1, first=1), *steps[1:])).next == 3
        assert (
            ask(wire.encode(wire.Steps(session=1, first=5), *make_records(session, 1, 5))) == wire.Restart()
        )
        ask(hello)
        assert "expected step 3" in ask(wire.encode(wire.Steps(session=1, first=3), steps[0])).reason
        client.send(bytes(wire.MAX_BYTES_TO_LEARNER + 1))  # ZeroMQ hangs up on reading its length

        sender = opened(Sender(folder / "log", port))
        sender.record(5)
        work_until(lambda: not sender.end.backlog, sender, receiver)
        assert not client.poll(0)
    assert (receiver.sequences(1), receiver.sequences(7)) == ([0, 1, 2], list(range(5)))


@pytest.mark.parametrize("kind", [b"Weights", b"Ack"])
def test_a_send_that_failed_does_not_leave_the_robot_waiting(folder, port, opened, monkeypatch, kind):
    receiver = opened(Receiver(folder, port))
    sender = opened(Sender(folder / "log", port))
    send = sockets.try_send
    failed = []

    def fail_once(socket, *frames):
        if kind in frames[-1] and not failed:
            failed.append(frames)
            return False
        return send(socket, *frames)

    monkeypatch.setattr(sockets, "try_send", fail_once)
    sender.record(5)
    push(receiver)
    work_until(lambda: sender.updates and not sender.end.backlog, sender, receiver)
    assert failed and sender.updates[0].graph == b"graph"
    assert receiver.sequences(7) == list(range(5))


def test_the_learners_socket_tells_of_a_peer_that_has_gone(folder, port, opened):
    receiver = opened(Receiver(folder, port))
    assert not sockets.try_send(receiver.end._socket, b"nobody", b"weights")


def test_damage_on_both_sides_loses_only_the_steps_that_neither_has(folder, port, opened):
    receiver = Receiver(folder, port)
    sender = Sender(folder / "log", port)
    sender.record(3000)
    work_until(lambda: not sender.end.backlog, sender, receiver)
    sender.record(10)
    receiver.close()
    sender.close()
    (log,) = (folder / "log").iterdir()
    steps = sender.log.records(7)
    for path, numbers in (folder / "journal", (5, 20, 2500)), (log, (20, 30, 3000, 3009)):
        for number in numbers:
            path.write_bytes(path.read_bytes().replace(steps[number].tobytes(), bytes(steps.itemsize)))

    receiver = opened(Receiver(folder, port))
    sender = opened(Sender(folder / "log", port, id=8))
    work_until(lambda: not sender.end.backlog, sender, receiver)
    assert sorted(receiver.sequences(7)) == [number for number in range(3009) if number not in (20, 3000)]
    assert "(numbers 5, 20, 2500)" in receiver.notices[0]
    assert "(numbers 20, 30, 3000, 3009)" in sender.notices[0]
