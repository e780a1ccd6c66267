"""Sends a gripper's goals. Of its action only the service for goals is used, so nothing is ever waited for."""

import math
import os
from typing import Any

from rtcontrol.actions.command_types import AsGoal
from rtcontrol.config.field_paths import action_class
from rtcontrol.ros.endpoints import SEND_GOAL


class GripperClient:
    """It never cancels a goal, since a controller would then hold the measured gap and lose the grip."""

    def __init__(self, node: Any, name: str, channel: AsGoal) -> None:
        self.name = name
        self._service = action_class(channel.action_type).Impl.SendGoalService
        self._client = node.create_client(self._service, name + SEND_GOAL)
        self._request = self._service.Request()
        self._fill = channel.goal_filler(self._request.goal)
        self._position = math.nan
        self._unanswered: int | None = None
        """The number of the newest request, until its answer has come."""

    @property
    def is_served(self) -> bool:
        return bool(self._client.service_is_ready())

    def send(self, position: float) -> None:
        """Only a position other than the last makes a goal, and NaN makes none."""
        if position != self._position and not math.isnan(position):
            self._fill(position)
            self._request.goal_id.uuid[:] = list(os.urandom(16))
            self._unanswered = self._client.handle.send_request(self._request)
        self._position = position

    def forget(self) -> None:
        """Someone else may have moved the gripper, so the next goal is sent even if it is the last one again."""
        self._position = math.nan
        self._unanswered = None

    def was_rejected(self) -> bool:
        """Whether the answer to the newest goal has now come, and is no."""
        while self._unanswered is not None:
            header, response = self._client.handle.take_response(self._service.Response)
            if header is None:
                break
            if header.request_id.sequence_number == self._unanswered:
                self._unanswered = None
                return not response.accepted
        return False
