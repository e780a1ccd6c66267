"""The report of `rtcontrol identify`."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from rtcontrol.errors import printable
from rtcontrol.identification.plant import Kind
from rtcontrol.identification.procedure import PIECES_IN_A_ROW
from rtcontrol.identification.result import Estimate, Fit
from rtcontrol.report import charts
from rtcontrol.report.markup import HEAD, escaped, table

_MOST_SIGNALS = 36
_BEFORE = "C1"
_AFTER = "C0"


def fit_page(fit: Fit, notices: Sequence[str]) -> str:
    name = escaped(fit.plant.description.robot.name)
    errors = (
        (
            source,
            f"{one.before:.3g}",
            f"{one.after:.3g}",
            f"{fit.noise[source]:.2g}" if source in fit.noise else "",
        )
        for source, one in fit.errors().items()
    )
    values = (
        [fit.name_of(joint), *(_change(own[kind]) if kind in own else "" for kind in Kind)]
        for joint, own in fit.joints.items()
    )
    parts = [
        HEAD,
        f"<title>{name}</title><h1>The fitted simulation of {name}</h1>",
        f"<ul>{''.join(f'<li>{escaped(notice)}</li>' for notice in notices)}</ul>",
        f'<h2>Error</h2><p class="how">The fit saw {fit.fitted_seconds:.0f} s of motion. These are root mean squares '
        f"over another {fit.held_out.seconds:.0f} s, and include the sensors' noise.</p>",
        table(["Reading", "Before", "After", "Noise"], errors),
        '<h2>Values</h2><p class="how">From the nominal value to the fitted one, with its standard deviation, in SI '
        "units. A damping includes that of the scene's position servo.</p>",
        f"<p>The latency in milliseconds is {_change(fit.latency, 1000)}.</p>",
        table(["Joint", *(kind.value.replace("_", " ").capitalize() for kind in Kind)], values),
        '<h2>Not determined</h2><p class="how">These keep their nominal values.</p>',
        "".join(f"<p>{escaped(entry)}</p>" for entry in fit.undetermined()) or "<p>Nothing.</p>",
    ]
    with charts.style():
        for source in fit.errors():
            parts.append(
                f'<h2>{escaped(source)}</h2><p class="how">Motion that the fit did not see. Each piece is simulated '
                "from its first reading on, with nothing but the logged commands.</p>"
            )
            parts.append(charts.svg(motion(fit, fit.signals.columns(source)[:_MOST_SIGNALS])))
    return "\n".join(parts) + "</html>\n"


def motion(fit: Fit, columns: Sequence[int]) -> Figure:
    """For each of these signals: the middle row of the pieces that were held out, and its errors."""
    replay = fit.held_out
    first = len(replay.pieces) // PIECES_IN_A_ROW // 2 * PIECES_IN_A_ROW
    figure, plots = charts.panels(2 * len(columns), 2, 1.6)
    for column, course, error in zip(columns, plots[::2], plots[1::2], strict=True):
        start = 0.0
        for number, piece in enumerate(replay.pieces[first : first + PIECES_IN_A_ROW], first):
            rows = np.flatnonzero(replay.owners == number)
            times = start + piece.times
            measured = replay.measured[rows, column]
            course.plot(times, measured, ".", color="black", markersize=3, zorder=3)
            for simulated, colour in (fit.before, _BEFORE), (fit.after, _AFTER):
                course.plot(times, simulated[rows, column], color=colour)
                error.plot(times, simulated[rows, column] - measured, color=colour)
            start = times[-1]
        course.set(title=printable(fit.signals.all[column].name)[:40])
        error.set(title="simulated minus measured")
    for plot in plots[-2:]:
        plot.set(xlabel="seconds")
    plots[0].legend(
        plots[0].lines[:3],
        ["measured", "before", "after"],
        ncols=3,
        loc="lower right",
        bbox_to_anchor=(1, 0.95),
        frameon=False,
    )
    return figure


def _change(estimate: Estimate, unit: float = 1.0) -> str:
    nominal, value, deviation = (unit * one for one in estimate[:3])
    if not estimate.is_determined:
        return f"{nominal:.3g} (kept)"
    return f"{nominal:.3g} → {value:.3g} ± {deviation:.2g}"
