"""From ticks to transitions."""

import numpy as np
import pytest
from support.robots import make_records, session_of, two_joints

from rtcontrol.learn.replay.intake import Intake
from rtcontrol.learn.replay.memory import Transitions


@pytest.mark.parametrize("piece", [1, 2, 5, 12])
def test_a_lasting_action_is_one_discounted_transition_however_its_ticks_arrive(piece):
    session = session_of(two_joints())
    steps = session.unpack(b"".join(make_records(session, 12, episode_steps=9)), 0).copy()
    steps["reward"] = 1 + np.arange(12)
    #                          0  1  2  3  4  5  6  7  8  9 10 11
    steps["action_goes_on"] = [1, 1, 0, 0, 1, 0, 0, 1, 1, 0, 1, 1]
    steps["learnable"][5], steps["periods"][1] = False, 2
    intake = Intake(0.5)
    taken = [intake.take(steps[start : start + piece]) for start in range(0, 12, piece)]
    found = Transitions(*map(np.concatenate, zip(*(one[0] for one in taken), strict=True)))
    assert found.observation[:, 0].tolist() == [0, 3, 6, 7, 9]
    assert found.next_observation[:, 0].tolist() == [3, 4, 7, 9, 10]
    assert found.reward.tolist() == [1 + 2 / 2 + 3 / 8, 4, 7, 8 + 9 / 2, 10]
    assert found.discount(0.5).tolist() == [1 / 16, 1 / 2, 1 / 2, 1 / 4, 1 / 2]
    assert found.follows.tolist() == [False, True, False, True, False]
    assert found.earned.tolist() == [0, 6, 21, 28, 0]
    assert [value for one in taken for value in one[1]] == [45] == [found.episode_return[3]]
