"""The learner of a run: stores steps, trains within the update ceiling, and keeps the run folder current."""

import contextlib
import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from rtcontrol.config.contract import contract_of
from rtcontrol.config.description import Description
from rtcontrol.config.spaces import Spaces
from rtcontrol.control.step import DamagedStepsError, Records, Session
from rtcontrol.errors import RunError, UserError
from rtcontrol.learn import algorithms, checkpoint
from rtcontrol.learn.base_score import BaseScore
from rtcontrol.learn.curves import Curves
from rtcontrol.learn.distributed import ranks
from rtcontrol.learn.distributed.team import Leader
from rtcontrol.learn.earlier_run import take_earlier_steps
from rtcontrol.learn.examples import ExampleChoice
from rtcontrol.learn.goals import required_goal_view
from rtcontrol.learn.hyperparameters import ImitationSettings, NoiseSettings
from rtcontrol.learn.replay import hindsight
from rtcontrol.learn.replay.memory import Transitions
from rtcontrol.learn.replay.uniform import room_for
from rtcontrol.learn.streams import Streams
from rtcontrol.learn.trainer import Trainer
from rtcontrol.notices import Level, Notice
from rtcontrol.policies.freeze import freeze
from rtcontrol.policies.update import PolicyUpdate
from rtcontrol.runs.files import require_room, write_atomically
from rtcontrol.runs.folder import RunFolder
from rtcontrol.runs.journal import Journal

CHECKPOINT_SECONDS = 15.0
_METRICS_SECONDS = 1.0
_LONGEST_WARMUP = 16
"""As a multiple of `warmup`, for a robot whose episodes are long or never end."""


