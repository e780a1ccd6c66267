"""Opening whatever POLICY stands for."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from rtcontrol.config.description import Description
from rtcontrol.errors import UserError
from rtcontrol.extras import require
from rtcontrol.policies.chunks.policy import ChunkedPolicy
from rtcontrol.policies.policy_file import load_policy
from rtcontrol.policies.runtime import PolicyRuntime
from rtcontrol.policies.server.address import ServerAddress


@contextlib.contextmanager
def open_policy(source: Path | ServerAddress, description: Description) -> Iterator[PolicyRuntime]:
    """A policy that has been proved to run. Its calls block, and one that gives chunks is a `ChunkedPolicy`."""
    if isinstance(source, Path):
        yield load_policy(source, description)
        return
    require("servers", "a policy on a server")
    from rtcontrol.policies.server.client import PolicyServer

    with contextlib.closing(PolicyServer(source, description)) as server:
        server.prove()
        yield server


def load_mode_policy(path: Path, description: Description) -> PolicyRuntime:
    """One that a mode names, and that runs within the tick."""
    policy = load_policy(path, description)
    if isinstance(policy, ChunkedPolicy):
        raise UserError(
            f"{path} gives chunks, as only the policy that is deployed may: deploy it, and name the others in its modes"
        )
    return policy
