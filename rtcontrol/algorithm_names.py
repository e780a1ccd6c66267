"""The algorithms' names. They stand apart from `learn`, so that `--help` lists them and imports none."""

import pkgutil
from collections.abc import Iterable
from pathlib import Path

_FOLDER = str(Path(__file__).parent / "learn" / "algorithms")


def algorithm_names(folders: Iterable[str] = (_FOLDER,)) -> list[str]:
    """The file `two_words.py` holds the algorithm `two-words`."""
    modules = (module.name for module in pkgutil.iter_modules(folders))
    return sorted(module.replace("_", "-") for module in modules if not module.startswith("_"))
