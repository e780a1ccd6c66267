"""The report's figures, as SVG. However long a run is, a line has a few hundred points."""

import io
import re
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from rtcontrol.errors import printable
from rtcontrol.report.digest import Digest, Stop

Runs = dict[str, Digest]
_POINTS = 300
_MOST_JOINTS = 24
_MOST_TERMS = 6
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,  # names are the user's, and may have dollars
    "axes.formatter.use_mathtext": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "lines.linewidth": 1.3,
}
_METRICS = {
    "loss/critic": "Critic loss",
    "loss/actor": "Actor loss",
    "value/critic_mean": "Mean value",
    "popart/mu": "PopArt μ",
    "popart/sigma": "PopArt σ",
    "policy/alpha": "Entropy weight α",
}


def style() -> Any:
    return matplotlib.rc_context(_STYLE)


def returns(runs: Runs) -> str:
    figure, (plot,) = panels(1, 1, 3.2)
    for colour, digest in enumerate(runs.values()):
        if digest.episodes:
            minutes, values = np.array(digest.episodes).T
            at, mean, low, high = _binned(minutes, values, 150)
            plot.plot(at, mean, color=f"C{colour}", marker="." if len(at) < 60 else "")
            plot.fill_between(at, low, high, color=f"C{colour}", alpha=0.2, linewidth=0)
        if (base := digest.summary.get("base_return")) is not None:
            plot.axhline(base, color=f"C{colour}", linestyle="--", linewidth=1)
            plot.annotate("base", (1, base), xycoords=("axes fraction", "data"), ha="right", va="bottom")
        for stop in digest.stops[-100:]:
            if stop.minute is not None:
                plot.axvline(stop.minute, color=f"C{colour}", linestyle=":", linewidth=1)
    plot.set(xlabel="robot minutes", ylabel="return of an episode", xlim=(0, None))
    return svg(figure) if any(digest.episodes for digest in runs.values()) else ""


def learning(runs: Runs) -> str:
    def series(digest: Digest, name: str) -> list[tuple[float, float]]:
        found = ((sample.get("updates", 0), sample.get("metrics", {}).get(name)) for sample in digest.samples)
        return [(updates, value) for updates, value in found if value is not None]

    names = [name for name in _METRICS if any(series(digest, name) for digest in runs.values())]
    if not names:
        return ""
    figure, plots = panels(len(names), 3, 2.2)
    for name, plot in zip(names, plots, strict=True):
        for colour, digest in enumerate(runs.values()):
            if points := series(digest, name):
                at, mean, _, _ = _binned(*np.array(points, float).T)
                plot.plot(at, mean, color=f"C{colour}", marker="." if len(at) < 10 else "")
        plot.set(title=_METRICS[name], xlabel="updates")
        plot.locator_params("x", nbins=4)
    return svg(figure)


def latency(runs: Runs) -> str:
    figure, (plot,) = panels(1, 1, 2.6)
    for colour, digest in enumerate(runs.values()):
        if counts := digest.summary.get("latency_counts"):
            at, count = np.array(sorted((float(key) / 1000, value) for key, value in counts.items())).T
            plot.step(at, count[::-1].cumsum()[::-1] / count.sum(), where="mid", color=f"C{colour}")
            plot.axvline(digest.robot.period * 1000, color=f"C{colour}", linestyle="--", linewidth=1)
    plot.set(
        xscale="log",
        yscale="log",
        xlabel="ms from waking to the command",
        ylabel="share of ticks this slow, or slower",
    )
    for axis in plot.xaxis, plot.yaxis:
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter("")
    return svg(figure) if plot.lines else ""


def commands(digest: Digest, colour: int) -> str:
    joints = digest.description.actions.joints[:_MOST_JOINTS]
    limits = digest.description.command_limits
    if not digest.steps:
        return ""
    figure, plots = panels(len(joints), min(3, len(joints)), 1.8)
    minutes = digest.minutes(np.arange(digest.steps))
    for place, (joint, plot) in enumerate(zip(joints, plots, strict=True)):
        at, mean, low, high = _binned(minutes, digest.commands[:, place])
        plot.fill_between(at, low, high, color=f"C{colour}", alpha=0.3, linewidth=0)
        plot.plot(at, mean, color=f"C{colour}", linewidth=0.8)
        for limit in limits.low[place], limits.high[place]:
            plot.axhline(limit, color="firebrick", linestyle="--", linewidth=1)
        plot.set(title=printable(joint)[:40], xlabel="robot minutes" if place >= len(joints) - 3 else "")
    return svg(figure)


def lead_up(digest: Digest, stop: Stop) -> str:
    if stop.lead is None or not len(stop.lead):
        return ""
    steps = stop.lead[:: -max(1, len(stop.lead) // _POINTS)][::-1]
    plan = digest.description.observation
    seconds = (steps["time_ns"] - steps["time_ns"][-1]) / 1e9
    curves = [
        ("command", steps["command"]),
        ("ms since the tick before", steps["duration"] * 1000),
        ("sensor ages, ms", steps["sensor_ages"] * 1000),
    ]
    curves += [
        (term.name, steps["next_observation"][:, plan.find(number)]) for number, term in enumerate(plan.terms)
    ][:_MOST_TERMS]
    figure, plots = panels(len(curves), 3, 1.6)
    for index, ((title, values), plot) in enumerate(zip(curves, plots, strict=True)):
        plot.plot(seconds, values.reshape(len(steps), -1)[:, :12], linewidth=0.9)
        plot.set(
            title=printable(title)[:40], xlabel="seconds before the stop" if index >= len(curves) - 3 else ""
        )
    return svg(figure)


def panels(count: int, columns: int, height: float) -> tuple[Figure, Sequence[Any]]:
    rows = -(-count // columns)
    figure = Figure(figsize=(10, height * rows + 0.3), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def _binned(x: np.ndarray, y: np.ndarray, points: int = _POINTS) -> tuple[np.ndarray, ...]:
    """Each bin's x, and the mean, least and most of its y."""
    starts = np.unique(np.linspace(0, len(x), points, endpoint=False).astype(int))
    sizes = np.diff(starts, append=len(x))
    means = (np.add.reduceat(values, starts, dtype=np.float64) / sizes for values in (x, y))
    return *means, np.minimum.reduceat(y, starts), np.maximum.reduceat(y, starts)


def svg(figure: Figure) -> str:
    text = io.StringIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of glyphs that its own font lacks: the browser draws the text
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    whole = text.getvalue()
    # A hundredth of a point is as much as a screen shows.
    return re.sub(
        r' d="[^"]*"',
        lambda path: re.sub(r"(\.\d\d)\d+|\s(?=\s)", r"\1", path[0]),
        whole[whole.index("<svg") :],
    )
