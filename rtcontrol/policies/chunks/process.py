"""The control loop's end of a policy that runs in a process of its own. Once started, it waits for nothing."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import zmq

from rtcontrol.config.description import Description
from rtcontrol.config.values import Pixels, Vector32
from rtcontrol.errors import RunError, UserError
from rtcontrol.faults import CodeFault, Fault
from rtcontrol.policies.chunks.policy import Chunk
from rtcontrol.policies.chunks.predictor import Predictor, hold_seconds
from rtcontrol.policies.server.encoding import pack, unpack
from rtcontrol.process import PARENT_VARIABLE

_WORKER = "rtcontrol.policies.chunks.worker"


class PolicyProcess(Predictor):
    """`worker.py` is the other end, and lists the messages."""

    def __init__(self, policy: str, description: Description, socket_file: Path) -> None:
        """`policy` is a file's path or a server's address. Returns once it has given a first chunk.

        Make it before this process is pinned or given a priority, which the new one would inherit.
        """
        robot = description.robot
        self.length = 0
        self._period = robot.period
        self._hold_seconds = hold_seconds(robot)
        self._asked_at: float | None = None
        self._is_new_episode = True
        """Until its first request. Whatever comes in the meantime answers an earlier one."""
        self._answer: Chunk | None = None
        self._failure: str | None = None
        """Until the policy works again."""
        self._lost_answer: str | None = None
        """Until the next episode."""
        address = f"ipc://{socket_file}"
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        self._socket = self._context.socket(zmq.PAIR)
        self._socket.connect(address)
        self._process = subprocess.Popen(
            [sys.executable, "-m", _WORKER, address],
            env=os.environ | {PARENT_VARIABLE: str(os.getpid())},
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            self._send({"policy": policy, "robot": robot.to_values()})
            self._await_start()
        except BaseException:
            self.close()
            raise

    def reset(self) -> None:
        self._is_new_episode = True
        self._answer = None
        self._lost_answer = None

    def is_busy(self) -> bool:
        return self._asked_at is not None

    def ask(self, now: float, observation: Vector32, image: Pixels | None) -> None:
        try:
            self._send({"observation": observation, "image": image, "reset": self._is_new_episode})
        except zmq.ZMQError:
            raise Fault("the policy's process takes no observations: start the run again") from None
        self._is_new_episode = False
        self._asked_at = now

    def take(self, now: float) -> Chunk | None:
        self._read()
        if self._lost_answer:
            raise CodeFault(self._lost_answer)
        answer = self._answer
        self._answer = None
        return answer

    def problem(self, now: float) -> str | None:
        self._read()
        waited = 0.0 if self._asked_at is None else now - self._asked_at
        if waited > (self.length + 1) * self._period + self._hold_seconds:
            return self._death() or f"the policy is late: it has not answered for {waited:.1f} s"
        return self._failure or self._death()

    def close(self) -> None:
        self._process.kill()  # it has nothing to save, and may be deep in a call
        self._process.wait()
        self._context.destroy(0)

    def _await_start(self) -> None:
        while not self._socket.poll(100):
            if death := self._death():
                raise RunError(death)
        self._read()
        if self._failure:
            raise UserError(self._failure)
        if self.length < 2:
            raise UserError(
                "the policy gives one action at a time, which is past when it arrives a tick later. "
                "In real time a server must give chunks: `actions` of the shape [ticks, values]"
            )

    def _send(self, message: dict[str, Any]) -> None:
        self._socket.send(pack(message), zmq.NOBLOCK)

    def _read(self) -> None:
        while self._socket.poll(0):
            message = unpack(self._socket.recv())
            self._failure = message.get("failure")
            self.length = message.get("length", self.length)
            if "chunk" in message:
                self._asked_at = None
                if not self._is_new_episode:
                    self._answer = message["chunk"]
                    self._lost_answer = self._failure

    def _death(self) -> str | None:
        status = self._process.poll()
        return (
            None
            if status is None
            else f"the policy's process ended with status {status}: start the run again"
        )
