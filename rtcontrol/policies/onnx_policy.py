"""A policy from an ONNX file, ours or anyone's."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rtcontrol.config.schema import PolicyInterface
from rtcontrol.config.spaces import Spaces
from rtcontrol.config.values import Indices, Pixels, Vector32
from rtcontrol.errors import UserError, unknown
from rtcontrol.onnx_session import CPU, BoundCall, open_session
from rtcontrol.policies.named_inputs import NamedInputs
from rtcontrol.policies.onnx_files import external_files
from rtcontrol.policies.runtime import FixedPolicy, amend_past, by_ticks
from rtcontrol.policies.update import NEXT_PAST, PAST

_DTYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(float16)": np.float16}
_COUNTER_DTYPES = {
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
    "tensor(int32)": np.int32,
    "tensor(int64)": np.int64,
}


def open_file(path: Path, provider: str = CPU) -> Any:
    try:
        return open_session(path, provider)
    except UserError:  # the provider's fault, and not the file's
        raise
    except Exception as error:  # ONNX Runtime's errors share no base class
        if absent := [file for file in external_files(path) if not file.is_file()]:
            raise UserError(f"{path} keeps its weights in {absent[0]}: copy that file beside it") from None
        cause = str(error).rpartition("failed:")[2].strip()
        raise UserError(
            f"{path} is not a whole ONNX policy ({cause:.300}): export or copy it again"
        ) from None


class Wiring(NamedTuple):
    """What feeds a graph's inputs, and which of its outputs are read."""

    cuts: dict[str, Indices]
    """The places in x that each input takes."""
    shapes: dict[str, tuple[int, ...]]
    image: str | None
    counters: list[str]
    state: dict[str, str]
    action: str


class OnnxPolicy(FixedPolicy):
    def __init__(
        self,
        path: Path,
        spaces: Spaces,
        interface: PolicyInterface,
        provider: str,
        named: NamedInputs | None = None,
    ) -> None:
        session = open_file(path, provider)
        inputs = {port.name: port for port in session.get_inputs()}
        outputs = {port.name: port for port in session.get_outputs()}
        cuts = dict(named.cuts) if named else {}
        try:
            images = _take_image(inputs, spaces.image_shape) if spaces.image_shape else {}
            counters = {name: _take_counter(inputs, name) for name in (named.counters if named else ())}
            for name, port in inputs.items():
                if port.type not in _DTYPES:
                    raise ValueError(
                        f"its input '{name}' is a {port.type}, and only floats can be fed. "
                        f"If it counts ticks, say `policy.inputs: {{{name}: tick}}`"
                    )
            pairs = {
                _named(inputs, name, "policy.state").name: _named(outputs, following, "policy.state").name
                for name, following in interface.state.items()
            }
            free_inputs = {name: port for name, port in inputs.items() if name not in pairs}
            free_outputs = {name: port for name, port in outputs.items() if name not in pairs.values()}
            for name, places in cuts.items():
                _check_cut(_named(free_inputs, name, "policy.inputs"), len(places))
                del free_inputs[name]
            sizes = {name: len(places) for name, places in cuts.items()}
            size = spaces.observation_size
            whole = None
            # Beside named inputs, one that is left over takes all of x if it fits, and is otherwise state.
            if interface.input or not cuts or _fitting(free_inputs, size, open_ended=False):
                whole = _find(free_inputs, interface.input, size, "input", "observation").name
                sizes[whole] = size
                del free_inputs[whole]
            if interface.output is None and "actions" in free_outputs and "joint_pos" in free_outputs:
                interface = interface.model_copy(update={"output": "actions"})  # beside a reference motion
            action = _find(free_outputs, interface.output, spaces.action_size, "output", "action")
            del free_outputs[action.name]
            for name, port in free_inputs.items():
                pairs[name] = free_outputs.pop(_state_output(port, free_outputs)).name
        except ValueError as error:
            raise UserError(f"{path} does not fit the robot: {error}") from None
        feed = images | counters
        for name in (*pairs, *sizes):
            feed[name] = np.zeros(_shape(inputs[name], sizes.get(name)), _DTYPES[inputs[name].type])
        self._past = feed[PAST] if interface.state == {PAST: NEXT_PAST} else None
        self._images = list(images.values())
        wanted = [action.name, *pairs.values()]
        # A graph may leave its outputs' shapes open, so one run shows them.
        results = dict(zip(wanted, map(np.array, session.run(wanted, feed)), strict=True))
        self._call = BoundCall(session, feed, results)
        self._observation = feed[whole].reshape(-1) if whole else np.zeros(size, np.float32)
        self._cuts = [(feed[name].reshape(-1), places) for name, places in cuts.items()]
        self._counters = list(counters.values())
        self._count = named.ticks if named else range(1)
        self._ticks = 0
        self._has_named_inputs = bool(cuts or counters)
        self._action = by_ticks(results[action.name], spaces.action_size)
        self._state = [(feed[name], results[following]) for name, following in pairs.items()]
        self.wiring = Wiring(
            cuts | ({whole: np.arange(size)} if whole else {}),
            {name: array.shape for name, array in feed.items()},
            next(iter(images), None),
            list(counters),
            pairs,
            action.name,
        )

    def reset(self) -> None:
        self._ticks = 0
        for present, _ in self._state:
            present.fill(0)

    def amend(self, action: Vector32) -> None:
        if self._past is not None:
            amend_past(self._past, action)

    def warm(self) -> None:
        self._call.run()

    def act(self, observation: Vector32, image: Pixels | None = None) -> Vector32:
        for place in self._images:
            place[0] = image
        self._observation[:] = observation
        if self._has_named_inputs:
            self._feed_named_inputs(observation)
        self._call.run()
        for present, following in self._state:
            present[...] = following
        return self._action.astype(np.float32)

    def _feed_named_inputs(self, observation: Vector32) -> None:
        for array, places in self._cuts:
            array[:] = observation[places]
        for array in self._counters:
            array.fill(min(self._count.start + self._ticks, self._count.stop - 1))
        self._ticks += 1


