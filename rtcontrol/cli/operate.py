"""`rtcontrol arm`, `disarm`, `stop` and `clear`."""

from argparse import Namespace

from rtcontrol.errors import printable
from rtcontrol.extras import require
from rtcontrol.nodes.graph import given_namespace


def run(args: Namespace) -> None:
    require("ros", f"`{args.command}`")
    from rtcontrol.nodes.service_calls import call

    print(printable(call(args.command, given_namespace(args.namespace))))
