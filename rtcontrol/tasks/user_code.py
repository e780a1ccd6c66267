"""Loading the Python files that a user names, and saying where they failed."""

import importlib
import importlib.util
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from rtcontrol.errors import UserError, unknown
from rtcontrol.tasks.answers import WrongAnswerError

FAILURES = (Exception, SystemExit)
"""What to catch around a user's code. Its sys.exit(0) must not pass for a run that ended well."""


def describe_failure(error: BaseException) -> str:
    """An exception in one line, with the last place in the user's code that it passed."""
    ours = str(Path(__file__).parents[1])
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not frame.filename.startswith((ours, "<"))]
    place = f" ({theirs[-1].filename}, line {theirs[-1].lineno})" if theirs else ""
    if isinstance(error, SystemExit):
        return f"it called sys.exit({'' if error.code is None else repr(error.code)}){place}"
    if isinstance(error, WrongAnswerError):
        return str(error)
    return f"{type(error).__name__}: {error}{place}"


def load_function(where: str, name: str, key: str) -> Callable[..., Any]:
    """From a file or a module. `key` is the setting that names it."""
    try:
        module = import_named(where, key)
    except UserError:
        raise
    except FAILURES as error:
        raise UserError(f"{key}: cannot load {where}:{name}: {describe_failure(error)}") from None
    functions = {own_name: value for own_name, value in vars(module).items() if callable(value)}
    if name not in functions:
        raise UserError(f"{key}: in {where}, {unknown('function', name, functions)}")
    return functions[name]


def import_named(where: str, key: str) -> ModuleType:
    """A file or a module. `key` is the setting that names it."""
    if not where.endswith(".py"):
        return importlib.import_module(where)
    if not Path(where).is_file():
        raise UserError(f"{key}: there is no file {where}")
    spec = importlib.util.spec_from_file_location(f"rtcontrol_user_{Path(where).stem}", where)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if str(Path(where).parent) not in sys.path:
        sys.path.append(str(Path(where).parent))  # so that it can import the files beside it
    spec.loader.exec_module(module)
    return module
