"""The report of some runs, as one HTML page."""

import time
from collections.abc import Iterable
from statistics import fmean

from matplotlib.colors import to_hex

from rtcontrol.config.yaml_text import dump_yaml
from rtcontrol.report import charts
from rtcontrol.report.concerns import concerns
from rtcontrol.report.digest import LEAD_SECONDS, STOPS_DRAWN, Digest
from rtcontrol.report.markup import HEAD, escaped, table

_BASE_ROW = "Return of the base alone"


def page(runs: charts.Runs) -> str:
    labels = [
        f'<span style="color:{to_hex(f"C{index}")}">■</span> {escaped(name)}'
        for index, name in enumerate(runs)
    ]
    pairs = list(zip(labels, runs.values(), strict=True))
    legend = "<p>" + " &emsp; ".join(labels) + "</p>" if len(runs) > 1 else ""

    def each(sections: Iterable[str]) -> str:
        return "".join(
            (f"<h3>{label}</h3>" if legend else "") + text
            for label, text in zip(labels, sections, strict=True)
            if text
        )

    def section(title: str, how: str, body: str, before: str = "") -> str:
        return f'<h2>{title}</h2><p class="how">{how}</p>{before}{body}' if body else ""

    with charts.style():
        parts = [
            HEAD,
            f"<title>{escaped(', '.join(runs))}</title><h1>rtcontrol report</h1>",
            _overview(pairs),
            section("What looks wrong", "", each(map(_concerns, runs.values()))),
            section(
                "Return",
                "With exploration noise. A band spans several episodes, and a dotted line is a stop.",
                charts.returns(runs),
                legend,
            ),
            section(
                "Learning",
                "Losses are in PopArt's normalised units, and values in those of the scaled reward.",
                charts.learning(runs),
                legend,
            ),
            section(
                "Latency",
                "Since the run's last start. The dashed line is the period.",
                charts.latency(runs),
                legend,
            ),
            section(
                "Commands",
                "The band is from the least to the most that was sent, and the dashed lines are the limits.",
                each(charts.commands(digest, index) for index, digest in enumerate(runs.values())),
            ),
            section(
                "Stops",
                f"The last {STOPS_DRAWN} show the {LEAD_SECONDS:g} s before them.",
                each(map(_stops, runs.values())),
            ),
            section("Settings", "Rows that differ are marked." if legend else "", _settings(pairs)),
        ]
    return "\n".join(parts) + "</html>\n"


def _overview(pairs: list[tuple[str, Digest]]) -> str:
    def facts(digest: Digest) -> dict[str, object]:
        summary = digest.summary
        last = [value for _, value in digest.episodes[-5:]]
        state = ": ".join(filter(None, (summary.get("state"), summary.get("reason"))))
        return {
            "Robot": f"{digest.robot.name}, {digest.robot.rate_hz:g} Hz, delay {digest.robot.delay}",
            "Algorithm": digest.settings.algorithm or "none here",
            "Robot time": f"{digest.minutes(digest.steps):.1f} min, {digest.steps:,} steps",
            "Episodes": f"{len(digest.episodes):,}",
            "Return of the last five": f"{fmean(last):.4g}" if last else "none yet",
            _BASE_ROW: _base_return(digest),
            "Updates": f"{summary.get('updates', 0):,}",
            "Missed deadlines": f"{summary.get('missed_deadlines', 0):,}",
            "Last heard": _when(digest.samples[-1]["time"]) + f" ({state})" * bool(state)
            if digest.samples
            else "never",
        }

    columns = [facts(digest) for _, digest in pairs]
    if not any(digest.description.has_base for _, digest in pairs):
        del columns[0][_BASE_ROW]
    return table(
        ["", *(label for label, _ in pairs)],
        ([key, *(column[key] for column in columns)] for key in columns[0]),
    )


def _base_return(digest: Digest) -> str:
    summary = digest.summary
    if "base_return" not in summary:
        return "not measured here" if digest.description.has_base else "no base"
    return f"{summary['base_return']:.4g}, over {summary['base_episodes']:,} episodes at the start"


def _concerns(digest: Digest) -> str:
    found = concerns(digest)
    return (
        f"<ul>{''.join(f'<li>{escaped(text)}</li>' for text in found)}</ul>" if found else "<p>Nothing.</p>"
    )


def _stops(digest: Digest) -> str:
    parts: list[str] = []
    for stop in reversed(digest.stops):
        minute = "" if stop.minute is None else f", robot minute {stop.minute:.2f}"
        heading = f"{_when(stop.time)}{minute}: <b>{escaped(stop.reason)}</b>"
        figure = charts.lead_up(digest, stop)
        parts.append(
            f"<details{' open' * (not parts)}><summary>{heading}</summary>{figure}</details>"
            if figure
            else f"<div>{heading}</div>"
        )
    return "".join(parts) or "<p>None.</p>"


def _settings(pairs: list[tuple[str, Digest]]) -> str:
    columns = [
        digest.settings.model_dump(include={"algorithm", "seed", "steps", "lockstep", "simulated", "robots"})
        | {f"algo.{key}": value for key, value in digest.settings.algo.items()}
        for _, digest in pairs
    ]
    keys = dict.fromkeys(key for column in columns for key in column)
    rows = ([key, *(column.get(key, "-") for column in columns)] for key in keys)
    files = (
        f"<details><summary>The robot file of {label}</summary>"
        f"<pre>{escaped(dump_yaml(digest.robot.to_values()))}</pre></details>"
        for label, digest in pairs
    )
    return table(["", *(label for label, _ in pairs)], rows, marks_differences=True) + "".join(files)


def _when(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))
