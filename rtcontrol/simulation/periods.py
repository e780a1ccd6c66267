"""Simulating one period in lockstep, with whatever is sent to the robot in the course of it."""

from collections.abc import Callable
from typing import Any

from rtcontrol.sensing.readings import Readings
from rtcontrol.simulation.simulated_robot import SimulatedRobot


def simulate_period(
    simulator: SimulatedRobot,
    readings: Readings,
    ends_at: float,
    between_ticks: Callable[[float], object] | None,
) -> dict[str, Any]:
    """Stores the readings as they come, and returns the newest of each. `between_ticks` gets each substep's time."""
    newest: dict[str, Any] = {}
    stride = 1 if between_ticks else simulator.substeps
    for substeps_left in reversed(range(0, simulator.substeps, stride)):
        now = ends_at - substeps_left * simulator.substep_seconds
        sensed = simulator.advance(simulator.time + stride)
        for sensor, reading in sensed.items():
            readings.store_simulated(sensor, reading, now)
        newest |= sensed
        if between_ticks and substeps_left:
            between_ticks(now)
    return newest
