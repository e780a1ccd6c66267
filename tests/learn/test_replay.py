"""Replay against a plain list of everything that was added. Each row's action is its place in that list."""

import dataclasses
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from rtcontrol.config.spaces import Spaces
from rtcontrol.errors import UserError
from rtcontrol.learn.replay import uniform as replay_module
from rtcontrol.learn.replay.memory import Transitions
from rtcontrol.learn.replay.uniform import Replay, ReplayShape

SPACES = Spaces(observation_size=2, action_size=1, delay=1, rate_hz=50.0)
CPU = torch.device("cpu")
GAMMA = 0.5


class Row(NamedTuple):
    observation: int
    next_observation: int
    terminated: bool
    follows: bool


class History:
    def __init__(self):
        self.rows, self.successor, self.last = [], {}, {}

    def extend(self, stream, kinds):
        """A kind is '.' to go on, '|' for a step after a break and 'x' for one that terminates."""
        start = len(self.rows)
        for kind in kinds:
            number, last = len(self.rows), self.last.get(stream)
            follows = kind != "|" and last is not None and not self.rows[last].terminated
            if follows:
                self.successor[last] = number
            observation = self.rows[last].next_observation if follows else 2 * number
            self.rows.append(Row(observation, 2 * number + 1, kind == "x", follows))
            self.last[stream] = number
        return self.transitions(start, len(self.rows))

    def transitions(self, start, stop):
        observation, next_observation, terminated, follows = map(
            np.array, zip(*self.rows[start:stop], strict=True)
        )
        numbers = np.arange(start, stop, dtype=np.float32)
        return Transitions.plain(
            np.outer(observation, [1, -1]).astype(np.float32),
            numbers[:, None],
            numbers + 1,
            np.outer(next_observation, [1, -1]).astype(np.float32),
            terminated,
            follows,
        )

    def expected(self, first, n_step):
        run = [first]
        while len(run) < n_step and run[-1] in self.successor:
            run.append(self.successor[run[-1]])
        start, end = self.rows[first].observation, self.rows[run[-1]].next_observation
        reward = sum(GAMMA**i * (number + 1) for i, number in enumerate(run))
        discount = GAMMA ** len(run) * (not self.rows[run[-1]].terminated)
        return [start, -start, first, reward, end, -end, discount]


def sample(replay, n_step=1, size=400):
    batch = replay.gather(replay.draw(size, torch.Generator().manual_seed(0)), n_step)
    assert [tuple(column.shape) for column in batch] == [(size, 2), (size, 1), (size,), (size, 2), (size,)]
    return torch.column_stack(tuple(batch)).numpy()


def check(replay, history, n_step, size=400):
    table = np.unique(sample(replay, n_step, size), axis=0)
    for row in table.tolist():
        assert row == history.expected(int(row[2]), n_step)
    return sorted(int(number) for number in table[:, 2])


batches = st.lists(
    st.tuples(st.integers(0, 3), st.text("...|x", min_size=1, max_size=30)), min_size=1, max_size=12
)
# A short reach brings the ring of observations within what a small example can wrap.
reaches = st.sampled_from([2, 5, 4096])
examples = settings(max_examples=120, deadline=None, derandomize=True)


