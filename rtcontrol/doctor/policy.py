"""A policy against its robot: how long it takes, and whether it has seen anything like the live observation."""

import time
from collections.abc import Iterator

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector32
from rtcontrol.doctor.finding import Finding, error, ok, warning
from rtcontrol.policies.policy_file import Label, example_image
from rtcontrol.policies.runtime import PolicyRuntime

_CALLS = 200
_MOST_SECONDS = 2.0
_LEAST_MARGIN = 0.2


def check_inference(policy: PolicyRuntime, description: Description) -> Iterator[Finding]:
    spaces = description.spaces
    period = description.robot.period
    x = np.zeros(spaces.observation_size, np.float32)
    image = example_image(spaces.image_shape, 0)
    times: list[float] = []
    while len(times) < _CALLS and sum(times) < _MOST_SECONDS:
        began = time.perf_counter()
        policy.act(x, image)
        times.append(time.perf_counter() - began)
    usual, slow = np.quantile(times, [0.5, 0.95])
    message = f"an action takes {usual * 1000:.3g} ms, and {slow * 1000:.3g} ms at the 95th percentile"
    message += f", of a period of {period * 1000:g} ms"
    fix = "use a smaller network, a faster computer, or another realtime.provider"
    if usual > period:
        yield error("inference", message, fix)
    else:
        yield warning("inference", message, fix) if slow > period / 2 else ok("inference", message)


def check_observation(x: Vector32, label: Label | None, description: Description) -> Iterator[Finding]:
    """Far outside is by over half of the range seen. Past actions are left out: they are ours, and not the robot's."""
    if label is None or label.seen is None or not len(label.seen.low) == len(label.seen.high) == len(x):
        yield warning(
            "observation",
            "the policy does not say what it saw in training",
            "watch `deploy --shadow` before you arm",
        )
        return
    plan = description.observation
    low = np.array(label.seen.low)
    high = np.array(label.seen.high)
    margin = np.maximum((high - low) / 2, _LEAST_MARGIN)
    far = np.flatnonzero(((x < low - margin) | (x > high + margin))[: plan.stacked_size])
    names = [f"{name}[{index}]" for name, size in plan.parts.items() for index in range(size)]
    if not len(far):
        yield ok("observation", "it is like those seen in training")
        return
    listed = "; ".join(
        f"{names[i]} is {x[i]:.3g}, where training saw {low[i]:.3g} to {high[i]:.3g}" for i in far[:4]
    )
    more = f"; and {len(far) - 4} more" if len(far) > 4 else ""
    yield error(
        "observation",
        listed + more,
        "check units, signs, zero positions and frames, or move the robot to where training began",
    )
