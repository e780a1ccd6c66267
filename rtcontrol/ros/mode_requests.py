"""The services and the gamepad that ask for another mode."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sensor_msgs.msg import Joy

from rtcontrol.control.gamepad import ModeButtons
from rtcontrol.control.loop import ControlLoop
from rtcontrol.launcher.graph import SWITCH, NodeConfig
from rtcontrol.ros import node as ros


def listen(
    spinner: ros.Spinner,
    config: NodeConfig,
    gamepad_topic: str,
    loop: ControlLoop,
    now: Callable[[], float],
    notify: Callable[[str], None],
) -> None:
    if loop.machine.modes is None:
        return
    table = loop.machine.modes.table

    def answer(name: str) -> tuple[bool, str]:
        refusal = loop.switch(name, now())
        return refusal is None, refusal or name

    for name in table.by_name:
        spinner.serve(SWITCH + name, partial(answer, name))

    buttons = ModeButtons(table)

    def on_joy(message: Any) -> None:
        if (name := buttons.hear(message.buttons)) and (refusal := loop.switch(name, now())):
            notify(f"the gamepad's switch to '{name}' was refused: {refusal}")

    if buttons.are_stated:  # with a queue, so that a short press is not overwritten by its release
        spinner.subscribe(Joy, config.resolve(gamepad_topic), ros.BEST_EFFORT, on_joy)
