"""Opening whatever POLICY stands for."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from rtcontrol.config.assets import builtin_models
from rtcontrol.config.description import Description
from rtcontrol.config.schema.base import SERVER_DIGEST
from rtcontrol.errors import UserError
from rtcontrol.extras import require
from rtcontrol.policies.action_source import ActionSource
from rtcontrol.policies.chunks.player import ChunkPlayer
from rtcontrol.policies.chunks.policy import ChunkedPolicy
from rtcontrol.policies.chunks.predictor import StatedLatency
from rtcontrol.policies.corrected import Corrected, CorrectedPolicy
from rtcontrol.policies.from_runtime import FromRuntime
from rtcontrol.policies.onnx_files import external_files
from rtcontrol.policies.policy_file import is_torchscript, load_policy
from rtcontrol.policies.runtime import PolicyRuntime
from rtcontrol.policies.server.address import ServerAddress, server_address
from rtcontrol.vision.encoder import digest_of


@contextlib.contextmanager
def open_policy(source: Path | ServerAddress, description: Description) -> Iterator[PolicyRuntime]:
    """A policy that has been proved to run. Its calls block, and one that gives chunks is a `ChunkedPolicy`."""
    if isinstance(source, ServerAddress):
        require("servers", "a policy on a server")
        from rtcontrol.policies.server.client import PolicyServer

        with contextlib.closing(PolicyServer(source, description)) as server:
            server.prove()
            yield server
    elif description.has_base:
        with open_base(description) as base:
            yield CorrectedPolicy(base, load_policy(source, description), description)
    else:
        yield load_policy(source, description)


def open_base(description: Description) -> contextlib.AbstractContextManager[PolicyRuntime]:
    assert description.base
    return open_policy(find_base(description), description.base)


def find_base(description: Description) -> Path | ServerAddress:
    """Where the base of a correction is. It is refused unless it is the one that was corrected."""
    base = description.robot.base
    if base.policy is None:
        wanted = "ws://HOST:PORT" if base.digest == SERVER_DIGEST else "FILE"
        raise UserError(
            f"this policy corrects another, which it does not hold: add --set base.policy={wanted}"
        )
    source = server_address(base.policy) or builtin_models().get(base.policy) or Path(base.policy)
    # A server may well serve what was a file, and nothing can tell.
    if isinstance(source, Path) and base.digest not in (SERVER_DIGEST, digest_of_base(source)):
        raise UserError(f"base.policy: {source} is not the policy that this correction was learned for")
    return source


def digest_of_base(source: Path | ServerAddress) -> str:
    if isinstance(source, ServerAddress):
        return SERVER_DIGEST
    try:
        return digest_of(b"".join(file.read_bytes() for file in (source, *_weights_beside(source))))
    except OSError as error:
        raise UserError(f"cannot read the base policy {source}: {error.strerror}") from None


def as_source(policy: PolicyRuntime, description: Description) -> ActionSource:
    """For a loop whose clock stands still while a policy works."""
    if isinstance(policy, CorrectedPolicy):
        assert description.base
        base = as_source(policy.base, description.base)
        return Corrected(base, as_source(policy.correction, description), description)
    if isinstance(policy, ChunkedPolicy):
        return ChunkPlayer(StatedLatency(policy, description), description)
    return FromRuntime(policy, description.spaces)


def load_mode_policy(path: Path, description: Description) -> PolicyRuntime:
    """One that a mode names, and that runs within the tick."""
    if description.has_base:
        raise UserError(
            f"{path} corrects another policy: name the file that `rtcontrol export` makes of both"
        )
    policy = load_policy(path, description)
    if isinstance(policy, ChunkedPolicy):
        raise UserError(
            f"{path} gives chunks, as only the policy that is deployed may: deploy it, and name the others in its modes"
        )
    return policy


def _weights_beside(policy: Path) -> list[Path]:
    return [] if is_torchscript(policy) else sorted(external_files(policy))
