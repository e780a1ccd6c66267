"""A run at a glance: a panel for a terminal, and one line for elsewhere."""

from typing import Any

import numpy as np
from rich import box
from rich.console import Console, ConsoleOptions, RenderResult
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from rtcontrol.errors import printable

_COLOURS = {"running": "green", "blending": "cyan", "disarmed": "yellow", "stopped": "red"}
_BLOCKS = " ▁▂▃▄▅▆▇█"
_CURVE_ROWS = 4
_MOST_POINTS = 2000
_WIDEST = 100


class LiveView:
    def __init__(
        self, title: str, rate_hz: float, total_steps: int | None, total_updates: int | None = None
    ) -> None:
        """`total_updates`: of a learner that learns offline."""
        self._title = printable(title)
        self._rate_hz = rate_hz
        self._total = total_steps
        self._summary: dict[str, Any] = {}
        self._returns: list[tuple[int, float]] = []
        self._least_gap = 1
        self._best = -np.inf
        self._total_updates = total_updates

    def update(self, summary: dict[str, Any]) -> None:
        self._summary = summary
        steps = _steps(summary)
        value = summary.get("recent_return")
        if value is None or not np.isfinite(value):
            return
        points = self._returns
        self._best = max(self._best, value)
        if len(points) > 1 and points[-1][0] - points[-2][0] < self._least_gap:
            points.pop()  # it only stood for the present
        points.append((steps, value))
        if len(points) > _MOST_POINTS:  # and later ones come as far apart, or the oldest would thin out again
            self._returns = points[::2]
            self._least_gap = 2 * (steps - points[0][0]) // _MOST_POINTS

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width = min(options.max_width, _WIDEST)
        rows = Table.grid(padding=(0, 2))
        rows.add_column(style="dim", no_wrap=True)
        rows.add_column()
        for label, text in self._rows(width - 22, options.ascii_only):
            rows.add_row(label, text)
        border = _COLOURS.get(self._summary.get("state", ""), "dim")
        yield Panel(
            rows, box.ROUNDED, title=Text(self._title), title_align="left", width=width, border_style=border
        )

    def _rows(self, curve_width: int, ascii_only: bool) -> list[tuple[str, Text]]:
        summary = self._summary
        steps = _steps(self._summary)
        rows = []
        if self._total_updates:
            return self._offline_rows(self._total_updates)
        if "state" in summary:
            state = Text(f" {summary['state'].upper()} ", f"bold reverse {_COLOURS[summary['state']]}")
            rows.append(("safety", Text.assemble(state, " ", printable(summary["reason"]))))
        if summary.get("mode"):
            rows.append(("mode", Text(summary["mode"])))
        if summary.get("prompt"):
            rows.append(("waiting", Text(f"{printable(summary['prompt'])} Then press Enter.", "bold yellow")))
        left = f", {_clock(max(0, self._total - steps) / self._rate_hz)} left" if self._total else ""
        counts = [f"{steps:,}{f' of {self._total:,}' if self._total else ''} steps", *_progress(summary)]
        rows.append(("robot", Text(f"{_clock(steps / self._rate_hz)}{left}   {', '.join(counts)}")))
        if self._returns:
            rows.append(
                (
                    "return",
                    Text.assemble(
                        (f"{self._returns[-1][1]:.4g}", "bold"),
                        f" over the last five episodes, best {self._best:.4g}{_base_score(summary, '.4g')}",
                    ),
                )
            )
            rows += [("", line) for line in ([] if ascii_only else self._curve(max(curve_width, 10)))]
        if summary.get("latency_us", {}).get("max"):
            p50, p99, most = (summary["latency_us"][key] / 1000 for key in ("p50", "p99", "max"))
            missed = summary["missed_deadlines"]
            late = Text(f"{missed:,} deadlines missed", "red" if missed > steps / 100 else "")
            rows.append(("tick", Text.assemble(f"{p50:.2f} ms, p99 {p99:.2f}, max {most:.1f}   ", late)))
        if "connected" in summary:
            link = Text("connected", "green") if summary["connected"] else Text("no learner", "bold red")
            age = summary.get("weights_age_seconds")
            weights = "no weights yet" if age is None else f"weights {age:.1f} s old"
            rows.append(("link", Text.assemble(link, f", backlog {summary['backlog']:,} steps, {weights}")))
        elif "robots" in summary:
            rows.append(
                ("link", Text(f"{summary['robots']} robots connected", "" if summary["robots"] else "yellow"))
            )
        if "updates_per_second" in summary:
            pace = f"{summary['updates_per_step']:.2f} updates a step, {summary['updates_per_second']:.0f} a second"
            dropped = f", {summary['dropped_steps']:,} steps too old" if summary.get("dropped_steps") else ""
            rows.append(
                ("learner", Text(f"{pace} on {summary['device']}, {summary['updates']:,} in all{dropped}"))
            )
        if summary.get("diverged"):
            rows.append(("trouble", Text(printable(summary["diverged"]), "bold red")))
        return rows

    def _offline_rows(self, total: int) -> list[tuple[str, Text]]:
        summary = self._summary
        made, rate = summary.get("updates", 0), summary.get("updates_per_second")
        pace = (
            f", {rate:.0f} a second on {summary['device']}, {_clock((total - made) / rate)} left"
            if rate
            else ""
        )
        return [
            ("data", Text(f"{_steps(summary):,} steps")),
            ("learner", Text(f"{made:,} of {total:,} updates{pace}")),
        ]

    def _curve(self, width: int) -> list[Text]:
        """Across the whole run, so that what is still to come is blank."""
        steps, values = np.array(self._returns).T
        at = np.linspace(steps[0], max(self._total or 0, steps[-1]), width)
        low = values.min()
        high = values.max()
        eighths = 1 + (np.interp(at[at <= steps[-1]], steps, values) - low) / (high - low or 1) * (
            8 * _CURVE_ROWS - 1
        )
        labels = {_CURVE_ROWS - 1: f"{high:.4g}", 0: f"{low:.4g}"}
        return [
            Text.assemble(
                (f"{labels.get(row, ''):>7} ", "dim"),
                (
                    "".join(_BLOCKS[int(level)] for level in np.clip(np.round(eighths) - 8 * row, 0, 8)),
                    "cyan",
                ),
                no_wrap=True,
            )
            for row in reversed(range(_CURVE_ROWS))
        ]


