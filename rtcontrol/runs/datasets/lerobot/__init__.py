"""LeRobot datasets, read and written without LeRobot."""

from pathlib import Path

INFO_FILE = "meta/info.json"
OWN_FILE = "meta/rtcontrol.parquet"
"""In an export of ours: its contract, and what each episode's last step led to."""


def is_lerobot(path: Path) -> bool:
    return (path / INFO_FILE).is_file()
