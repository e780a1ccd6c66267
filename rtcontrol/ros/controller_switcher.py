"""One manager's switch on arming, and the switch back."""

import math
from collections.abc import Callable

from rtcontrol.ros.controller_manager import ManagerClient
from rtcontrol.ros.controllers import Switch, switch_to


class Switcher:
    """It acts only on a list of the controllers that is newer than its last switch."""

    def __init__(self, manager: ManagerClient, notify: Callable[[str], None]) -> None:
        self._manager = manager
        self._notify = notify
        self.made = Switch()
        """What has been asked for, and not undone."""
        self._is_undoing = False

    def switch(self, nodes: set[str], grippers: set[str], now: float) -> None:
        """Those of the nodes that are `grippers` stay active and keep their grip, unless they displace another."""
        listed = self._manager.controllers
        if self._is_undoing:  # that is done, and this arming starts afresh
            self._forget()
        if switch := switch_to([one for one in listed if one.node in nodes], listed):
            self._manager.switch(switch, now)
            kept = {
                one.name for one in listed if one.node in grippers and not switch_to([one], listed).deactivate
            }
            self.made = Switch(
                self.made.activate | (switch.activate - kept), self.made.deactivate | switch.deactivate
            )

    def switch_back(self, now: float) -> None:
        manager = self._manager
        made = self.made
        if not made or not manager.knows_state_since(-math.inf):
            return
        active = {one.name for one in manager.controllers if one.is_active}
        ours = [one for one in manager.controllers if one.name in made.activate]
        others = [one for one in manager.controllers if one.name in active - made.activate]
        back = Switch(made.deactivate - active, made.activate & active)
        if self._is_undoing:
            if back:
                self.give_up()
            self._forget()
        elif not back or any(one.competes_with(other) for one in ours for other in others):
            self._forget()  # the switch failed, or someone has since chosen otherwise
        # A driver that has stopped our controller, as a UR's does in a protective stop, will start it again.
        # Until then nothing may be activated.
        elif made.activate <= active:
            manager.switch(back, now)
            self._is_undoing = True

    def give_up(self) -> None:
        if self.made:
            back = Switch(self.made.deactivate, self.made.activate)
            is_unconfirmed = self._is_undoing and not self._manager.knows_state_since(-math.inf)
            outcome = "may not have been" if is_unconfirmed else "were not"
            self._notify(f"the controllers {outcome} switched back: run `{back.command(self._manager.name)}`")

    def _forget(self) -> None:
        self.made = Switch()
        self._is_undoing = False
