"""`rtcontrol learn`."""

import contextlib

from rtcontrol.cli.display import Display
from rtcontrol.cli.options import refuse
from rtcontrol.cli.printing import command, name_the_policy, say, warn
from rtcontrol.cli.run_setup import bring_in_data, prepare, run_to_resume
from rtcontrol.cli.training_advice import reward_warnings
from rtcontrol.config.contract import contract_of
from rtcontrol.errors import RunError, UserError
from rtcontrol.extras import require
from rtcontrol.launcher.run_options import RunOptions
from rtcontrol.learn.hyperparameters import CLONE_UPDATES
from rtcontrol.link.address import DEFAULT_BIND, endpoint
from rtcontrol.link.keys import learner_keys
from rtcontrol.link.learner_end import LearnerEnd
from rtcontrol.process import StopRequest, is_one_of_several_ranks
from rtcontrol.runs.folder import RunSettings


def run(args: RunOptions) -> None:
    if not is_one_of_several_ranks():
        return _learn(args)
    require("learn", "the learner")
    from rtcontrol.learn.accelerate.machine import tune_process
    from rtcontrol.learn.distributed import ranks, team

    with ranks.joined(args.device or "auto") as device:
        if ranks.own():
            tune_process()
            StopRequest()  # so that it outlives a Ctrl-C, until rank 0 has finished and says so
            team.follow(device)
            return
        args.device = str(device)
        try:
            _learn(args)
        except UserError:
            team.dismiss(device)
            raise
        team.dismiss(device)


def _offline_updates(args: RunOptions, settings: RunSettings) -> int:
    updates = args.updates or settings.offline_updates or (settings.algorithm == "bc" and CLONE_UPDATES)
    if not updates:
        raise UserError("--offline needs --updates N, such as 50000")
    return updates


def _learn(args: RunOptions) -> None:
    if not (args.robot or args.resume):
        raise UserError("name the ROBOT to learn for: the same one that `rtcontrol train --learner` is given")
    resumed = run_to_resume(args)
    before = resumed.settings() if resumed else RunSettings()
    offline = bool(args.offline or before.offline_updates)
    if offline:
        refuse(args, "with --offline", "--bind", "--keys", "--insecure", "--demos")
    else:
        refuse(args, "without --offline", "--updates")
    bind = (
        None
        if offline
        else endpoint(args.bind or before.bind or DEFAULT_BIND, bool(args.keys or args.insecure))
    )
    keys = learner_keys(args.keys) if args.keys else None
    folder, description, settings = prepare(args, resumed, learns=True)
    updates = _offline_updates(args, settings) if offline else None
    settings = settings.model_copy(update={"bind": bind, "offline_updates": updates})
    if not offline:  # data brings its own rewards
        for warning in reward_warnings(description):
            warn(warning)

    from rtcontrol.learn.accelerate.machine import tune_process
    from rtcontrol.learn.learner import Learner
    from rtcontrol.learn.service import learn_offline, serve

    tune_process()
    protection = ["--keys", args.keys] if args.keys else ["--insecure"] * args.insecure
    resume = command("learn", "--resume", "--out", folder.path, *protection)
    with contextlib.ExitStack() as stack:
        display = Display(
            description.robot.name, description.robot.rate_hz, folder, total_updates=settings.offline_updates
        )
        link = (
            None
            if offline
            else LearnerEnd(settings.bind or "", keys, contract_of(description), display.notify)
        )
        if link:
            stack.callback(link.close)
        folder.save(description, settings)
        try:
            bring_in_data(args, folder, description, settings)
            stop = StopRequest()
            report = stack.enter_context(display).report
            learner = Learner(folder, description, args.device or "auto", display.notify)
            listening = f"listening on {link.address}, and " if link else ""
            say(f"run folder: {folder.path}\n{listening}learning on {learner.trainer.device}")
            if link:
                serve(learner, link, stop, report)
            else:
                learn_offline(learner, stop, report)
        except UserError:
            folder.undo()
            raise
        except RunError as error:
            raise RunError(f"{error}\nWhen that is mended, go on with: {resume}") from None
    name_the_policy(folder)
    if learner.trouble:
        raise RunError(f"{learner.trouble}\nEvery step is kept, and so is the last good checkpoint: {resume}")
