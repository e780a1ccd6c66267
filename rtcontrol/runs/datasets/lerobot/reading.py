"""From a LeRobot dataset that others recorded to steps."""

import contextlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.schema.dataset import Dataset
from rtcontrol.config.values import Vector
from rtcontrol.control.step import Outcome
from rtcontrol.errors import UserError
from rtcontrol.policies.listener import why_not_reversible
from rtcontrol.runs.datasets.blocks import Blocks
from rtcontrol.runs.datasets.lerobot import OWN_FILE
from rtcontrol.runs.datasets.lerobot.features import FeatureMap
from rtcontrol.runs.datasets.lerobot.frames import Frames, frames_of
from rtcontrol.runs.datasets.lerobot.metadata import Metadata
from rtcontrol.runs.datasets.lerobot.own_export import read_own_export
from rtcontrol.runs.datasets.lerobot.videos import VideoReader
from rtcontrol.runs.datasets.playback import Playback
from rtcontrol.sensing.image_messages import read_compressed
from rtcontrol.tasks.built_in import load_judge
from rtcontrol.tasks.task import State, Task

_REWARD = "next.reward"
_DONE = "next.done"
_SUCCESS = "next.success"
_SAME_RATE = 0.02


def read_lerobot(folder: Path, description: Description, notify: Callable[[str], None]) -> Blocks:
    metadata = Metadata(folder)
    if (folder / OWN_FILE).is_file():
        yield from read_own_export(metadata, description, notify)
        return
    if reason := why_not_reversible(description):
        raise UserError(f"{folder} holds commands, from which actions are worked out, but {reason}")
    fps = metadata.info.fps
    if description.robot.rate_hz > fps * (1 + _SAME_RATE):
        raise UserError(
            f"{metadata.file}: 'fps' is {fps:g}, below the robot's rate of {description.robot.rate_hz:g}: "
            f"add --set rate_hz={fps:g}"
        )
    with contextlib.closing(_Player(metadata, description)) as player:
        playback = player.playback
        episodes = metadata.episodes(list(player.videos))
        is_rewarded = False
        for number, frames in enumerate(frames_of(episodes, player.columns, description), 1):
            player.play(frames)
            records = playback.take()
            is_rewarded |= bool(records["reward"].any())
            yield playback.session, records, number / len(episodes)
    playback.report(folder, notify, "Check the joints' units, which the robot file's `dataset` states")
    if player.features.differenced.keys() & description.layout.used:
        notify(f"{folder} lacks the joints' speeds, so they are worked out from successive positions")
    if not is_rewarded:
        notify(
            f"no step of {folder} has a reward. If each of its episodes is a success, "
            "add `dataset: {all_succeed: true, rewards: recorded}` to the robot file"
        )


class _RecordedRewards(Task):
    earned = 0.0
    """Since the last tick."""

    def reward(self, before: State, command: Vector, after: State) -> float:
        return self.earned


class _Player:
    def __init__(self, metadata: Metadata, description: Description) -> None:
        robot = description.robot
        known = metadata.info.features
        self._description = description
        self._settings = robot.dataset or Dataset()
        self._fps = metadata.info.fps
        self._outcomes = [name for name in (_REWARD, _DONE, _SUCCESS) if name in known]
        self.features = FeatureMap(metadata, description)
        pictures = self.features.cameras.values()
        self.videos = {key: VideoReader(self._fps) for key in pictures if known[key].dtype == "video"}
        self.columns = ["timestamp", *self.features.numeric_features, *self._outcomes]
        self.columns += [key for key in pictures if key not in self.videos]
        self._recorded = _RecordedRewards(robot)
        rewards = self._settings.rewards or ("task" if robot.task or robot.detector else "recorded")
        if rewards == "task":
            advice = "If the dataset lacks what the task reads, add `dataset: {rewards: recorded}`"
            self.playback = Playback(description, load_judge(robot), time_limit=False, task_advice=advice)
        else:
            changes = {"task": None} | ({"operator.success_reward": 0} if _REWARD in known else {})
            self.playback = Playback(description.changed(changes), self._recorded, time_limit=False)

    def close(self) -> None:
        for video in self.videos.values():
            video.close()

    def play(self, frames: Frames) -> None:
        """What followed the last row is unknown, so its step is kept only where nothing need follow: at a success."""
        playback = self.playback
        playback.restart()
        loop = playback.loop
        seconds = frames.numbers("timestamp")[:, 0].astype(float)
        numbers = np.round(seconds * self._fps)
        frames.rows.refuse_where(np.diff(numbers, prepend=-np.inf) < 1, "timestamp", "does not rise by 1/fps")
        numbers = np.append(numbers, numbers[-1] + 1)
        readings = self.features.readings(frames)
        commands = self.features.commands(frames)
        rewards = frames.numbers(_REWARD)[:, 0] if _REWARD in self._outcomes else np.zeros(len(frames))
        places = np.arange(commands.shape[1])
        rows_a_tick = max(1.0, self._fps / self._description.robot.rate_hz)
        due = numbers[0]
        for row in range(len(frames) + self._succeeds(frames, rewards)):
            now = numbers[row] / self._fps
            if row and numbers[row] > numbers[row - 1] + 1:
                playback.note_stop(f"{frames.place(row)}: 'timestamp' has a gap")
                playback.cut(now)
                due = numbers[row]
            for sensor in self.features.sensors:
                loop.readings.store(sensor, readings[row, self._description.layout.sensors[sensor]], now)
            is_past_the_end = row == len(frames)
            if is_past_the_end:
                loop.mark(Outcome.SUCCESS)
            else:  # the answer to a row's readings comes after them
                playback.listener.hear(places, commands[row], now + 0.25 / self._fps)
            last = min(row, len(frames) - 1)
            if is_past_the_end or numbers[row] >= due - 0.5:
                due += rows_a_tick
                self._see(frames, last, seconds[last], now)
                playback.tick(now, 0, partial(frames.place, last))
                self._recorded.earned = 0.0
                if playback.has_terminated:
                    break
            self._recorded.earned += rewards[last]
        playback.cut(now)

    def _succeeds(self, frames: Frames, rewards: np.ndarray) -> bool:
        """`next.done` stands for a time limit too, so it counts only with the episode's one reward."""
        if self._settings.all_succeed:
            return True
        if _SUCCESS in self._outcomes:
            return bool(frames.flags(_SUCCESS)[-1])
        is_done = _DONE not in self._outcomes or frames.flags(_DONE)[-1]
        return bool(is_done and rewards[-1] > 0 and not (rewards[:-1] > 0).any())

    def _see(self, frames: Frames, row: int, seconds: float, now: float) -> None:
        for camera, key in self.features.cameras.items():
            assert self._description.images
            try:
                if key in self.videos:
                    picture = self.videos[key].picture(frames.episode.clips[key], seconds, frames.place(row))
                else:
                    picture = read_compressed(
                        SimpleNamespace(format="image", data=frames.image_file(key, row))
                    )
                pixels = self._description.images.process(camera, picture)
            except ValueError as error:
                raise UserError(f"{frames.place(row)}: cannot use '{key}' for '{camera}': {error}") from None
            self.playback.loop.readings.store_frame(camera, pixels.ravel(), now)
