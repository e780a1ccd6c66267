from support.commands import free_port
from support.link import Receiver, work_until
from support.robots import make_records, session_of, two_joints

from rtcontrol.config.contract import contract_of
from rtcontrol.link.robot_link import RobotLink
from rtcontrol.policies.update import PolicyUpdate
from rtcontrol.runs.step_log import StepLog

CAMERA = {
    "sensors.eye": {"topic": "image", "type": "Image"},
    "observation": [{"from": "eye.image", "resize": [84, 84]}],
}


def test_weights_keep_coming_while_the_connection_with_the_images_is_stuck(folder):
    description, port, versions = two_joints(CAMERA), free_port(), []
    session, contract, log = session_of(description), contract_of(description), StepLog(folder / "log", print)
    log.begin(session, contract)
    for record in make_records(session, 200):
        log.append(record)
    log.flush()
    learner = Receiver(folder, port, changes=CAMERA)
    link = RobotLink(f"tcp://127.0.0.1:{port}", None, session, contract, log, print)
    try:
        work_until(lambda: link.pump(0) or learner.taken, learner)
        for version in range(1, 6):
            learner.policy_version = version
            learner.end.publish(PolicyUpdate(version, contract, b"graph", {}, 0), learner)
            versions.append(work_until(lambda: link.weights.pump(len(versions)), learner).version)
        assert versions == [1, 2, 3, 4, 5] and link.steps.backlog > 100
        work_until(lambda: link.pump(4) or not link.steps.backlog, learner)
        assert learner.sequences(session.id) == list(range(200))
        assert (learner.end.robots, learner.notices) == (1, ["robot 'test' joined"])
    finally:
        link.close()
        learner.close()
