"""One summary of a run from what its processes report."""

from collections import Counter
from statistics import fmean
from typing import Any

from rtcontrol.launcher.supervisor import Statuses


def summarize(statuses: Statuses, before: dict[str, Any], steps_before: list[int]) -> dict[str, Any]:
    """`before` is the summary that a resumed run had, and `steps_before` what each robot's log held."""
    pairs = zip(statuses.get("policy", []), statuses.get("watchdog", []), strict=True)
    policies = [_with_trip(status, watchdog.get("trip")) for status, watchdog in pairs if status]
    loggers = statuses.get("logger", [])
    summary = dict(before)
    logged = [status.get("steps", count) for status, count in zip(loggers, steps_before, strict=False)]
    summary["steps"] = sum(logged or [status["steps"] for status in policies])
    summary["missed_deadlines"] = before.get("missed_deadlines", 0) + sum(
        s["missed_deadlines"] for s in policies
    )
    summary.setdefault("latency_us", {"p50": 0.0, "p99": 0.0, "max": 0.0})
    summary.setdefault("policy_version", 0)
    if policies:
        summary["latency_us"] = {
            key: max(s["latency_us"][key] for s in policies) for key in ("p50", "p99", "max")
        }
        summary["policy_version"] = max(status["policy_version"] for status in policies)
        summary["latency_counts"] = dict(sum((Counter(s["latency_counts"]) for s in policies), Counter()))
        summary["stops"] = [stop for status in policies for stop in status.get("stops", ())]
        ages = [s["weights_age_seconds"] for s in policies if s["weights_age_seconds"] is not None]
        summary["weights_age_seconds"] = max(ages, default=None)
        worst = min(
            policies, key=lambda status: ("stopped", "disarmed", "blending", "running").index(status["state"])
        )
        summary |= {"state": worst["state"], "reason": worst["reason"]}
        summary |= {
            key: policies[0][key]
            for key in ("level", "episodes", "taken_over", "prompt", "mode")
            if key in policies[0]
        }
    linked = [status for status in loggers if "backlog" in status]
    if linked:
        summary |= {key: sum(status[key] for status in linked) for key in ("backlog", "refused_weights")}
        summary["connected"] = all(status["connected"] for status in linked)
        summary["diverged"] = linked[0]["diverged"]
    for learner in statuses.get("learner", []):
        summary = {"received": 0, "updates": 0} | summary | learner
    returns = [status["recent_return"] for status in policies if status["recent_return"] is not None]
    if returns:
        summary["recent_return"] = round(fmean(returns), 3)
    return summary


def _with_trip(policy: dict[str, Any], trip: dict[str, Any] | None) -> dict[str, Any]:
    """A policy node's last status still says `running` after it has died or hung."""
    if trip is None:
        return policy
    earlier = policy.get("stops", [])
    stop = {
        "session": trip["session"],
        "number": earlier[-1]["number"] + 1 if earlier else 1,
        "step": policy["steps"],
        "reason": f"stopped: {trip['reason']}",
    }
    no_mode = {"mode": None} if "mode" in policy else {}
    return policy | {"state": "stopped", "reason": trip["reason"], "stops": [*earlier, stop]} | no_mode
