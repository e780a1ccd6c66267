"""ONNX Runtime, set up for a control loop."""

from pathlib import Path
from typing import Any

import onnxruntime
from numpy.typing import NDArray

from rtcontrol.errors import UserError, unknown

Arrays = dict[str, NDArray[Any]]
CPU = "CPUExecutionProvider"


def check_provider(provider: str) -> None:
    """ONNX Runtime itself would fall back to the CPU without a word."""
    # The Azure provider calls web services, which is no way to run a policy.
    usable = set(onnxruntime.get_available_providers()) - {"AzureExecutionProvider"}
    if provider not in usable:
        raise UserError(f"realtime.provider: {unknown('execution provider', provider, usable)}")
    if provider != CPU:  # being listed says only that it was compiled in
        try:
            open_session(_trial_graph(), provider)
        except UserError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise _not_loaded(provider, f" ({str(error).strip():.300})") from None


def open_session(graph: bytes | Path, provider: str = CPU) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # more threads would spin between ticks
    options.log_severity_level = 4  # failures reach the user as our own errors
    options.add_session_config_entry("session.disable_prepacking", "1")  # packing pays only for batches
    source = graph if isinstance(graph, bytes) else str(graph)
    providers = list(dict.fromkeys((provider, CPU)))
    session = onnxruntime.InferenceSession(source, options, providers=providers, enable_fallback=False)
    if provider not in session.get_providers():  # a missing library is only logged
        raise _not_loaded(provider)
    session.disable_fallback()  # old versions ignore the argument
    return session


def _not_loaded(provider: str, cause: str = "") -> UserError:
    return UserError(
        f"realtime.provider: {provider} does not load{cause}. Install the driver and the libraries that "
        f"ONNX Runtime {onnxruntime.__version__} needs for it, or choose {CPU}"
    )


def _trial_graph() -> bytes:
    from onnx import TensorProto, helper

    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 1]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "trial", [x], [y])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    return bytes(model.SerializeToString())


class BoundCall:
    """One call of a graph, over arrays that stay in place. Fill the inputs, `run`, and read the outputs."""

    def __init__(self, session: onnxruntime.InferenceSession, inputs: Arrays, outputs: Arrays) -> None:
        self._session = session
        self._binding = session.io_binding()
        self._arrays = dict(outputs)  # ONNX Runtime only points at them
        self.bind(inputs)
        for name, array in outputs.items():
            self._binding.bind_output(name, "cpu", 0, array.dtype.type, array.shape, array.ctypes.data)
        # An accelerator takes its copy of an input when that is bound.
        self._bound_each_run = {} if session.get_providers()[0] == CPU else inputs

    def bind(self, inputs: Arrays) -> None:
        for name, array in inputs.items():
            self._binding.bind_cpu_input(name, array)
        self._arrays.update(inputs)

    def run(self) -> None:
        if self._bound_each_run:
            self.bind(self._bound_each_run)
        self._session.run_with_iobinding(self._binding)
