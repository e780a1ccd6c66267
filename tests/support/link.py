"""Both ends of the link over real logs and journals, without torch or ROS."""

import time

import numpy as np
from support.robots import make_records, session_of, two_joints

from rtcontrol.config.contract import contract_of
from rtcontrol.link.learner_end import LearnerEnd
from rtcontrol.link.robot_end import RobotEnd
from rtcontrol.runs.journal import Journal
from rtcontrol.runs.step_log import StepLog


class Receiver:
    def __init__(self, folder, port, keys=None, changes=None):
        self.notices, self.policy_version, self.taken = [], 0, {}
        self.journal = Journal(folder / "journal", self.notices.append)
        for session, records in self.journal.load():
            self.taken.setdefault(session.id, []).append(records)
        self.open, self.sync = self.journal.open, self.journal.sync
        self.end = LearnerEnd(
            f"tcp://127.0.0.1:{port}", keys, contract_of(two_joints(changes)), self.notices.append
        )

    def add(self, session, first, records):
        new = self.journal.add(session, first, records)
        if new is None:
            return None
        self.taken.setdefault(session, []).append(new)
        return self.journal.needed(session)

    def sequences(self, session):
        return np.concatenate(self.taken[session])["sequence"].tolist()

    def work(self):
        self.end.serve(self, 0.002)

    def close(self):
        self.end.close()
        self.journal.close()


class Sender:
    def __init__(self, folder, port, id=7, keys=None, changes=None):
        description = two_joints(changes)
        self.notices, self.updates, self.clock_ahead = [], [], 0.0
        self.session, self.log = session_of(description, id), StepLog(folder, self.notices.append)
        self.log.begin(self.session, contract_of(description))
        address = f"tcp://127.0.0.1:{port}"
        self.end = RobotEnd(
            address, keys, self.session, contract_of(description), self.log, self.notices.append
        )

    def record(self, count):
        for record in make_records(self.session, count, self.log.counts[self.session.id]):
            self.log.append(record)
        self.log.flush()

    def work(self):
        update = self.end.pump(time.monotonic() + self.clock_ahead)
        self.updates += [update] if update else []

    def close(self):
        self.end.close()
        self.log.finish_file()


def work_until(condition, *ends, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, [end.notices for end in ends]
        for end in ends:
            end.work()
    return result
