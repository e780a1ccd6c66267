"""The `rtcontrol` command."""

import errno
import importlib
import io
import os
import sys
from pathlib import Path
from typing import NoReturn

from rtcontrol.cli.parser import build_parser, typed
from rtcontrol.cli.printing import SCREEN
from rtcontrol.cli.ros_args import translated
from rtcontrol.errors import RunError, UserError, printable, require_utf8
from rtcontrol.notices import Level
from rtcontrol.process import is_one_of_several_ranks

# Even asking about a path can raise these.
_WRONG_PATH = errno.ENAMETOOLONG, errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.ELOOP
_FAILING_DISK = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO


def main(arguments: list[str] | None = None) -> NoReturn:
    # Before numpy or torch loads: their spare threads would spin beside the control loop.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    SCREEN.reset()
    parser = build_parser()
    words = sys.argv[1:] if arguments is None else arguments
    try:
        for word in words:
            require_utf8(word)
        args = parser.parse_args(translated(words))
    except UserError as error:
        parser.error(printable(str(error)))
    SCREEN.least_level = getattr(args, "log_level", None) or Level.INFO
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the locale cannot spell must not end a run
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.path.append(str(Path.cwd()))  # for `module:Id-v0`, as with `python -m`
    try:
        if is_one_of_several_ranks() and args.command != "learn":
            raise UserError(
                "torchrun is for `rtcontrol learn` alone. Start the robot's half apart, with --learner"
            )
        importlib.import_module(f"rtcontrol.cli.{args.module}").run(typed(args))
    except (UserError, RunError) as error:
        print(f"rtcontrol {args.command}: {printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UserError) else 1)
    except OSError as error:
        if error.errno not in (*_WRONG_PATH, *_FAILING_DISK):
            raise
        place = f"{error.filename!s:.200}: " if error.filename else ""
        print(f"rtcontrol {args.command}: {printable(f'{place}{error.strerror}')}", file=sys.stderr)
        sys.exit(2 if error.errno in _WRONG_PATH else 1)
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(0)
