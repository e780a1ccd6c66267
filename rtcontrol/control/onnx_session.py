"""ONNX Runtime, set up for a control loop."""

from pathlib import Path

import onnxruntime

from rtcontrol.errors import UserError, unknown

CPU = "CPUExecutionProvider"


def check_provider(provider: str) -> None:
    """ONNX Runtime itself would fall back to the CPU without a word."""
    # The Azure provider calls web services, which is no way to run a policy.
    usable = set(onnxruntime.get_available_providers()) - {"AzureExecutionProvider"}
    if provider not in usable:
        raise UserError(f"realtime.provider: {unknown('execution provider', provider, usable)}")


def open_session(graph: bytes | Path, provider: str = CPU) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # more threads would spin between ticks
    options.log_severity_level = 4  # failures reach the user as our own errors
    source = graph if isinstance(graph, bytes) else str(graph)
    return onnxruntime.InferenceSession(source, options, providers=list(dict.fromkeys((provider, CPU))))
