"""The takes in a run's log."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from rtcontrol.config.contract import Contract, contract_of, differences
from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector
from rtcontrol.control.step import Outcome, Records
from rtcontrol.control.stream import Stream
from rtcontrol.errors import UserError
from rtcontrol.identification.take import LONGEST_TAKE_SECONDS, Take
from rtcontrol.runs.datasets.blocks import BLOCK_BYTES
from rtcontrol.runs.datasets.logged_readings import gravity_in, readings_in
from rtcontrol.runs.folder import RunFolder
from rtcontrol.runs.stored_steps import StoredSteps

_FIELDS = ["sequence", "time_ns", "sensor_ages", "command", "observation"]
_FIELDS += ["terminated", "truncated", "learnable"]


def run_takes(run: RunFolder, description: Description, notify: Callable[[str], None]) -> Iterator[Take]:
    """The run may have had another observation, rate or delay. Only its commands must mean the same."""
    own = Description(run.robot_values(), str(run.robot_file))
    if table := differences(_meaning_of_commands(own), _meaning_of_commands(description), ("log", "robot")):
        raise UserError(
            f"the commands in {run.path} are not those of '{description.robot.name}'. Name a robot file with the "
            f"same joints, interface and gains:\n{table}"
        )
    for steps in _unbroken(run, own, notify):
        if steps["learnable"].any():  # a shadow's commands never reached the robot
            yield _take(str(run.path), steps, own, description)


def _meaning_of_commands(description: Description) -> Contract:
    contract = contract_of(description)
    keys = ("joints", "interface", "gains.kp", "gains.kd")
    return {
        f"part {number}: {key}": contract[f"{part.key}.{key}"]
        for number, part in enumerate(description.actions.parts, 1)
        for key in keys
        if f"{part.key}.{key}" in contract
    }


def _unbroken(run: RunFolder, own: Description, notify: Callable[[str], None]) -> Iterator[Records]:
    """Steps that follow one another within an episode that was kept, without their frames."""
    most_steps = LONGEST_TAKE_SECONDS * own.robot.rate_hz
    earlier: list[Records] = []
    following = None
    discarded = _discarded_episodes(run, own)
    for session, block in StoredSteps(run, own, notify).blocks(BLOCK_BYTES):
        records = block[~np.isin(block["episode"], discarded[session.id])]
        if not len(records):
            continue
        steps = records[_FIELDS].astype([(name, records.dtype[name]) for name in _FIELDS])
        ends = steps["terminated"] | steps["truncated"]
        breaks = np.flatnonzero(ends[:-1] | (np.diff(steps["sequence"]) != 1)) + 1
        for stretch in np.split(steps, breaks):
            is_next = following == (session.id, int(stretch["sequence"][0]))
            if earlier and (not is_next or sum(map(len, earlier)) > most_steps):
                yield np.concatenate(earlier)
                earlier = []
            earlier.append(stretch)
            last = stretch[-1]
            has_ended = last["terminated"] or last["truncated"]
            following = None if has_ended else (session.id, int(last["sequence"]) + 1)
    if earlier:
        yield np.concatenate(earlier)


def _discarded_episodes(run: RunFolder, own: Description) -> dict[int, list[int]]:
    """By session. The mark is on an episode's last step, so it takes a pass of its own."""
    discarded: dict[int, list[int]] = defaultdict(list)
    for session, records in StoredSteps(run, own, lambda text: None).blocks(BLOCK_BYTES):
        discarded[session.id] += records["episode"][records["outcome"] == Outcome.DISCARD].tolist()
    return discarded


def _take(source: str, steps: Records, own: Description, description: Description) -> Take:
    ticks = (steps["time_ns"] - steps["time_ns"][0]) / 1e9
    x = steps["observation"]
    logged = readings_in(own, x)
    readings = np.full((len(x), len(description.layout.labels)), np.nan)
    for label, place in description.layout.places.items():
        if (own_place := _place_of(label, own)) is not None:
            readings[:, place] = logged[:, own_place]
    sensor = next((number for number, joints in enumerate(own.layout.joints.values()) if joints), 0)
    times = ticks - np.nan_to_num(steps["sensor_ages"][:, sensor], posinf=0.0)
    is_new = np.diff(times, prepend=-np.inf) > 1e-5  # a slow sensor's reading serves several ticks
    down = {name: values.mean(0) for name, values in gravity_in(own, x).items()}
    return Take(source, times[is_new], readings[is_new], *_as_sent(own, ticks, steps["command"]), down)


def _place_of(label: str, own: Description) -> int | None:
    """A joint is the same one, whatever its sensor is called."""
    source, _, part = label.removesuffix("]").partition("[")
    return own.layout.places.get(label, own.layout.find_joint(source.partition(".")[2], part))


def _as_sent(own: Description, ticks: Vector, commands: np.ndarray) -> tuple[Vector, np.ndarray]:
    """With the points of any stream between the ticks."""
    if own.command_limits.stream is None:
        return ticks, commands
    stream = Stream(own.command_limits.stream, own.robot.period, commands[0])
    times = []
    points = []
    for tick, command in zip(ticks.tolist(), commands, strict=True):
        while (due := stream.deadline) < tick - 1e-6:
            times.append(due)
            points.append(stream.due(due))
        times.append(tick)
        points.append(stream.aim(command, tick))
    return np.array(times), np.array(points)
