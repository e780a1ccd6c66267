from collections import Counter

import pytest

from rtcontrol.config.schema import episodes as spec
from rtcontrol.tasks.curriculum import Curriculum

LEVELS = ("easy", "fair", "hard")


def curriculum(training=True, top=0, **settings):
    return Curriculum(LEVELS, spec.Curriculum(**settings), training, top, seed=0)


def test_promotion_needs_over_four_fifths_of_recent_episodes():
    course = curriculum(episodes=10)
    for success in [False, False, *[True] * 8, None]:
        course.end_episode(success)
    assert course.top == 0
    course.end_episode(True)
    assert course.top == 1


def test_success_at_easier_levels_promotes_nobody():
    course = curriculum(top=1)
    for _ in range(500):
        course.end_episode(course.level == 0)
    assert course.top == 1


def test_levels_are_revisited_with_weights_that_are_squares():
    course, played = curriculum(top=2), Counter()
    for _ in range(7000):
        course.end_episode(True)
        played[course.level] += 1
    assert [played[level] for level in range(3)] == pytest.approx([500, 2000, 4500], rel=0.1)


@pytest.mark.parametrize(
    ("options", "levels"),
    [
        ({"training": False}, [1, 2, 0, 1]),
        ({"level": "fair"}, [1] * 4),
        ({"training": False, "level": "hard"}, [2] * 4),
    ],
)
def test_an_evaluation_takes_the_levels_in_turn_unless_one_is_named(options, levels):
    course = curriculum(episodes=1, **options)
    assert [course.end_episode(True) or course.level for _ in range(4)] == levels
