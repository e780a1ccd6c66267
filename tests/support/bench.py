"""A control loop on a bench, with no robot and no clock."""

import numpy as np
from support.robots import joint_state, session_of, two_joints

from rtcontrol import Task
from rtcontrol.control import events
from rtcontrol.control.loop import ControlLoop
from rtcontrol.control.options import LoopOptions
from rtcontrol.control.recorder import Recorder
from rtcontrol.control.states import State

AGILE = {"safety.max_joint_speed": 1e6}
"""Most tests put a joint wherever they need it, at once."""


class Bench:
    """The loop's policy and port in one. The n-th action is n/100."""

    version, extras = 3, None

    def __init__(self, changes=None, task=Task, can_reset=True, others=None, **options):
        """`can_reset`: whether a simulator answers resets. `others`: makes the modes' policies for the robot."""
        description = two_joints(AGILE | (changes or {}))
        self.size = description.actions.size
        self.session, self.data, self.now = session_of(description), bytearray(), 0.0
        self.sent, self.notices, self.order, self.levels = [], [], [], []
        self.actions = self.resets = self.policy_resets = 0
        self.can_reset, self.policy_not_ready, self.answers = can_reset, None, True
        recorder = Recorder(self.session, 0, self.data.extend)
        options = LoopOptions(**{"training": True, "time_limit": True, "arm": True} | options)
        others = others and others(description)
        self.loop = ControlLoop(description, task(description.robot), self, recorder, options, self, others)
        self.machine, self.operator = self.loop.machine, self.loop.sources.operator
        for _ in range(2):  # a pose is trusted from its third reading on
            self.hear()
        self.tick()

    def hear(self, left=0.0, speed=0.0):
        message = joint_state({"left": left, "right": 0.5}, {"left": speed, "right": 0})
        return self.loop.readings.receive("joints", message, self.now)

    def submit(self, event):
        return self.loop.submit(event, self.now).refusal

    def tick(self, count=1, left=0.0, speed=0.0, missed=0, silent=False):
        for _ in range(count):
            self.now += 0.02
            if self.answers:
                self.submit(events.Done(State.SERVICE))
            if not silent and self.hear(left, speed):
                self.loop.tick(self.now, missed)
            self.loop.watch(self.now)

    @property
    def steps(self):
        return self.session.unpack(bytes(self.data), 0)

    def act(self, observation):
        self.actions += 1
        self.order.append("act")
        return np.full(self.size, self.actions / 100, np.float32)

    def amend(self, action):
        self.amended = action

    def reset(self):
        self.policy_resets += 1

    def why_not_ready(self, now=None):
        return None if now is None else self.policy_not_ready

    def send(self, command):
        self.sent.append(round(command[0], 6))
        self.order.append("send")

    def notify(self, text):
        self.notices.append(text)

    def take_control(self):
        pass

    def why_not_in_control(self):
        return None

    def is_simulator(self, level):
        return self.can_reset

    def request_reset(self, level):
        self.levels.append(level)
        self.resets += 1
