"""Finding ros2_control's controller managers, and calling them without ever waiting."""

import importlib
import math
from typing import Any

from rtcontrol.ros.controller_route import Obstacle
from rtcontrol.ros.controllers import Controller, Switch

NO_TYPES = Obstacle(
    "controller_manager_msgs is not installed, so an inactive controller goes unnoticed, and none is switched",
    "install ros-$ROS_DISTRO-controller-manager-msgs, and source that ROS",
)
_LIST_SERVICE = "/list_controllers"
_LIST_TYPE = "controller_manager_msgs/srv/ListControllers"
_ASK_EVERY_SECONDS = 0.1
_ASK_AGAIN_SECONDS = 1.0
"""An answer can be lost to discovery."""
_SWITCH_SECONDS = 2


def silent(manager: str) -> Obstacle:
    return Obstacle(
        f"the controller manager {manager} does not answer",
        "check that it runs, and that both computers have the same version of controller_manager_msgs. "
        "`safety.ask_controller_manager: false` does without it",
    )


def find_managers(node: Any) -> list[str]:
    """The names of their nodes."""
    services = node.get_service_names_and_types()
    return [
        name.removesuffix(_LIST_SERVICE)
        for name, types in services
        if name.endswith(_LIST_SERVICE) and _LIST_TYPE in types
    ]


def manager_services() -> Any:
    """The installed definitions, since their layout differs between versions. None where there are none."""
    try:
        return importlib.import_module("controller_manager_msgs.srv")
    except ImportError:
        return None


class ManagerClient:
    """For as long as `poll` is called, it keeps the list of one manager's controllers fresh."""

    def __init__(self, node: Any, name: str, services: Any, now: float) -> None:
        self.name = name
        self.controllers: list[Controller] = []
        self.listed_at = -math.inf
        """When `controllers` was asked for."""
        self.heard_at = now
        """When it last answered, or else when it was found."""
        self.refusal = ""
        """Why the last switch failed, if it did."""
        self._services = services
        self._list_client = node.create_client(services.ListControllers, name + _LIST_SERVICE)
        self._switch_client = node.create_client(services.SwitchController, f"{name}/switch_controller")
        self._questions: dict[int, float] = {}
        """When each of the requests that are still open was sent."""
        self._next_question = now
        self._switched_at = -math.inf
        """When the last switch ended. While one is under way, when it would be given up."""

    @property
    def has_listed(self) -> bool:
        return self.listed_at > -math.inf

    def knows_state_since(self, time: float) -> bool:
        """Whether `controllers` is newer than that, and than the last switch."""
        return self.listed_at >= max(time, self._switched_at)

    def poll(self, now: float) -> None:
        _, response = _take(self._switch_client)
        if response is not None:
            self._switched_at = now
            if not response.ok:
                reason = getattr(response, "message", "") or "its log says why"  # Humble's has no message
                self.refusal = f"{self.name} refused the switch: {reason}"
        number, response = _take(self._list_client)
        if number in self._questions:
            self.controllers = [Controller.from_message(self.name, one) for one in response.controller]
            self.listed_at = self._questions[number]
            self.heard_at = now
            self._questions.clear()
            self._next_question = self.listed_at + _ASK_EVERY_SECONDS
        if now >= self._next_question and self._list_client.service_is_ready():
            request = self._services.ListControllers.Request()
            self._questions[self._list_client.handle.send_request(request)] = now
            self._next_question = now + _ASK_AGAIN_SECONDS

    def switch(self, switch: Switch, now: float) -> None:
        """Only the next list tells whether it worked: Humble answers `ok` even where an interface was taken."""
        request = self._services.SwitchController.Request(
            activate_controllers=sorted(switch.activate), deactivate_controllers=sorted(switch.deactivate)
        )
        request.strictness = request.STRICT
        request.timeout.sec = _SWITCH_SECONDS
        self._switch_client.handle.send_request(request)
        self._switched_at = now + _SWITCH_SECONDS
        self.refusal = ""


def _take(client: Any) -> tuple[int | None, Any]:
    """The number of a request, and its response, if one has come."""
    header, response = client.handle.take_response(client.srv_type.Response)
    return (None, None) if header is None else (header.request_id.sequence_number, response)
