"""A node's parameter services, for values that are fixed while it runs."""

from functools import cache
from typing import Any

from rcl_interfaces import srv
from rcl_interfaces.msg import ParameterDescriptor, ParameterValue, SetParametersResult
from rclpy.parameter import Parameter

from rtcontrol.config.json_schema import whole_robot_schema
from rtcontrol.config.loading import Values
from rtcontrol.config.ros_parameters import meaning
from rtcontrol.launcher.run_options import OPTIONS
from rtcontrol.ros.node import Spinner

_READ_ONLY = "parameters are fixed for a run: start it again with -p or a parameter file"
_schema = cache(whole_robot_schema)


class ParameterServices:
    """rclpy's own are tied to the node that holds them, and these answer for a node in another process."""

    def __init__(self, spinner: Spinner, node_name: str, parameters: Values) -> None:
        self._parameters = parameters
        spinner.offer(srv.ListParameters, f"{node_name}/list_parameters", self._list)
        spinner.offer(srv.GetParameters, f"{node_name}/get_parameters", self._get)
        spinner.offer(srv.GetParameterTypes, f"{node_name}/get_parameter_types", self._get_types)
        spinner.offer(srv.DescribeParameters, f"{node_name}/describe_parameters", self._describe)
        spinner.offer(srv.SetParameters, f"{node_name}/set_parameters", self._set)
        spinner.offer(srv.SetParametersAtomically, f"{node_name}/set_parameters_atomically", self._set_all)

    def _value(self, name: str) -> ParameterValue:
        """An unknown name is `not set`."""
        return Parameter(name, value=self._parameters.get(name)).get_parameter_value()

    def _list(self, request: Any, response: Any) -> None:
        def is_asked_for(name: str) -> bool:
            starts = [f"{prefix}." for prefix in request.prefixes] or [""]
            rests = [name.removeprefix(start) for start in starts if name.startswith(start)]
            is_within_depth = any(not request.depth or rest.count(".") < request.depth for rest in rests)
            return is_within_depth or name in request.prefixes

        names = list(filter(is_asked_for, self._parameters))
        response.result.names = names
        response.result.prefixes = sorted({name.rpartition(".")[0] for name in names} - {""})

    def _get(self, request: Any, response: Any) -> None:
        response.values = list(map(self._value, request.names))

    def _get_types(self, request: Any, response: Any) -> None:
        response.types = [self._value(name).type for name in request.names]

    def _describe(self, request: Any, response: Any) -> None:
        response.descriptors = [
            ParameterDescriptor(
                name=name,
                type=self._value(name).type,
                description=meaning(name, _schema()) or (OPTIONS[name].meaning if name in OPTIONS else ""),
                read_only=True,
            )
            for name in request.names
        ]

    def _set(self, request: Any, response: Any) -> None:
        response.results = [SetParametersResult(reason=_READ_ONLY) for _ in request.parameters]

    def _set_all(self, request: Any, response: Any) -> None:
        response.result = SetParametersResult(reason=_READ_ONLY)
