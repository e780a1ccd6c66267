"""What an update says about itself."""

from collections.abc import Callable

from torch import Tensor

Report = dict[str, Tensor | Callable[[], Tensor]]
"""Metrics by name. A function is called only when metrics are read, which is once in many updates.

Names that start with `loss/` are tensors, and are watched for NaN.
"""


def summarize(report: Report) -> dict[str, float]:
    """Numbers on the host. A batch of values becomes its mean, minimum and maximum."""
    metrics = {}
    for name, entry in report.items():
        value = entry if isinstance(entry, Tensor) else entry()
        if value.dim() == 0:
            metrics[name] = value.item()
        else:
            metrics[f"{name}_mean"] = value.mean().item()
            metrics[f"{name}_min"] = value.min().item()
            metrics[f"{name}_max"] = value.max().item()
    return metrics
