"""What the reports share: a page with no script and nothing to fetch. All text goes through `escaped`."""

import html
from collections.abc import Iterable, Sequence

from rtcontrol.errors import printable

HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<style>
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
html { color: #222; background: #fff }
h2 { margin: 2.2rem 0 .3rem; border-bottom: 1px solid #ddd } h3 { margin: 1.2rem 0 .2rem }
svg { width: 100%; height: auto } p.how { color: #555; margin: .3rem 0 }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; padding: .25rem .6rem; border-bottom: 1px solid #eee }
td:first-child { white-space: nowrap }
td, li, summary { overflow-wrap: anywhere } tr.differs { background: #fff6d6 } summary { cursor: pointer }
li { background: #fdeeee; border-left: 4px solid firebrick; padding: .4rem .7rem; margin: .3rem 0 }
ul { list-style: none; padding: 0 }
pre { background: #f6f6f6; padding: .7rem; overflow-x: auto }
</style>"""


def escaped(value: object) -> str:
    return html.escape(printable(str(value)))


def table(header: Sequence[str], rows: Iterable[Sequence[object]], marks_differences: bool = False) -> str:
    """The header is HTML, and the rows are text."""
    lines = ["<tr>" + "".join(f"<th>{cell}</th>" for cell in header)]
    for row in rows:
        differs = marks_differences and len({str(cell) for cell in row[1:]}) > 1
        lines.append(
            ('<tr class="differs">' if differs else "<tr>")
            + "".join(f"<td>{escaped(cell)}</td>" for cell in row)
        )
    return f"<table>{''.join(lines)}</table>"
