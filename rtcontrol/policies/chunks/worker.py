"""The process in which a chunked policy runs, or its server is called. `process.py` is the other end.

It is sent the `policy` and the `robot` once, and after that an `observation`, an `image` and whether to `reset`. Each
message back has the chunks' `length` or a `failure`. An answer has a `chunk` too, which is None after a failure.
"""

import sys
from pathlib import Path
from typing import Any

import zmq

from rtcontrol.config.description import Description
from rtcontrol.errors import UserError
from rtcontrol.faults import Fault
from rtcontrol.policies.chunks.policy import ChunkedPolicy, blank_inputs
from rtcontrol.policies.opening import open_policy
from rtcontrol.policies.server.address import server_address
from rtcontrol.policies.server.encoding import pack, unpack
from rtcontrol.process import StopRequest, give_way

_IDLE_MS = 500


def _answer(policy: ChunkedPolicy, request: dict[str, Any]) -> dict[str, Any]:
    try:
        if request["reset"]:
            policy.reset()
        chunk = policy.predict(request["observation"], request["image"])
    except Fault as fault:
        return {"chunk": None, "failure": str(fault)}
    return {"chunk": chunk, "length": len(chunk)}


def _serve(
    socket: zmq.Socket[bytes], policy: ChunkedPolicy, description: Description, stop: StopRequest
) -> None:
    observation, image = blank_inputs(description)
    trial = {"observation": observation, "image": image, "reset": True}
    message: dict[str, Any] = {"length": policy.length}
    socket.send(pack(message), zmq.NOBLOCK)
    while not stop:
        if socket.poll(_IDLE_MS):
            message = _answer(policy, unpack(socket.recv()))
        elif "failure" in message:  # the robot may be armed again as soon as the policy is back
            message = _answer(policy, trial)
            del message["chunk"]
        else:
            continue
        socket.send(pack(message), zmq.NOBLOCK)


def main() -> None:
    stop = StopRequest()
    socket = zmq.Context().socket(zmq.PAIR)
    socket.setsockopt(zmq.LINGER, 0)
    socket.bind(sys.argv[1])
    while not socket.poll(_IDLE_MS):
        if stop:
            return
    start = unpack(socket.recv())
    description = Description(start["robot"])
    address = server_address(start["policy"])
    if not address:
        give_way()
    try:
        with open_policy(address or Path(start["policy"]), description) as policy:
            assert isinstance(policy, ChunkedPolicy)
            _serve(socket, policy, description, stop)
    except UserError as error:
        socket.send(pack({"failure": str(error)}), zmq.NOBLOCK)
        while not stop:  # its end would be reported in place of the cause
            socket.poll(_IDLE_MS)
    except zmq.Again:
        pass  # the control loop has gone


if __name__ == "__main__":
    main()
