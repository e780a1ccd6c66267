"""The client of openpi's protocol. The server greets with a map, and then answers each observation with one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtcontrol.config.description import Description
from rtcontrol.config.values import Pixels, Vector32
from rtcontrol.errors import UserError, printable
from rtcontrol.faults import CodeFault
from rtcontrol.policies.chunks.policy import ChunkedPolicy, blank_inputs
from rtcontrol.policies.chunks.units import units_of
from rtcontrol.policies.server.address import ServerAddress, api_key
from rtcontrol.policies.server.connection import Connection, ServerError
from rtcontrol.policies.server.encoding import pack, unpack
from rtcontrol.policies.server.request import RequestLayout

_LONGEST_CAUSE = 300


class PolicyServer(ChunkedPolicy):
    """It connects when it is first asked, and again after any failure."""

    def __init__(self, address: ServerAddress, description: Description) -> None:
        interface = description.robot.policy
        super().__init__(description, f"the server {address}", units_of(interface, description))
        self._address = address
        self._description = description
        self._layout = RequestLayout(description)
        self._output = interface.output or "actions"
        self._timeout = interface.timeout_seconds
        self._key = api_key()
        self._connection: Connection | None = None

    def prove(self) -> None:
        """One request, which also lets a server compile its model before anything moves."""
        try:
            self.predict(*blank_inputs(self._description))
        except CodeFault as fault:
            raise UserError(str(fault)) from None

    def reset(self) -> None:
        """The protocol has no reset. But a server may have been started anew since the last episode."""
        if self._connection and not self._connection.is_open:
            self.close()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _infer(self, observation: Vector32, image: Pixels | None) -> NDArray[np.generic]:
        try:
            if self._connection is None:
                self._connection = Connection(self._address, self._key, self._timeout)
                _decoded(self._connection.greeting)
            reply = _decoded(self._connection.exchange(pack(self._layout.request(observation, image))))
            actions = reply.get(self._output)
            if not (isinstance(actions, np.ndarray) and actions.dtype.kind in "fiu"):
                keys = ", ".join(map(str, reply)) or "none"
                raise ServerError(f"sent no array of numbers as '{self._output}'. Its reply's keys: {keys}")
        except ServerError as error:
            self.close()
            cause = str(error).replace(self._key, "[the key]") if self._key else str(error)
            raise CodeFault(f"{self.name} {printable(' '.join(cause[:_LONGEST_CAUSE].split()))}") from None
        return actions


def _decoded(data: bytes) -> dict[str, Any]:
    try:
        return unpack(data)
    except ValueError as error:
        raise ServerError(f"sent a malformed message: {error}") from None
