"""`rtcontrol arm`, `disarm`, `stop`, `clear`, `pause`, `proceed`, `mark` and `switch`."""

from argparse import Namespace

from rtcontrol.errors import printable
from rtcontrol.extras import require
from rtcontrol.launcher.graph import given_namespace


def run(args: Namespace) -> None:
    require("ros", f"`{args.command}`")
    from rtcontrol.ros.service_calls import call, switch

    if args.command == "switch":
        print(printable(switch(args.name, given_namespace(args.namespace))))
        return
    service = f"mark_{args.outcome}" if args.command == "mark" else args.command
    print(printable(call(service, given_namespace(args.namespace), args.shadow)))
