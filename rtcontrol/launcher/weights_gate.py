"""The only way from the link to the policy node. It keeps the last weights that passed, for a resume."""

from collections.abc import Callable

from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector32
from rtcontrol.link import wire
from rtcontrol.policies.freeze import freeze
from rtcontrol.policies.update import PolicyUpdate
from rtcontrol.policies.update_check import RefusedUpdateError, UpdateCheck
from rtcontrol.runs.files import write_atomically
from rtcontrol.runs.folder import RunFolder

_KEEP_SECONDS = 15.0


class WeightsGate:
    def __init__(
        self,
        description: Description,
        run: RunFolder,
        keeps: bool,
        deliver: Callable[[PolicyUpdate], None],
        notify: Callable[[str], None],
    ) -> None:
        """`keeps`: whether to write the weights and the policy file, as no learner does in this folder."""
        self._run = run
        self._keeps = keeps
        self._deliver = deliver
        self._notify = notify
        self._check = UpdateCheck(description)
        self._unsaved: PolicyUpdate | None = None
        self._next_keep = 0.0
        self._last_refusal = ""
        self.refused = 0
        # Kept weights are of unknown age, so a robot with a limit on their age waits for new ones.
        if run.kept_update_file.exists() and description.robot.safety.max_weights_age_seconds is None:
            self._restore()

    @property
    def version(self) -> int:
        return self._check.version

    def observe(self, observation: Vector32) -> None:
        self._check.recent_observation = observation

    def pass_on(self, update: PolicyUpdate, now: float) -> None:
        if update.version == self.version:  # sent again on a new connection
            return
        try:
            self._check.accept(update)
        except RefusedUpdateError as error:
            self.refused += 1
            if str(error) != self._last_refusal:
                self._last_refusal = str(error)
                self._notify(f"refused weights version {update.version}, and kept the old ones: {error}")
            return
        self._deliver(update)
        self._unsaved = update
        self._last_refusal = ""
        if now >= self._next_keep:
            self._next_keep = now + _KEEP_SECONDS
            self.keep()

    def keep(self) -> None:
        update = self._unsaved
        self._unsaved = None
        if not (self._keeps and update and update.graph):
            return
        write_atomically(self._run.kept_update_file, wire.encode_update(update, with_graph=True))
        try:
            model, _ = freeze(update.graph, update, self._run.settings().known_robot)
        except Exception as error:  # a graph can run and still not freeze, and that must not end the log
            self._notify(f"cannot make policy.onnx from the learner's graph: {error!s:.200}")
        else:
            write_atomically(self._run.policy_file, model)

    def _restore(self) -> None:
        try:
            message, payload = wire.decode(self._run.kept_update_file.read_bytes())
            if not isinstance(message, wire.Weights):
                raise wire.WireError("it holds no weights")
            update = wire.decode_update(message, payload)
            self._check.accept(update)
        except (wire.WireError, RefusedUpdateError) as error:
            self._notify(f"{self._run.kept_update_file} is of no use ({error}): waiting for the learner")
        else:
            self._deliver(update)
