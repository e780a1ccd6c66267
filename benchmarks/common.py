"""What the benchmarks share. Import it first: it keeps their traffic on loopback, and finds tests/support."""

import argparse
import contextlib
import os
import resource
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
GO1 = ROOT.parent / "shared" / "go1"
PRIORITY = 40 if os.geteuid() == 0 or resource.getrlimit(resource.RLIMIT_RTPRIO)[0] >= 40 else None
"""A real-time priority, where one is permitted."""

os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ORT_DISABLE_TELEMETRY="1")
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
os.environ.setdefault("ROS_DOMAIN_ID", str(20 + os.getpid() % 80))
sys.path.append(str(ROOT / "tests"))


def options(parser: argparse.ArgumentParser | None = None, **quick: object) -> argparse.Namespace:
    """The command line, with --quick added. That makes `quick` the defaults."""
    parser = parser or argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument(
        "--quick", action="store_true", help="only show that it runs. Its figures mean nothing."
    )
    if parser.parse_args().quick:
        parser.set_defaults(**quick)
    return parser.parse_args()


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="rtcontrol-bench-") as folder:
        yield Path(folder)


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