def _take_counter(inputs: dict[str, Any], name: str) -> Any:
    """Remove an input that counts ticks from `inputs`, and return an array for it."""
    port = _named(inputs, name, "policy.inputs")
    if port.type not in _COUNTER_DTYPES or math.prod(_shape(port)) != 1:
        raise ValueError(f"policy.inputs.{name}: a tick is one number, not a {port.type} {_shape(port)}")
    del inputs[name]
    return np.zeros(_shape(port) if port.shape else (), _COUNTER_DTYPES[port.type])


def _check_cut(port: Any, size: int) -> None:
    if math.prod(_shape(port, size)) != size:
        raise ValueError(
            f"policy.inputs.{port.name}: its terms have {size} values, but the input is {_shape(port)}"
        )


def _take_image(inputs: dict[str, Any], shape: tuple[int, ...]) -> dict[str, Any]:
    """Remove the image's input from `inputs`, and return an array for it."""
    for name, port in inputs.items():
        if port.type == "tensor(uint8)" and _shape(port) == [1, *shape]:
            del inputs[name]
            return {name: np.zeros((1, *shape), np.uint8)}
    raise ValueError(
        f"the robot's image needs a uint8 input {[1, *shape]}, but the policy's are {_listed(inputs)}"
    )


def _shape(port: Any, size: int | None = None) -> list[int]:
    """A port's shape for a batch of one. A last dimension that the graph leaves open takes `size`."""
    shape = [length if isinstance(length, int) else 1 for length in port.shape or [None, None]]
    if size and not (port.shape and isinstance(port.shape[-1], int)):
        shape[-1] = size
    return shape


def _listed(ports: dict[str, Any]) -> str:
    return ", ".join(f"'{name}' {_shape(port)}" for name, port in ports.items()) or "none"


def _named(ports: dict[str, Any], name: str, key: str) -> Any:
    if name not in ports:
        raise ValueError(f"{key}: {unknown('name', name, ports)}")
    return ports[name]


def _fitting(ports: dict[str, Any], size: int, open_ended: bool = True) -> list[Any]:
    return [port for port in ports.values() if math.prod(_shape(port, size if open_ended else None)) == size]


def _find(ports: dict[str, Any], name: str | None, size: int, kind: str, role: str) -> Any:
    if name:
        ports = {name: _named(ports, name, f"policy.{kind}")}
    fitting = _fitting(ports, size)
    if kind == "output" and not fitting:  # a chunk has a row for each tick
        fitting = [port for port in ports.values() if _shape(port, size)[-1] == size]
    if not fitting:
        raise ValueError(
            f"the robot's {role} has {size} values, but the policy's {kind}s are {_listed(ports)}"
            + (". Say what feeds each in `policy.inputs`" if kind == "input" and len(ports) > 1 else "")
        )
    if len(fitting) > 1:
        raise ValueError(f"the {role} could be any of {_listed(ports)}: name it in policy.{kind}")
    return fitting[0]


def _state_output(port: Any, outputs: dict[str, Any]) -> str:
    fitting = [name for name, output in outputs.items() if _shape(output) == _shape(port)]
    if len(fitting) != 1 or math.prod(_shape(port)) == 1:  # one number matches a critic's value by chance
        raise ValueError(
            f"its input '{port.name}' {_shape(port)} is not the observation. If terms or a tick counter feed "
            "it, say so in `policy.inputs`. If it is recurrent state, pair it "
            f"with its output, as in `policy.state: {{{port.name}: OUTPUT}}`. Outputs left: {_listed(outputs)}"
        )
    return fitting[0]
