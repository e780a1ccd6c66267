"""What every reader of a dataset gives, and the checks that they share."""

from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np

from rtcontrol.config.contract import Contract, contract_of, differences, memory_advice
from rtcontrol.config.description import Description
from rtcontrol.control.step import Records, Session
from rtcontrol.errors import UserError

Blocks = Iterator[tuple[Session, Records, float]]
"""Each session's steps in order, with the share of the dataset that has been read."""

BLOCK_BYTES = 2 << 20
TOLERANCE = 1e-4


def check_contract(source: object, contract: Contract | None, description: Description) -> None:
    """Data without one counts as taken at delay 0."""
    delay = contract.get("delay") if contract else 0
    wanted = description.robot.delay
    if delay != wanted:
        taken = f"was taken at delay {delay}" if contract else "states no delay, and so counts as delay 0"
        raise UserError(f"{source} {taken}, but the robot has delay {wanted}: add --delay {delay}")
    if contract and (table := differences(contract, contract_of(description), ("data", "robot"))):
        advice = memory_advice(contract_of(description), contract)
        if description.added_terms:
            advice += "\nThe base reads terms of its own: record with a robot file that has them in base.observation"
        raise UserError(f"{source} does not fit the robot '{description.robot.name}':\n{table}{advice}")
    if not contract and description.images:
        raise UserError(
            f"{source} does not say how its images were made: a camera's data must come from a run"
        )


class Rows:
    """Checks the fields of some successive rows. Every refusal names the source, the field and the row."""

    def __init__(self, source: object, first: int, description: Description) -> None:
        self._source = source
        self._first = first
        self._actions = description.actions

    def refuse_where(self, wrong: np.ndarray, field: str, problem: str) -> None:
        if wrong.any():
            self.refuse(int(np.argwhere(wrong)[0, 0]), field, problem)

    def refuse(self, row: int, field: str, problem: str) -> NoReturn:
        raise UserError(f"{self._source}: '{field}' {problem} in row {self._first + row}")

    def numbers(self, field: str, values: Any, width: int) -> np.ndarray:
        """As finite float32, (n, width)."""
        values = np.asarray(values)
        if values.dtype.kind not in "biuf":
            raise UserError(f"{self._source}: '{field}' holds {values.dtype}, and should hold numbers")
        if values.size != len(values) * width:
            raise UserError(
                f"{self._source}: '{field}' has rows of shape {values.shape[1:]}, from row {self._first}, "
                f"but the robot needs {width} in each"
            )
        with np.errstate(over="ignore"):
            values = values.reshape(len(values), width).astype(np.float32)
        self.refuse_where(~np.isfinite(values), field, "is NaN, infinite or too large")
        return values

    def flags(self, field: str, values: Any) -> np.ndarray:
        values = self.numbers(field, values, 1)[:, 0]
        self.refuse_where((values != 0) & (values != 1), field, "is neither 0 nor 1")
        return values == 1

    def actions(self, field: str, continuous: np.ndarray, picks: list[np.ndarray]) -> np.ndarray:
        """From the continuous parts' targets, in the robot's units, and the number of each discrete part's choice."""
        actions = self._actions
        values = (continuous - actions.offset) / actions.scale
        for column, (joint, scale, offset) in enumerate(
            zip(actions.continuous_names, np.abs(actions.scale), actions.offset, strict=True)
        ):
            bounds = f"is outside {offset - scale:g}..{offset + scale:g} for '{joint}'"
            self.refuse_where(np.abs(values[:, column]) > 1 + TOLERANCE, field, bounds)
        groups = [
            pick[:, None] == np.arange(count) for pick, count in zip(picks, actions.choices, strict=True)
        ]
        for group in groups:
            self.refuse_where(~group.any(1), field, "is none of the robot's choices")
        return np.hstack([np.clip(values, -1, 1), *groups])

    def actions_from_targets(self, field: str, values: Any) -> np.ndarray:
        """From one value for each joint."""
        if self._actions.tools:
            raise UserError(
                f"{self._source}: '{field}' has a value for each joint, but the robot's action moves a tool. "
                "Give the data as a bag, a LeRobot dataset or a Minari dataset"
            )
        targets = self.numbers(field, values, self._actions.command_size)
        picks = []
        for _, place, choices in self._actions.groups:
            picks.append(np.full(len(targets), -1))
            for number, choice in enumerate(choices):
                picks[-1][np.isclose(targets[:, place], choice, atol=1e-6).all(1)] = number
        return self.actions(field, targets[:, self._actions.continuous], picks)


def new_records(session: Session, **fields: np.ndarray) -> Records:
    """Learnable steps of one period each, with these fields."""
    records = np.zeros(len(fields["reward"]), session.dtype)
    records["learnable"] = True
    records["periods"] = 1
    records["extras"] = np.nan
    for name, values in fields.items():
        records[name] = values
    return records


def unbroken(records: Records) -> Iterator[Records]:
    """The runs of learnable steps, none of which goes past an episode's end."""
    ends = records["terminated"] | records["truncated"] | ~records["learnable"]
    ends[:-1] |= ~records["learnable"][1:]
    return (piece for piece in np.split(records, np.flatnonzero(ends) + 1) if piece["learnable"].any())