class Learner:
    """Goes on from whatever the run folder holds."""

    def __init__(
        self, run: RunFolder, description: Description, device: str, notify: Callable[[str], None]
    ) -> None:
        self._run = run
        self._notify = notify
        self._spaces = description.spaces
        self._frame = description.images.shape if description.images else None
        self._contract = contract_of(description)
        self._run_settings = run.settings()
        name = self._run_settings.algorithm or ""
        stored = algorithms.as_stored(name, self._run_settings.algo)
        self.settings = algorithms.configure(name, stored, self._spaces)
        self._offline_updates = self._run_settings.offline_updates
        data_steps = max(1, _most_steps_in(run.data_file, self._spaces, self._frame))
        if self._offline_updates:
            self.settings = self.settings.model_copy(
                update={"replay_size": room_for(data_steps, self._spaces)}
            )
        like = Session.begin(description, 0, "data")
        self._examples = self._choose_examples(name, like)
        self._clone_updates: int = getattr(self.settings, "clone_updates", 0)
        copies = 0 if self._offline_updates else getattr(self.settings, "hindsight", 0)
        goal_view = required_goal_view(description) if copies else None
        self._hindsight = hindsight.Hindsight(goal_view, copies) if goal_view else None
        self.trainer = (Leader if ranks.count() > 1 else Trainer)(
            name, self.settings, self._spaces, self._run_settings.seed, device
        )
        self._graph = self.trainer.policy_graph()
        self._streams = Streams(self.settings.gamma, keeps_frames=bool(self._spaces.frame))
        self._returns: deque[float] = deque(maxlen=5)
        self._base_score = BaseScore(getattr(self.settings, "base_steps", 0))
        self._metrics: dict[str, float | None] = {}
        self._warned: set[str] = set()
        self.push_seconds = description.robot.realtime.push_seconds
        self.received = self.policy_version = self._episodes = 0
        self.trouble: str | None = None
        """Why training has stopped for good, if it has. Steps are still stored."""
        with self._writing():
            run.lock("learner", wait=10)  # one whose command was killed takes a moment to end
            if run.data_file.exists():
                self._take_data(data_steps, like)
            self.journal = Journal(run.journal_file, notify, like=like)
            for session, records in self.journal.load():
                self._learn_from(session, records)
            if run.earlier_file.exists() and self.received < self.settings.fade_steps:
                earlier = Journal(run.earlier_file, notify, writable=False, like=like)
                most_steps = max(1, _most_steps_in(run.earlier_file, self._spaces, self._frame))
                take_earlier_steps(self.trainer.algorithm, earlier, most_steps, goal_view)
            self._restore()
            self.trainer.memory.published(self.policy_version)
            self.trainer.at_step(self._clock)
            self._curves = Curves(run.tensorboard)
        self._measured = time.monotonic(), self.trainer.updates
        self._updates_per_second = 0.0
        self._next_checkpoint = -math.inf
        if self.is_cloning or (self.trainer.algorithm.only_clones and self.updates_due):
            first = ", before the robot moves" * self.is_cloning
            notify(Notice(f"cloning {self._examples}{first}", Level.INFO))

    def open(self, session: Session) -> int:
        spaces = self._spaces
        shapes = session.observation_size, session.action_size, session.frame and tuple(session.frame)
        if shapes != (spaces.observation_size, spaces.action_size, self._frame):
            raise DamagedStepsError("its steps do not have the shapes that its contract states")
        with self._writing():
            return self.journal.open(session)

    def add(self, session: int, first: int, records: bytes) -> int | None:
        with self._writing():
            new = self.journal.add(session, first, records)
        if new is None:
            return None
        if len(new):
            for value in self._learn_from(self.journal.sessions[session], new):
                self._curves.add("episode/return", value, self.received)
            self.trainer.at_step(self.received)
        return self.journal.needed(session)

    def sync(self) -> None:
        with self._writing():
            self.journal.sync()

    @property
    def is_cloning(self) -> bool:
        """Until that is done, a robot gets no weights."""
        return not (self._offline_updates or self.trouble) and self.trainer.updates < self._clone_updates

    @property
    def updates_due(self) -> int:
        if self.trouble:
            return 0
        if self.is_cloning:
            return self._clone_updates - self.trainer.updates
        ceiling = self._offline_updates or self._clone_updates + math.floor(
            self.settings.updates_per_step * (self.received - self.settings.warmup) + 1e-9
        )
        return int(min(max(0, ceiling - self.trainer.updates), self.trainer.memory.updates_ready()))

    def train(self, seconds: float = math.inf) -> None:
        """Make the updates that are due, or as many as fit the time."""
        deadline = time.monotonic() + seconds
        while self.updates_due:
            if self._offline_updates:
                self.trainer.at_step(self._clock)
            self.trainer.update()
            if time.monotonic() > deadline:
                return

    def next_policy(self) -> PolicyUpdate | None:
        """The present weights under a new version, unless training has diverged or the clone is unfinished."""
        if not self._is_sound() or self.is_cloning:
            return None
        self.policy_version += 1
        self.trainer.memory.published(self.policy_version)
        return self._policy()

    def upkeep(self) -> None:
        """Metrics and checkpoints, when they are due."""
        now = time.monotonic()
        (then, updates_then) = self._measured
        if now - then >= _METRICS_SECONDS:
            self._measured = now, self.trainer.updates
            self._updates_per_second = (self.trainer.updates - updates_then) / (now - then)
            with self._writing():
                require_room(self._run.path)
            # Other ranks are asked even when idle, so that they know we live, and we that they do.
            if self._updates_per_second or ranks.count() > 1:
                self._log_metrics()
            self._curves.flush()
        if now >= self._next_checkpoint:
            self.save()

    def save(self) -> None:
        """Write a checkpoint and the policy file, unless that would replace good ones with diverged ones."""
        self._next_checkpoint = time.monotonic() + CHECKPOINT_SECONDS
        self.sync()
        if self._is_sound():
            with self._writing():
                checkpoint.save(
                    self._run.checkpoints, checkpoint.Checkpoint(self.trainer.state(), self.policy_version)
                )
                model, _ = freeze(
                    self._graph, self._policy(), self._run_settings.known_robot, self.trainer.seen()
                )
                write_atomically(self._run.policy_file, model)

    def status(self) -> dict[str, Any]:
        on_steps = max(0, self.trainer.updates - self._clone_updates)
        return (
            {
                "received": self.received,
                "updates": self.trainer.updates,
                "policy_version": self.policy_version,
                "updates_per_second": round(self._updates_per_second, 1),
                "updates_per_step": round(on_steps / max(1, self.received - self.settings.warmup), 3),
                "recent_return": round(fmean(self._returns), 3) if self._returns else None,
                "device": str(self.trainer.device),
                "diverged": self.trouble,
                "metrics": self._metrics,
            }
            | self.trainer.memory.status()
            | self._base_score.status()
        )

    def close(self) -> None:
        try:
            self.save()
            self._log_metrics()
        finally:
            self._curves.close()
            with contextlib.suppress(OSError):
                self.journal.close()

    def _choose_examples(self, name: str, like: Session) -> ExampleChoice | None:
        """What is to be imitated. Without any, the settings that would need it are turned off."""
        settings = self.settings
        only_clones = algorithms.find(name).only_clones
        needing = ["clone_updates"] + ["imitation_weight"] * isinstance(settings, ImitationSettings)
        stated = [key for key in needing if getattr(settings, key, 0)]
        if (only_clones or stated) and self._run.data_file.exists():
            data = Journal(self._run.data_file, lambda text: None, writable=False, like=like)
            with self._writing(), contextlib.closing(data):
                examples = ExampleChoice(data.load())
            if examples:
                return examples
            if examples.steps:
                problem = "every episode of the data is marked as a failure, so there is nothing to clone"
                if only_clones:
                    raise UserError(f"{problem}. Record some that succeed")
                self._notify(problem)
        self.settings = settings.model_copy(update=dict.fromkeys(stated, 0))
        return None

    def _take_data(self, most_steps: int, like: Session) -> None:
        algorithm = self.trainer.algorithm
        path = self._run.data_file
        remedy = "Delete it, and --resume reads its sources again"
        data = Journal(path, lambda text: self._notify(f"{text}. {remedy}"), writable=False, like=like)
        if not self._offline_updates:
            algorithm.make_room_for_demonstrations(most_steps)
        if self._examples and not algorithm.only_clones:
            algorithm.make_room_for_examples(most_steps)
        with contextlib.closing(data):
            for session, records in data.load():
                for transitions, _, _ in self._streams.take(-session.id, records):
                    if len(transitions.reward):
                        self._add_data(
                            session.id, transitions._replace(by_person=transitions.by_person & False)
                        )
        steps = sum(data.counts.values())
        if not steps:
            raise UserError(f"{path} is damaged, and holds no step that can be read. {remedy}")
        if self._offline_updates:
            self.received = steps

    def _add_data(self, session: int, transitions: Transitions) -> None:
        algorithm = self.trainer.algorithm
        stream = -session  # apart from the robots'
        if not self._offline_updates:
            algorithm.demonstrate(stream, transitions)
        elif not algorithm.only_clones:
            self.trainer.add(stream, transitions)
        if self._examples and len((chosen := self._examples.rows_of(session, transitions)).reward):
            (self.trainer.add if algorithm.only_clones else algorithm.imitate)(stream, chosen)

    @property
    def _clock(self) -> int:
        """What schedules and curves go by."""
        return self.trainer.updates if self._offline_updates else self.received

    def _restore(self) -> None:
        saved = checkpoint.load(self._run.checkpoints, self._notify, set_aside=True)
        if saved:
            self.trainer.load_state(saved.state)
            self.policy_version = max(self.policy_version, saved.policy_version)
        elif self._run_settings.init_from:
            source = RunFolder(Path(self._run_settings.init_from))
            saved = checkpoint.load(source.checkpoints, self._notify)
            if saved is None:
                raise UserError(
                    f"--init-from: {source.path} has no checkpoint. Name the learner's run folder"
                )
            if source.settings().algorithm == self._run_settings.algorithm:
                self.trainer.load_networks(saved.state)
            else:
                self.trainer.load_clone(saved.state)

    def _learn_from(self, session: Session, records: Records) -> list[float]:
        returns = []
        for transitions, ended, not_finite in self._streams.take(session.id, records):
            returns += ended
            if len(transitions.reward):
                self._add_steps(session.id, transitions)
            if not_finite:
                self._warn(
                    f"robot {session.robot!r} sent steps with a NaN or an infinity: they are stored, but not learned"
                )
        self._base_score.add(session.id, records, self.received)
        self.received += len(records)
        # A checkpoint can be older than the weights that these steps were taken with.
        self.policy_version = max(self.policy_version, min(int(records["policy_version"].max()), 2**62))
        self._returns.extend(returns)
        self._episodes += len(returns)
        return returns

    def _add_steps(self, stream: int, transitions: Transitions) -> None:
        pieces = self._hindsight.take(stream, transitions) if self._hindsight else [(transitions, False)]
        for piece, is_copy in pieces:
            if is_copy:
                self.trainer.memory.add(hindsight.STREAM, piece)
            else:
                self.trainer.add(stream, piece)

    def _policy(self) -> PolicyUpdate:
        has_a_start = self._run_settings.init_from or self._clone_updates or self._spaces.base
        knows_better = has_a_start or self.trainer.algorithm.on_policy
        has_episodes = self._episodes >= self.settings.warmup_episodes
        random_steps = self.settings.warmup * (1 if has_episodes else _LONGEST_WARMUP)
        warming_up = self.received < random_steps and not knows_better
        hold = max(1, round(self.settings.warmup_hold_seconds * self._spaces.rate_hz)) if warming_up else 0
        seconds = self.settings.noise_seconds if isinstance(self.settings, NoiseSettings) else 0
        correlation = math.exp(-1 / (seconds * self._spaces.rate_hz)) if seconds else 0.0
        weights = self.trainer.policy_weights()
        return PolicyUpdate(self.policy_version, self._contract, self._graph, weights, hold, correlation)

    def _is_sound(self) -> bool:
        if not self.trouble and (reason := self.trainer.diverged()):
            self.trouble = f"training diverged, so no more weights are pushed: {reason}"
            self._notify(self.trouble)
        return not self.trouble

    def _log_metrics(self) -> None:
        metrics = self.trainer.metrics() | {"speed/updates_per_second": self._updates_per_second}
        metrics |= {f"memory/{name}": value for name, value in self.trainer.memory.status().items()}
        self._metrics = {
            name: float(f"{value:.5g}") if math.isfinite(value) else None
            for name, value in metrics.items()
            if name.startswith(("loss/", "popart/", "value/critic_mean", "policy/alpha"))
        }
        for name, value in metrics.items():
            self._curves.add(name, value, self._clock)
        for warning in self.trainer.warnings():
            self._warn(warning)

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._notify(text)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RunError(
                f"the learner cannot write to {self._run.path}: {error.strerror}. What was written is kept"
            ) from None


def _most_steps_in(journal: Path, spaces: Spaces, frame: tuple[int, int, int] | None) -> int:
    """From its size, so that room can be made before it is read."""
    least_bytes = 64 + 8 * (spaces.observation_size + spaces.action_size) + 2 * math.prod(frame or [0])
    return journal.stat().st_size // least_bytes if journal.exists() else 0