def _steps(summary: dict[str, Any]) -> int:
    return int(summary.get("steps", summary.get("received", 0)))


def _base_score(summary: dict[str, Any], form: str) -> str:
    return f", base {summary['base_return']:{form}}" if "base_return" in summary else ""


def _clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"


def _progress(summary: dict[str, Any]) -> list[str]:
    forms = {"episodes": "episodes {:,}", "taken_over": "taken over {:.0%}", "level": "level {}"}
    return [printable(form.format(summary[key])) for key, form in forms.items() if key in summary]


def plain_line(summary: dict[str, Any], total: int | None) -> str:
    if "steps" in summary:
        parts = [f"steps {summary['steps']:,}" + (f"/{total:,}" if total else "")]
    else:
        parts = [f"received {summary['received']:,}"]
        parts.append(
            f"robots {summary['robots']}" if "robots" in summary else f"updates {summary['updates']:,}"
        )
    parts += _progress(summary)
    if summary.get("recent_return") is not None:
        parts.append(f"return {summary['recent_return']:.1f}{_base_score(summary, '.1f')}")
    if "updates_per_second" in summary:
        parts.append(
            f"updates/s {summary['updates_per_second']:.0f} ({summary['updates_per_step']:.2f} a step)"
        )
    if summary.get("dropped_steps"):
        parts.append(f"too old to learn {summary['dropped_steps']:,}")
    if "missed_deadlines" in summary:
        parts.append(f"missed deadlines {summary['missed_deadlines']:,}")
    if summary.get("mode"):
        parts.append(f"mode {summary['mode']}")
    at_rest = summary.get("state") != "running"
    if "backlog" in summary and (not summary["connected"] or summary["backlog"] > (0 if at_rest else 500)):
        parts.append(f"backlog {summary['backlog']:,}" + ("" if summary["connected"] else ", no learner"))
    if "state" in summary and at_rest:
        parts.append(summary["state"] + (f": {summary['reason']}" if summary["reason"] else ""))
    return " | ".join(parts)
