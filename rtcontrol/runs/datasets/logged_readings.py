"""From the state x back to the readings that it was made of, as far as it holds them."""

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.values import Indices, Vector32
from rtcontrol.sensing.terms import CompiledTerm

_NEAR_A_CLIP = 1e-6


def readings_in(description: Description, x: Vector32) -> np.ndarray:
    """(n, readings) for the successive x of one episode, with NaN for each reading that they do not hold."""
    layout = description.layout
    readings = np.full((len(x), len(layout.labels)), np.nan)
    terms: dict[str | None, list[tuple[CompiledTerm, Indices, np.ndarray]]] = {}
    for number, term in enumerate(description.observation.terms):
        keys = term.contract
        if term.name in layout.fields and 0 in term.ticks.ages and not keys.keys() & {"through", "ranges"}:
            places = layout.find(term.name, keys.get("joints"))[keys.get("select", slice(None))]
            values = _before_scaling(term, x[:, description.observation.find(number, 0)])
            terms.setdefault(keys.get("as"), []).append((term, places, values))

    for _, places, values in terms.get(None, []):
        _fill(readings, places, values)
    for form, sine in (("sin_cos", 0), ("cos_sin", 1)):
        for _, places, values in terms.get(form, []):
            halves = np.split(values, 2, axis=1)
            _fill(readings, places, np.unwrap(np.arctan2(halves[sine], halves[1 - sine]), axis=0))
    _derive(description, readings)
    for term, places, values in terms.get("difference", []):
        _fill(readings, places, values + readings[:, layout.find(f"{term.contract['seen_from']}.position")])
    if goal := description.robot.goal_sensor:
        desired = layout.find(f"{goal}.desired")
        achieved = layout.find(description.robot.sensors[goal].achieved or "")
        error = readings[:, layout.find(f"{goal}.error")]
        _fill(readings, desired, readings[:, achieved] + error)
        _fill(readings, achieved, readings[:, desired] - error)
        _derive(description, readings)
    return readings


def gravity_in(description: Description, x: Vector32) -> dict[str, np.ndarray]:
    """By sensor: (n, 3) for the direction of gravity in its frame, where a term gives that."""
    return {
        term.name.partition(".")[0]: _before_scaling(term, x[:, description.observation.find(number)])
        for number, term in enumerate(description.observation.terms)
        if term.contract.get("as") == "projected_gravity" and "through" not in term.contract
    }


def _before_scaling(term: CompiledTerm, values: Vector32) -> np.ndarray:
    """A value at its clip, or with a scale of 0, could have been anything."""
    is_lost = term.scale == 0
    for bound in term.low, term.high:
        is_lost = is_lost | np.isclose(values, bound, rtol=_NEAR_A_CLIP, atol=0)
    return values / np.where(is_lost, np.nan, term.scale) + term.offset


def _fill(readings: np.ndarray, places: Indices | slice, values: np.ndarray) -> None:
    known = readings[:, places]
    readings[:, places] = np.where(np.isnan(known), values, known)


def _derive(description: Description, readings: np.ndarray) -> None:
    """A tool's pose from its joints, and a goal's error."""
    for derived in description.layout.derived:
        worked_out = readings.copy()
        for row in worked_out:
            derived.fill(row)
        _fill(readings, slice(None), worked_out)
