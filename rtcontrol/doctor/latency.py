"""The latency that a log shows, against the one that a policy was trained with."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rtcontrol.config.description import Description
from rtcontrol.doctor.finding import Finding, ok, warning
from rtcontrol.extras import require
from rtcontrol.policies.policy_file import read_label
from rtcontrol.policies.server.address import ServerAddress
from rtcontrol.runs.folder import RunFolder

_SECONDS = 30.0
"""Of the log. The latency is among the first things that a fit finds."""
_TOLERATED_STEPS = 1.5


def check_latency(
    logs: Sequence[str], description: Description, policy: Path | ServerAddress | None
) -> Iterator[Finding]:
    """A slow motor looks much like a late one, so the joints' values are fitted along with it."""
    require("sim", "measuring the latency", only="mujoco")
    from rtcontrol.identification.procedure import identify

    notices: list[str] = []
    fit = identify(logs, description, notices.append, most_seconds=_SECONDS)
    yield from (warning("log", notice, "") for notice in notices)
    if not fit.latency.is_determined:
        yield warning(
            "latency", "the log does not determine it", "record a minute of `rtcontrol record --excite`"
        )
        return
    measured = fit.latency.value * 1000
    deviation = fit.latency.deviation * 1000
    low, high, words = _expected(description, policy)
    message = f"the log shows {measured:.1f} ± {deviation:.1f} ms, and {words}"
    margin = _TOLERATED_STEPS * fit.plant.step_seconds * 1000 + 2 * deviation
    if low - margin <= measured <= high + margin:
        yield ok("latency", message)
    elif policy:
        fix = f"train it with --set latency_ms={measured:.0f}, or on the robot file that `rtcontrol identify` writes"
        yield warning("latency", f"{message}: it was not trained for this latency", fix)
    else:
        yield warning("latency", message, f"set latency_ms: {measured:.0f}, or run `rtcontrol identify`")


def _expected(description: Description, policy: Path | ServerAddress | None) -> tuple[float, float, str]:
    """The lowest and the highest latency in milliseconds, and words for where they come from."""
    robot = description.robot
    if isinstance(policy, Path) and read_label(policy):
        run = RunFolder(policy.parent)
        if run.settings_file.is_file() and policy == run.policy_file and run.settings().simulated:
            low, high = Description(run.robot_values()).robot.latency_ms
            return low, high, f"the policy was trained with {_span(low, high)}"
        # A policy file does not state its latency, but it has a past action for each period of it.
        high = max(0, robot.past_actions - robot.delay) * robot.period * 1000
        return 0.0, high, f"the policy sees past actions for a latency of {_span(0, high)}"
    low, high = robot.latency_ms
    return low, high, f"the robot file's latency_ms is {_span(low, high)}"


def _span(low: float, high: float) -> str:
    return f"{low:g} ms" if low == high else f"{low:g} to {high:g} ms"
