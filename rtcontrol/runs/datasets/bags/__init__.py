"""ROS 2 bags, read without ROS."""

from pathlib import Path

STORAGE_ENDINGS = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")


def is_bag(path: Path) -> bool:
    if path.is_dir():
        return (path / "metadata.yaml").is_file() or any(map(is_storage_file, path.iterdir()))
    return is_storage_file(path) or (path.name == "metadata.yaml" and path.is_file())


def is_storage_file(path: Path) -> bool:
    """A hidden one is not: macOS leaves a `._NAME` beside each file that it copies."""
    return path.name.lower().endswith(STORAGE_ENDINGS) and not path.name.startswith(".") and path.is_file()