@examples
@given(batches, st.integers(1, 24), st.integers(1, 5), reaches)
def test_every_sampled_row_is_whole_and_among_the_newest(batches, capacity, n_step, reach):
    with patch.object(replay_module, "_REACH", reach):
        replay, history = Replay(ReplayShape(capacity, GAMMA, SPACES, CPU)), History()
        for stream, kinds in batches:
            replay.add(stream, history.extend(stream, kinds))
            added = len(history.rows)
            assert check(replay, history, n_step) == list(range(added - len(replay), added))
            assert min(added, capacity // (1 if reach > capacity else 2)) <= len(replay) <= capacity


@examples
@given(batches, st.integers(1, 24), reaches)
def test_the_result_does_not_depend_on_how_rows_are_batched(batches, capacity, reach):
    with patch.object(replay_module, "_REACH", reach):
        whole, single, history = (
            Replay(ReplayShape(capacity, GAMMA, SPACES, CPU)),
            Replay(ReplayShape(capacity, GAMMA, SPACES, CPU)),
            History(),
        )
        for stream, kinds in batches:
            whole.add(stream, history.extend(stream, kinds))
            for number in range(len(history.rows) - len(kinds), len(history.rows)):
                single.add(stream, history.transitions(number, number + 1))
            assert len(whole) == len(single)
            assert (sample(whole, 3) == sample(single, 3)).all()


def test_an_episodes_last_step_is_kept_and_only_termination_stops_the_bootstrap():
    replay, history = Replay(ReplayShape(10, GAMMA, SPACES, CPU)), History()
    replay.add(0, history.extend(0, "|.|x"))
    discounts = {int(row[2]): row[-1] for row in sample(replay)}
    assert discounts == {0: GAMMA, 1: GAMMA, 2: GAMMA, 3: 0}


def test_follows_is_ignored_where_nothing_can_be_followed():
    replay, history = Replay(ReplayShape(10, GAMMA, SPACES, CPU)), History()
    for kinds in ".x..x", "..":
        steps = history.extend(0, kinds)
        replay.add(0, steps._replace(follows=np.ones(len(kinds), bool)))
    assert check(replay, history, n_step=4) == list(range(7))


def test_a_large_batch_wraps_both_rings_and_a_silent_stream_goes_on():
    replay, history = Replay(ReplayShape(20_000, GAMMA, SPACES, CPU)), History()
    for stream, kinds in (0, "." * 70_000), (1, "..."), (0, "|" + "." * 6000), (1, "..."):
        replay.add(stream, history.extend(stream, kinds))
    assert len(replay) == 20_000
    assert {70_001, 70_002} & set(check(replay, history, n_step=3, size=40_000))


def test_each_observation_is_stored_once_though_streams_interleave():
    replay, history = Replay(ReplayShape(1000, GAMMA, SPACES, CPU)), History()
    for step in range(640):
        replay.add(step % 64, history.extend(step % 64, "."))
    assert replay._stored_observations == 640 + 64
    wide = Replay(ReplayShape(1_000_000, GAMMA, dataclasses.replace(SPACES, observation_size=100), CPU))
    assert wide.bytes < 1.2 * 1_000_000 * 100 * 4


def test_streams_that_ended_are_forgotten():
    replay, history = Replay(ReplayShape(10, GAMMA, SPACES, CPU)), History()
    for stream in range(200):
        replay.add(stream, history.extend(stream, ".."))
    assert len(replay._tails) == 5


def test_sampling_is_uniform():
    replay, history = Replay(ReplayShape(10, GAMMA, SPACES, CPU)), History()
    replay.add(0, history.extend(0, "...x..|....x.|..."))
    _, counts = np.unique(sample(replay, size=20_000)[:, 2], return_counts=True)
    assert counts == pytest.approx(10 * [2000], rel=0.1)


@pytest.mark.parametrize("capacity", [10**13, 10**30])
def test_a_size_that_cannot_fit_is_the_users_mistake(capacity):
    with pytest.raises(UserError, match=r"algo\.replay_size: .* GB"):
        Replay(ReplayShape(capacity, GAMMA, SPACES, CPU))


def early_rows(episodes, pieces):
    """20,000 early draws from two robots' steps, which arrive in turns. Each is given as its place in `episodes`."""
    count = len(episodes)
    replay = Replay(ReplayShape(2 * count, GAMMA, SPACES, CPU))
    steps = History().extend(0, "." * count)._replace(episode=episodes)
    for piece in np.array_split(np.arange(count), pieces):
        for stream in range(2):
            replay.add(stream, steps.rows(piece))
    rows = replay.draw_early(20_000, torch.Generator().manual_seed(0))
    return replay.gather(rows, 1).action[:, 0].numpy()


@pytest.mark.parametrize("pieces", [1, 37])
def test_an_early_draw_is_the_earliest_in_its_episode_of_twelve(pieces):
    rows = early_rows(np.arange(1000) // 100, pieces)
    expected_age = sum((1 - age / 100) ** 12 for age in range(1, 100))
    assert (rows % 100).mean() == pytest.approx(expected_age, abs=0.2)
    assert np.bincount(rows.astype(int) // 100) == pytest.approx([2000] * 10, rel=0.1)


def test_in_an_endless_episode_early_draws_do_not_keep_to_the_oldest_steps():
    rows = early_rows(np.zeros(30_000, int), 3)
    assert np.median(rows) > 12_000
