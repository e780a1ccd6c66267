"""A control loop on a bench, with no robot and no clock."""

import numpy as np
from support.robots import joint_state, session_of, two_joints

from rtcontrol import Task
from rtcontrol.control.loop import ControlLoop
from rtcontrol.control.options import LoopOptions
from rtcontrol.control.recorder import Recorder


class Bench:
    """The loop's policy and port in one. The n-th action is n/100."""

    version, extras = 3, None

    def __init__(self, changes=None, task=Task, **plan):
        description = two_joints(changes)
        self.size = description.actions.size
        self.session, self.data, self.now = session_of(description), bytearray(), 0.0
        self.sent, self.notices, self.order, self.levels = [], [], [], []
        self.actions = self.resets = self.policy_resets = 0
        self.can_reset, self.policy_not_ready = True, None
        recorder = Recorder(self.session, 0, self.data.extend)
        plan = LoopOptions(**{"training": True, "time_limit": True, "arm": True} | plan)
        self.simulated = plan.simulated
        self.loop = ControlLoop(description, task(description.robot), self, recorder, plan, self)
        self.tick()

    def tick(self, count=1, left=0.0, speed=0.0, missed=0, silent=False):
        for _ in range(count):
            self.now += 0.02
            self.loop.reset_done(self.now)
            if not silent:
                message = joint_state({"left": left, "right": 0.5}, {"left": speed, "right": 0})
                self.loop.readings.receive("joints", message, self.now)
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

    def is_simulator(self, level):
        return self.simulated

    def request_reset(self, level):
        self.levels.append(level)
        self.resets += self.can_reset
        return self.can_reset
