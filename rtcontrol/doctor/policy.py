"""A policy against its robot: how long it takes, and whether it has seen anything like the live observation."""

import math
import time
from collections.abc import Iterator

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector32
from rtcontrol.doctor.finding import Finding, error, ok, warning
from rtcontrol.faults import Fault
from rtcontrol.policies.chunks.policy import ChunkedPolicy, blank_inputs
from rtcontrol.policies.corrected import CorrectedPolicy
from rtcontrol.policies.policy_file import Label, example_image
from rtcontrol.policies.runtime import PolicyRuntime

_CALLS = 200
_MOST_SECONDS = 2.0
_LEAST_MARGIN = 0.2
_CHUNK_CALLS = 20
_MOST_CHUNK_SECONDS = 5.0


def check_inference(policy: PolicyRuntime, description: Description) -> Iterator[Finding]:
    if isinstance(policy, CorrectedPolicy) and description.base:
        yield from check_inference(policy.base, description.base)
        policy = policy.correction
    if isinstance(policy, ChunkedPolicy):
        yield _check_chunks(policy, description)
        return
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
    fix = "use a smaller network, a faster computer, another realtime.provider, or a policy that gives chunks"
    if usual > period:
        yield error("inference", message, fix)
    else:
        yield warning("inference", message, fix) if slow > period / 2 else ok("inference", message)


def _check_chunks(policy: ChunkedPolicy, description: Description) -> Finding:
    """A chunk is a latency old when it comes, and must then last for another, until the next one comes."""
    inputs = blank_inputs(description)
    times: list[float] = []
    while len(times) < _CHUNK_CALLS and sum(times) < _MOST_CHUNK_SECONDS:
        began = time.perf_counter()
        try:
            policy.predict(*inputs)
        except Fault as fault:
            return error("inference", str(fault), "mend the policy, which answered at first")
        times.append(time.perf_counter() - began)
    period = description.robot.period
    usual = float(np.median(times))
    usual_ticks = math.ceil(usual / period)
    message = (
        f"a chunk takes {usual * 1000:.0f} ms, and the slowest of {len(times)} took {max(times) * 1000:.0f} ms. "
        f"It has {policy.length} actions, which last {policy.length * period * 1000:.0f} ms"
    )
    fix = "a chunk must last twice its latency, in whole ticks: use longer chunks, or a faster computer or network"
    if 2 * usual_ticks > policy.length:
        return error("inference", message, fix)
    if 2 * math.ceil(max(times) / period) > policy.length:
        return warning("inference", message, fix)
    return ok("inference", f"{message}. For eval, set policy.latency_ms={usual_ticks * period * 1000:g}")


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
