"""What looks wrong in a run, in words."""

from collections.abc import Iterator

import numpy as np

from rtcontrol.report.digest import Digest

_LEAST_STEPS = 100


def concerns(digest: Digest) -> list[str]:
    checks = _stops, _diverging_critic, _slow_learner, _missed_deadlines, _stuck_sensors, _saturation
    return [*(text for check in checks for text in check(digest)), *dict.fromkeys(digest.notices)]


def _stops(digest: Digest) -> Iterator[str]:
    faults = [
        stop.reason.removeprefix("stopped: ")
        for stop in digest.stops
        if not stop.reason.startswith("disarmed")
    ]
    if len(faults) == 1:
        yield f"The robot was stopped once: {faults[0]}"
    elif faults:
        yield f"The robot was stopped {len(faults):,} times. The last: {faults[-1]}"


def _diverging_critic(digest: Digest) -> Iterator[str]:
    algo = digest.settings.algo
    metrics = digest.summary.get("metrics") or {}
    advice = "Lower algo.lr or algo.updates_per_step, and check the scale of the observations."
    knows_rewards = digest.steps or digest.largest_reward
    if digest.summary.get("diverged"):
        yield f"The critic is diverging: {digest.summary['diverged']}"
    elif (value := metrics.get("value/critic_mean")) and algo.get("gamma", 1) < 1 and knows_rewards:
        # The most that rewards and entropy can add up to. A learned α can be far higher than the entropy earns.
        entropy = (metrics.get("policy/alpha") or 0) * 2 * digest.description.actions.size
        bound = (algo.get("reward_scale", 1) * digest.largest_reward + entropy) / (1 - algo["gamma"])
        if abs(value) > 3 * max(bound, _inherited_value(digest)) + 1:
            yield (
                f"The critic is diverging: its mean value is {value:.3g}, and the rewards allow about "
                f"±{bound:.3g}. {advice}"
            )


def _inherited_value(digest: Digest) -> float:
    """A critic that another run trained begins with the values of rewards that this one may not have met."""
    values = ((sample.get("metrics") or {}).get("value/critic_mean") for sample in digest.samples)
    return abs(next(filter(None, values), 0.0)) if digest.settings.init_from else 0.0


def _slow_learner(digest: Digest) -> Iterator[str]:
    summary = digest.summary
    algo = digest.settings.algo
    wanted = algo.get("updates_per_step", 0) * (summary.get("received", 0) - algo.get("warmup", 0))
    keeps_its_own_pace = digest.settings.offline_updates or "rollout_steps" in algo
    if wanted > 5 * _LEAST_STEPS and summary.get("updates", 0) < wanted / 2 and not keeps_its_own_pace:
        yield (
            f"The learner is falling behind: it has made {summary.get('updates', 0) / wanted:.0%} of the updates that "
            "algo.updates_per_step allows. Give it a free core or a GPU, or a smaller algo.hidden."
        )
    backlog = max((sample.get("backlog", 0) for sample in digest.samples), default=0)
    if backlog * digest.robot.period > 15:
        yield (
            f"The learner fell behind the robot by up to {backlog * digest.robot.period:.0f} s of steps. "
            "Check the link, and that it was running."
        )


def _missed_deadlines(digest: Digest) -> Iterator[str]:
    missed = digest.summary.get("missed_deadlines", 0)
    if missed > max(5, digest.steps / 100):
        yield (
            f"{missed:,} deadlines were missed in {digest.steps:,} steps. Run `rtcontrol doctor`, set "
            "realtime.priority, or lower rate_hz."
        )


def _stuck_sensors(digest: Digest) -> Iterator[str]:
    for name, (seconds, minute) in digest.stuck.items():
        yield (
            f"A sensor looks stuck: {name} did not change for {seconds:.0f} s from minute {minute:.1f}, "
            "while the commands did. "
            "Check its driver, and that nothing blocks the robot."
        )


def _saturation(digest: Digest) -> Iterator[str]:
    late = digest.saturated[-max(_LEAST_STEPS, digest.steps // 5) :]
    actions = digest.description.actions
    if len(late) >= _LEAST_STEPS and len(places := np.flatnonzero(late.mean(0) > 0.5)):
        joints = actions.continuous_names
        listed = ", ".join(f"{joints[place]} ({late[:, place].mean():.0%})" for place in places[:12])
        yield (
            f"Actions are saturated, for most of the run's last fifth: {listed}. Widen the range if the "
            "robot allows, or make large commands cost reward."
        )
