"""From logs to a fit, step by step."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.errors import UserError
from rtcontrol.identification.contacts import while_hanging, without_contacts
from rtcontrol.identification.fitting import Fitter
from rtcontrol.identification.logs import read_takes
from rtcontrol.identification.noise import sensor_noise
from rtcontrol.identification.parameters import joint_parameters, latency_parameter
from rtcontrol.identification.pieces import SHORT_SECONDS, Cutter, Piece
from rtcontrol.identification.plant import Kind, Plant
from rtcontrol.identification.replay import Replay
from rtcontrol.identification.result import Estimate, Fit
from rtcontrol.identification.signals import Signals
from rtcontrol.identification.take import Take

MOST_SECONDS = 120.0
"""Of motion in one fit. More would only take longer."""
PIECES_IN_A_ROW = 4
"""Of every four such rows of pieces, the third is held out."""
_FEWEST_PIECES = 3 * PIECES_IN_A_ROW
_LONG_SECONDS = 2.0
_LONG_PIECES = 24
_MOST_MAGNIFICATION = 5.0
_ITERATIONS = 4, 3, 2, 3
_ITERATIONS_A_STEP = 2
_ALL_ITERATIONS = 1 + sum(_ITERATIONS) + 2 * _ITERATIONS_A_STEP
_OUTLIER = 5.0
"""Times the error that nine pieces in ten stay below."""
_MOST_LEFT_OF_MOTION = 0.7
_MOST_LEFT_OF_ERROR = 0.95
_EXACT = 1e-4
"""Of the motion. Errors below this are those of rounding."""
_RECORD = "Record a minute of `rtcontrol record --excite`"


def identify(
    names: Sequence[str],
    description: Description,
    notify: Callable[[str], None],
    progress: Callable[[float], None] = lambda share: None,
    most_seconds: float = MOST_SECONDS,
) -> Fit:
    """`progress` is told of each further share that is done. Raises UserError where no scene explains the logs."""
    plant = Plant(description)
    takes = while_hanging(plant, read_takes(names, description, notify), notify)
    signals = Signals(plant, takes)
    cutter = _cutter_for(plant, signals, takes)
    pieces = without_contacts(
        plant, signals.joints, [one for take in takes for one in cutter.pieces(take)], notify
    )
    seen, unseen = _split(pieces, cutter.seconds, most_seconds)
    parameters = [
        latency_parameter(plant, cutter.longest_latency),
        *joint_parameters(plant, signals.joints, seen),
    ]
    fitter = Fitter(plant, signals, parameters, lambda iterations: progress(iterations / _ALL_ITERATIONS))

    replay = Replay(plant, signals, seen, cutter.lead_steps)
    fitter.take(replay)
    fitter.scan_latency()
    fitter.descend(_ITERATIONS[0])
    replay = Replay(plant, signals, _without_outliers(fitter, replay, notify), cutter.lead_steps)
    fitter.take(replay)
    fitter.descend(_ITERATIONS[1])
    fitter.try_motor_scales()
    fitter.fix_scales()
    fitter.take(replay)
    fitter.descend(_ITERATIONS[2])
    fitter.try_whole_steps(_ITERATIONS_A_STEP)
    fitter.fix_undetermined()

    is_determined = fitter.is_free.tolist()
    latency = Estimate(
        parameters[0].nominal, fitter.values(fitter.x)[0], fitter.deviations()[0], is_determined[0]
    )
    steps = _whole_steps(latency, plant.step_seconds)
    if latency.is_determined:  # the rest must suit the latency that the simulator can have
        fitter.fix_latency(min(sum(steps) / 2 * plant.step_seconds, cutter.longest_latency))
    fitter.descend(_ITERATIONS[3])

    joints: dict[int, dict[Kind, Estimate]] = {joint: {} for joint in signals.joints}
    found = zip(
        parameters,
        fitter.values(fitter.x).tolist(),
        fitter.tried_deviations().tolist(),
        is_determined,
        strict=True,
    )
    for parameter, value, deviation, is_known in found:
        if parameter.kind:
            value = max(value, parameter.low)
            joints[parameter.joint][parameter.kind] = Estimate(parameter.nominal, value, deviation, is_known)
    held_out = Replay(plant, signals, unseen, cutter.lead_steps)
    fit = Fit(
        plant,
        signals,
        latency,
        steps,
        joints,
        sensor_noise(plant, signals, takes, replay, fitter.simulate(replay, fitter.x)),
        replay.seconds,
        held_out,
        before=fitter.simulate(held_out, 0 * fitter.x),
        after=fitter.simulate(held_out, fitter.x),
    )
    _refuse_unless_explained(fit, cutter.longest_latency)
    return fit


def refuse_unless_better(fit: Fit) -> None:
    errors = fit.errors()
    left = _mean(
        [(one.after + _EXACT * one.at_rest, one.before + _EXACT * one.at_rest) for one in errors.values()]
    )
    if left > _MOST_LEFT_OF_ERROR:
        source, first = next(iter(errors.items()))
        raise UserError(
            f"the fit is refused, since it does not predict better: on motion that it did not see, the error of "
            f"{source} is {first.after:.3g}, and {first.before:.3g} without it. Keep the robot file as it is, or "
            "record larger and faster motions"
        )


def _refuse_unless_explained(fit: Fit, longest_latency: float) -> None:
    """Enough friction would bring any simulation nearer to a log that has nothing to do with its commands."""
    if _mean([(one.after, one.at_rest) for one in fit.errors().values()]) > _MOST_LEFT_OF_MOTION:
        raise UserError(
            "the fit is refused, since it does not predict better than to say that nothing moves. Either the robot "
            "hardly moved, or it had contacts, or its joints' signs, units or order are not the scene's. "
            f"{_RECORD}"
        )
    if fit.latency.value > longest_latency - fit.plant.step_seconds:
        raise UserError(
            f"the latency seems to be over {longest_latency * 1000:.0f} ms, where the search ends. "
            "Give a guess with --set latency_ms=MS, and it goes up to twice that"
        )


def _mean(ratios: list[tuple[float, float]]) -> float:
    """The root mean square of these fractions."""
    return math.sqrt(np.mean([(above / below if below else 1.0) ** 2 for above, below in ratios] or [1.0]))


def _cutter_for(plant: Plant, signals: Signals, takes: Sequence[Take]) -> Cutter:
    """A free joint shows its damping only over seconds. But one that balances cannot be replayed for so long."""
    seconds = min(_LONG_SECONDS, sum(take.seconds for take in takes) / (_LONG_PIECES + 2))
    if seconds > SHORT_SECONDS and not all(map(plant.holds, signals.joints)):
        cutter = Cutter(plant, signals, takes, seconds)
        pieces = [piece for take in takes for piece in cutter.pieces(take)]
        if len(pieces) >= _LONG_PIECES:
            replay = Replay(plant, signals, pieces[:: len(pieces) // _LONG_PIECES], cutter.lead_steps)
            if replay.magnification() < _MOST_MAGNIFICATION:
                return cutter
    return Cutter(plant, signals, takes, SHORT_SECONDS)


def _split(pieces: list[Piece], seconds: float, most_seconds: float) -> tuple[list[Piece], list[Piece]]:
    """Those to fit, and those to judge by. Of long logs, rows are taken from all over."""
    if len(pieces) < _FEWEST_PIECES:
        raise UserError(
            f"the logs have {len(pieces) * seconds:.1f} s of motion without contacts, in unbroken pieces of "
            f"{seconds:.2g} s, and a fit needs {_FEWEST_PIECES * seconds:.1f} s. {_RECORD}"
        )
    rows = [pieces[first : first + PIECES_IN_A_ROW] for first in range(0, len(pieces), PIECES_IN_A_ROW)]
    count = min(len(rows), max(4, math.floor(most_seconds / seconds / PIECES_IN_A_ROW)))
    seen: list[Piece] = []
    unseen: list[Piece] = []
    for number, row in enumerate(np.linspace(0, len(rows) - 1, count).round().astype(int)):
        (unseen if number % 4 == 2 else seen).extend(rows[row])
    return seen, unseen


def _without_outliers(fitter: Fitter, replay: Replay, notify: Callable[[str], None]) -> list[Piece]:
    squares = np.sum(fitter.errors(fitter.x) ** 2, axis=1)
    errors = np.sqrt(np.bincount(replay.owners, squares) / np.bincount(replay.owners))
    is_outlier = errors > _OUTLIER * np.quantile(errors, 0.9)
    if is_outlier.any():
        worst = replay.pieces[errors.argmax()]
        notify(
            f"{is_outlier.sum()} of {len(errors)} pieces are left out, as something that the fit cannot know moved "
            f"the robot, such as a contact. The worst is {worst.start:.1f} s into an episode of {worst.source}"
        )
    return [piece for piece, is_out in zip(replay.pieces, is_outlier, strict=True) if not is_out]


def _whole_steps(latency: Estimate, step_seconds: float) -> tuple[int, int]:
    low, high = (round((latency.value + sign * 2 * latency.deviation) / step_seconds) for sign in (-1, 1))
    return max(0, low), high
