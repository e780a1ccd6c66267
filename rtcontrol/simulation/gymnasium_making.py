"""Making a user's Gymnasium environment, and saying what to do when it fails."""

import contextlib
import inspect
import os
import sys
import traceback
import warnings
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from typing import Any

import gymnasium
from gymnasium.wrappers import OrderEnforcing, TimeLimit

from rtcontrol.errors import UserError
from rtcontrol.simulation.opengl import working_back_end
from rtcontrol.simulation.viewer import has_display
from rtcontrol.tasks.user_code import FAILURES, describe_failure

_WINDOW_LIBRARIES = ("glfw", "pygame", "pyglet", "_tkinter")
_INTERFACE = (
    "Gymnasium's reset(self, *, seed=None, options=None) returns (observation, info), and its step(self, action) "
    "returns (observation, reward, terminated, truncated, info), where info is a dict. Change the environment to that"
)
_OLD_GYM = (
    "If it was written for the package gym, install shimmy, and give gymnasium.register a function that returns "
    "shimmy.GymV21CompatibilityV0(env=YourEnv()), or GymV26CompatibilityV0 if its step() returns five values"
)


class WrongInterfaceError(Exception):
    """`reset` or `step` is not Gymnasium's."""


def make(name: str, stated: Mapping[str, Any], render_mode: str | None = None) -> gymnasium.Env[Any, Any]:
    """`stated` is the robot file's `sim.gymnasium_options`."""
    options: dict[str, Any] = {"disable_env_checker": True, **stated}
    if render_mode:
        options["render_mode"] = render_mode
    _prepare_drawing(name, films=options.get("render_mode") == "rgb_array")
    try:
        env = gymnasium.Wrapper[Any, Any, Any, Any](gymnasium.make(name, **options))
        # Beneath the wrappers that `make` adds, which would fail first, and in words of their own.
        holder = env
        while isinstance(holder.env, TimeLimit | OrderEnforcing):
            holder = holder.env
        holder.env = _InterfaceCheck(holder.env)
    except FAILURES as error:
        advice = f"\n{_OLD_GYM}" if "gym" in sys.modules else ""
        if stated:
            advice += f"\nCheck sim.gymnasium_options, which gave it: {', '.join(stated)}"
        raise UserError(f"cannot make the Gymnasium environment '{name}': {explain(error)}{advice}") from None
    return env.env


def close(env: gymnasium.Env[Any, Any]) -> None:
    """A failure is only told, since the run's files have yet to be finished."""
    try:
        env.close()
    except FAILURES as error:
        warnings.warn(f"the Gymnasium environment failed to close: {explain(error)}", stacklevel=1)


@contextlib.contextmanager
def inspected(name: str, options: Mapping[str, Any]) -> Iterator[gymnasium.Env[Any, Any]]:
    """An environment whose attributes are about to be read, which runs its code too."""
    env = make(name, options)
    try:
        yield env
    except UserError:
        raise
    except FAILURES as error:
        raise UserError(f"cannot read the spaces and the dt of '{name}': {explain(error)}") from None
    finally:
        close(env)


def explain(error: BaseException) -> str:
    if isinstance(error, WrongInterfaceError):
        return f"{error}. {_INTERFACE}"
    functions = [frame.name for frame in traceback.extract_tb(error.__traceback__)]
    was_drawing = "render" in functions or type(error).__module__.partition(".")[0] in _WINDOW_LIBRARIES
    if was_drawing and not has_display() and not isinstance(error, gymnasium.error.DependencyNotInstalled):
        return (
            f"{describe_failure(error)}\nIt was drawing, and there is no screen. Make it without "
            'render_mode="human", or put `xvfb-run -a` before the command. To draw without a window, MuJoCo needs '
            "the package libegl1 or libosmesa6"
        )
    return describe_failure(error)


def _prepare_drawing(name: str, films: bool) -> None:
    """MuJoCo draws through a window unless MUJOCO_GL says otherwise, and reads that as it is imported."""
    entry_point = str(getattr(gymnasium.registry.get(name), "entry_point", ""))
    if films and "mujoco" in entry_point:
        os.environ["MUJOCO_GL"] = working_back_end()
    if has_display():
        return
    # GLFW only warns that it has no screen, and aborts the process at the next call.
    warnings.filterwarnings("error", module="glfw")
    may_draw_unasked = not entry_point.startswith("gymnasium.")
    if may_draw_unasked and "MUJOCO_GL" not in os.environ and find_spec("mujoco"):
        with contextlib.suppress(UserError):  # most environments never draw
            os.environ["MUJOCO_GL"] = working_back_end()


class _InterfaceCheck(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env)
        try:
            inspect.signature(env.reset).bind(seed=0, options=None)
        except TypeError:
            raise WrongInterfaceError("its reset() does not take `seed` and `options`") from None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        return _checked("reset", self.env.reset(seed=seed, options=options), 2)

    def step(self, action: Any) -> Any:
        return _checked("step", self.env.step(action), 5)


def _checked(method: str, result: Any, count: int) -> Any:
    if not isinstance(result, tuple | list):
        raise WrongInterfaceError(
            f"its {method}() returns one {type(result).__name__}, and not {count} values"
        )
    if len(result) != count:
        raise WrongInterfaceError(f"its {method}() returns {len(result)} values, and not {count}")
    return result
