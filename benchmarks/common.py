"""What the benchmarks share. Import it first: it keeps their traffic on loopback, and finds tests/support."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
GO1 = ROOT.parent / "shared" / "go1"

os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ORT_DISABLE_TELEMETRY="1")
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
os.environ.setdefault("ROS_DOMAIN_ID", str(20 + os.getpid() % 80))
sys.path.append(str(ROOT / "tests"))


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="rtcontrol-bench-") as folder:
        yield Path(folder)


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
