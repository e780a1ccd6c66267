"""`learn` and `train --learner` in two network namespaces, with keys, 100 ms of delay each way, and 2% loss.

The link goes down for 30 s, and the learner is killed three times. It needs root and iproute2. The link is a pair
of TUN devices with this process between them, so it needs no netem in the kernel.
"""

import contextlib
import fcntl
import os
import random
import select
import signal
import struct
import subprocess
import threading
import time
from collections import deque
from collections.abc import Iterator

import common

from support.commands import Command, logged, summary, wait_until

from rtcontrol.catalog import robot_of_run
from rtcontrol.learn.learner import Learner
from rtcontrol.runs.folder import RunFolder

DELAY_SECONDS = 0.1
LOSS = 0.02
ADDRESSES = {"robot": "10.213.0.1", "learner": "10.213.0.2"}
_TUNSETIFF, _TUN_WITHOUT_HEADER = 0x400454CA, 0x1001


@contextlib.contextmanager
def host(role: str) -> Iterator[tuple[list[str], int]]:
    """A namespace whose only way out is a TUN device: the prefix that runs a command in it, and the device."""
    name = f"rtc{role[0]}{os.getpid()}"
    subprocess.run(["ip", "netns", "add", name], check=True)
    device = os.open("/dev/net/tun", os.O_RDWR)
    try:
        fcntl.ioctl(device, _TUNSETIFF, struct.pack("16sH", name.encode(), _TUN_WITHOUT_HEADER))
        subprocess.run(["ip", "link", "set", name, "netns", name], check=True)
        for words in (f"addr add {ADDRESSES[role]}/30 dev {name}", f"link set {name} up", "link set lo up"):
            subprocess.run(["ip", "-n", name, *words.split()], check=True)
        yield ["ip", "netns", "exec", name], device
    finally:
        os.close(device)
        subprocess.run(["ip", "netns", "delete", name], check=True)


class Wire(threading.Thread):
    def __init__(self, one: int, other: int) -> None:
        super().__init__()
        self._across = {one: other, other: one}
        self.down = self._closed = False
        self.start()

    def run(self) -> None:
        chance, travelling = random.Random(0), deque()
        while not self._closed:
            timeout = max(0.0, travelling[0][0] - time.monotonic()) if travelling else 0.1
            for device in select.select(list(self._across), [], [], timeout)[0]:
                packet = os.read(device, 65536)
                if not self.down and chance.random() >= LOSS:
                    travelling.append((time.monotonic() + DELAY_SECONDS, self._across[device], packet))
            while travelling and travelling[0][0] <= time.monotonic():
                os.write(*travelling.popleft()[1:])

    def close(self) -> None:
        self._closed = True
        self.join()


def rows(steps: int, outage_seconds: int, kills: int) -> Iterator[tuple[str, object]]:
    with common.scratch() as folder, contextlib.ExitStack() as stack:
        (on_robot, one), (on_learner, other) = (stack.enter_context(host(role)) for role in ADDRESSES)
        wire = stack.enter_context(contextlib.closing(Wire(one, other)))

        def start(prefix: list[str], *words: object) -> Command:
            return stack.enter_context(
                contextlib.closing(Command(folder, *words, "--keys=keys", prefix=prefix))
            )

        def catch_up() -> float:
            began = time.monotonic()
            due = min(steps, summary(folder / "robot").get("steps", 0) + 50)
            wait_until(lambda: summary(folder / "learner").get("received", 0) >= due, "the backlog", 180)
            return time.monotonic() - began

        assert Command(folder, "keygen", "--out=keys").finish() == 0
        robot = start(on_robot, "train", "--learner", ADDRESSES["learner"], "--out=robot", f"--steps={steps}")
        learner = start(on_learner, "learn", "pendulum", "--bind", ADDRESSES["learner"], "--out=learner")
        catch_up()
        wire.down = True
        time.sleep(outage_seconds)
        wire.down = False
        yield f"Caught up after {outage_seconds} s without a link", f"{catch_up():.1f} s"
        for kill in range(kills):
            learner.send(signal.SIGKILL)
            learner.finish()
            learner = start(on_learner, "learn", "--resume", "--out=learner")
            yield f"Caught up after kill -9 number {kill + 1}", f"{catch_up():.1f} s"
        assert robot.finish(400) == 0, robot.output
        learner.send(signal.SIGINT)
        assert learner.finish() == 0, learner.output

        records = logged(folder / "robot")
        run = RunFolder(folder / "learner")
        replay = Learner(run, robot_of_run(run, {}), "cpu", print).trainer.memory
        yield "Steps received, of those recorded", f"{run.summary()['received']:,} of {len(records):,}"
        yield "Steps in replay, of those learnable", f"{len(replay):,} of {records['learnable'].sum():,}"
        yield "Times that the robot stopped", robot.output.count("stopped:")
        yield "Policy versions that it acted on", len(set(records["policy_version"].tolist()))


if __name__ == "__main__":
    results = (
        rows(1000, outage_seconds=1, kills=1)
        if common.options().quick
        else rows(9000, outage_seconds=30, kills=3)
    )
    common.table("Across a bad network", ["Measure", "Result"], results)
