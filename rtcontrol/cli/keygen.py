"""`rtcontrol keygen`."""

import shlex
from argparse import Namespace

from rtcontrol.link.address import DEFAULT_PORT
from rtcontrol.link.keys import generate


def run(args: Namespace) -> None:
    learner_is_new = generate(args.out, args.robot)
    learner, robot = (shlex.quote(str(args.out / name)) for name in ("learner", args.robot))
    if learner_is_new:
        print(f"Copy {learner} to the learner's computer, and there run:")
        print(f"  rtcontrol learn ROBOT --bind 0.0.0.0:{DEFAULT_PORT} --keys {learner}")
    else:
        print(
            f"Copy {learner}/allowed/{args.robot}.key into the learner's allowed/, and restart it with --resume."
        )
    print(f"Copy {robot} to the robot's computer, and there run:")
    print(f"  rtcontrol train ROBOT --no-sim --learner HOST:{DEFAULT_PORT} --keys {robot}")
    print(
        "Copy them over a safe channel, such as `scp -rp`. Each .key_secret file belongs on its own computer only."
    )
