"""Keeps track of the ros2_control controllers behind a robot's commands, and has those that its file names switched.

It runs in the watchdog's process, so it costs the tick nothing, and can switch back after the policy node has died.
The policy node reads its verdict from their shared memory.
"""

import math
import time
from collections.abc import Callable
from typing import Any

from rtcontrol.config.description import Description
from rtcontrol.launcher import pulse as slot
from rtcontrol.launcher.graph import NodeConfig
from rtcontrol.launcher.pulse import Pulse
from rtcontrol.ros.controller_manager import NO_TYPES, ManagerClient, find_managers, manager_services, silent
from rtcontrol.ros.controller_route import Listed, Route
from rtcontrol.ros.controller_switcher import Switcher
from rtcontrol.ros.controllers import namespace_of
from rtcontrol.ros.endpoints import receivers

_SEARCH_SECONDS = 0.25
_DISCOVERY_SECONDS = 7.0
"""For which a manager or a node's name may still turn up."""
_SILENCE_SECONDS = 3.0
"""A manager answers nothing while it loads a controller, which can take a second or two."""


class ControllerWatch:
    def __init__(
        self,
        node: Any,
        config: NodeConfig,
        description: Description,
        pulse: Pulse,
        notify: Callable[[str], None],
    ) -> None:
        self._node = node
        self._pulse = pulse
        self._notify = notify
        self._routes = [
            Route.of(one, description.robot, config.resolve) for one in description.actions.channels
        ]
        self._services = manager_services()
        self._managers: dict[str, ManagerClient] = {}
        self._switchers: dict[str, Switcher] = {}
        self._has_warned = False
        self._awaits_names = False
        self._started = time.monotonic()
        self._next_search = -math.inf
        self._search_until = math.inf
        self._arming = 0.0
        """The number of the last arming that was seen."""
        self._arming_seen_at = -math.inf
        self._has_switched = False

    def poll(self, now: float, in_use: bool) -> None:
        """`in_use`: whether the robot is armed, or its stop is still being held."""
        slots = self._pulse.slots
        is_armed = in_use and self._pulse.is_armed  # before the number, which is written first
        if slots[slot.ARMINGS] != self._arming:
            self._arming = slots[slot.ARMINGS]
            self._arming_seen_at = now
            self._has_switched = False
        if not is_armed:
            self._search_until = now + _DISCOVERY_SECONDS
        if self._next_search <= now <= self._search_until:
            self._next_search = now + _SEARCH_SECONDS
            self._search(now, in_use)
        for manager in self._managers.values():
            manager.poll(now)

        is_switching = is_armed and slots[slot.ARMINGS_SERVED] != self._arming and self._switch(now)
        must_be_active = is_armed and not is_switching
        self._pulse.controller_problem = self._problem(now, must_be_active)
        if must_be_active:  # after the verdict, so that a switch which failed is never taken for done
            slots[slot.ARMINGS_SERVED] = self._arming
        if not in_use:
            for switcher in self._switchers.values():
                switcher.switch_back(now)

    def close(self, seconds: float) -> None:
        """Switch back, or say how to if that takes longer than this."""
        give_up_at = time.monotonic() + seconds
        while any(one.made for one in self._switchers.values()) and time.monotonic() < give_up_at:
            self.poll(time.monotonic(), in_use=False)
            time.sleep(0.02)
        for switcher in self._switchers.values():
            switcher.give_up()

    def _search(self, now: float, in_use: bool) -> None:
        for route in self._routes:
            if not in_use:  # or a controller that was unloaded would be forgotten
                route.receivers.clear()
                route.managed.clear()
            route.receivers |= {one.node for one in receivers(self._node, route.topic, route.is_action)}
        nodes = {node for route in self._routes for node in route.nodes}
        found = find_managers(self._node)
        # A node's name is discovered after its subscription.
        is_early = not in_use and now < self._started + _DISCOVERY_SECONDS
        self._awaits_names = is_early and bool(found) and any(not node.startswith("/") for node in nodes)
        for name in found:
            if name in self._managers or namespace_of(name) not in map(namespace_of, nodes):
                continue
            if self._services:
                self._managers[name] = ManagerClient(self._node, name, self._services, now)
                self._switchers[name] = Switcher(self._managers[name], self._notify)
            elif not self._has_warned:
                self._has_warned = True
                self._notify(f"warning: {NO_TYPES}")

    def _problem(self, now: float, must_be_active: bool) -> str | None:
        if self._has_warned:
            return None
        if self._awaits_names:
            return "still discovering the robot's controllers"
        listed = {one.node: one for manager in self._managers.values() for one in manager.controllers}
        problems = (self._route_problem(route, listed, now, must_be_active) for route in self._routes)
        return next(filter(None, problems), None)

    def _route_problem(self, route: Route, listed: Listed, now: float, must_be_active: bool) -> str | None:
        managers = {one.manager for one in route.controllers(listed)}
        if silence := self._silence(managers, route, now):
            return silence
        obstacle = route.obstacle(listed, may_switch=not must_be_active)
        if obstacle is None or not must_be_active:
            return obstacle and str(obstacle)
        refusals = [self._managers[name].refusal for name in managers if self._managers[name].refusal]
        return ": ".join([obstacle.problem, *refusals])

    def _silence(self, managers: set[str], route: Route, now: float) -> str | None:
        """Of a route's managers or, where those are unknown, of any that might be one."""
        for name, manager in self._managers.items():
            is_near = namespace_of(name) in map(namespace_of, route.nodes)
            if name in managers or (is_near and not managers and not manager.has_listed):
                if now - manager.heard_at > _SILENCE_SECONDS:
                    return str(silent(name))
                if not manager.has_listed and not self._pulse.is_armed:
                    return f"still asking {name} for its controllers"
        return None

    def _switch(self, now: float) -> bool:
        """Takes the next step of an arming's switch, and tells whether there is more to wait for."""
        named = {route.named for route in self._routes if route.named}
        managers = [m for m in self._managers.values() if any(one.node in named for one in m.controllers)]
        if not all(manager.knows_state_since(self._arming_seen_at) for manager in managers):
            return True
        if self._has_switched:
            return False
        self._has_switched = True
        grippers = {route.named for route in self._routes if route.named and route.is_action}
        for manager in managers:
            self._switchers[manager.name].switch(named, grippers, now)
        return True
