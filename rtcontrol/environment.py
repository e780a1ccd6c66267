"""A simulated robot as a Gymnasium environment, through the tick that trains and deploys."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rtcontrol.actions.given_actions import as_vector
from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector32
from rtcontrol.control import events
from rtcontrol.control.machine import Output, StateMachine
from rtcontrol.control.options import LoopOptions
from rtcontrol.control.recorder import Recorder
from rtcontrol.control.states import State
from rtcontrol.control.step import Outcome, Session
from rtcontrol.control.stepper import Moment, Stepper
from rtcontrol.control.transmitter import between_ticks
from rtcontrol.errors import RunError, UserError, unknown
from rtcontrol.faults import CodeFault, Fault
from rtcontrol.policies.action_source import ActionSource, Proposal, Situation
from rtcontrol.policies.lasting import LastingActions
from rtcontrol.sensing.images import FrameStack
from rtcontrol.sensing.readings import Readings
from rtcontrol.simulation.periods import simulate_period
from rtcontrol.simulation.simulated_robot import SimulatedRobot
from rtcontrol.tasks.built_in import load_judge
from rtcontrol.tasks.guard import GuardedTask

_LARGEST = float(np.finfo(np.float32).max)


class _Given(ActionSource):
    action: Vector32

    def propose(self, situation: Situation) -> Proposal:
        return Proposal(self.action)


class RobotEnv(gymnasium.Env[Any, Any]):
    def __init__(self, description: Description, render_mode: str | None = None) -> None:
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": description.robot.rate_hz}
        if render_mode not in (None, "rgb_array"):
            raise UserError(unknown("render_mode", render_mode, ["rgb_array"]))
        self.render_mode = render_mode
        self.dt = description.robot.period
        self._description = description.changed({"safety.blend_seconds": 0})
        self._spaces = description.spaces
        self._simulator = SimulatedRobot(self._description, 0, films=bool(render_mode))
        self._task = GuardedTask(load_judge(description.robot))
        self._given = _Given()
        self._source = LastingActions(self._given, description, self._task)
        self._moment: Moment | None = None
        self._is_closed = False

        x = spaces.Box(-_LARGEST, _LARGEST, (self._spaces.observation_size,), np.float32)
        shape = self._spaces.image_shape
        self.observation_space = (
            spaces.Dict(observation=x, image=spaces.Box(0, 255, shape, np.uint8)) if shape else x
        )
        size = self._spaces.continuous_size
        choices = self._spaces.choices
        parts: dict[str, spaces.Space[Any]] = (
            {"continuous": spaces.Box(-1, 1, (size,), np.float32)} if size else {}
        )
        if choices:
            parts["choices"] = (
                spaces.MultiDiscrete(list(choices)) if len(choices) > 1 else spaces.Discrete(choices[0])
            )
        self.action_space = spaces.Dict(parts) if len(parts) > 1 else next(iter(parts.values()))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        description = self._description
        simulator = self._simulator
        levels = self._task.levels
        level = (options or {}).get("level", description.robot.curriculum.level)
        if level not in (None, *levels):
            raise UserError(unknown("level", level, levels))
        self._recorder = Recorder(Session.begin(description, 0, description.robot.name), 0, None)
        options_of_loop = LoopOptions(time_limit=True, simulated=True)
        self._machine = StateMachine(description, options_of_loop)
        self._readings = Readings(description.robot, description.layout, description.images)
        self._stepper = stepper = Stepper(
            description,
            self._task,
            self._source,
            self._readings,
            self._recorder,
            options_of_loop,
            self._machine,
            self._submit,
        )
        stepper.curriculum.level = (
            levels.index(level) if level else int(self.np_random.integers(len(levels) or 1))
        )
        simulator.reset(
            stepper.curriculum.level, int(self.np_random.integers(2**32)) if seed is None else seed
        )
        self._frames = FrameStack(self._spaces.frames)
        self._ticks = 0
        for sensor, reading in simulator.advance(0).items():
            self._readings.store_simulated(sensor, reading, 0.0)
        while self._readings.silence(self._ticks * self.dt):  # a first message was dropped
            self._simulate_period()
        now = self._ticks * self.dt
        # The simulator has been reset already, so the machine has no stage to wait in.
        self._submit(events.Arm(not_ready=None), now)
        self._submit(events.Reset(by_simulator=False), now)
        try:
            stepper.inspect(now)
            self._submit(events.Done(State.STARTING), now)
            stepper.begin()
            self._moment = stepper.sense(now, after_gap=False)
        except Fault as fault:
            raise RunError(f"the episode cannot begin: {fault}") from None
        return self._observation(self._moment), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        moment = self._moment
        if moment is None:
            raise gymnasium.error.ResetNeeded("no episode is under way: call reset")
        if (vector := as_vector(self._spaces, action)) is None:
            raise UserError(f"the action {action!r:.60} is not in {self.action_space}")
        stepper = self._stepper
        self._given.action = vector
        reward = 0.0
        began = self._ticks
        self._moment = None
        try:
            while True:
                stepper.respond(moment)
                while not self._simulate_period():
                    pass
                moment = stepper.sense(self._ticks * self.dt, after_gap=False)
                stepper.complete(moment)
                step = self._recorder.newest
                assert step
                reward += step.reward
                if moment.ending or not self._source.goes_on(moment.sensors):
                    break
        except CodeFault as fault:
            raise RunError(str(fault)) from None
        except Fault as fault:
            return (
                self._observation(moment),
                reward,
                False,
                True,
                {"duration": self._ticks - began, "is_success": False, "fault": str(fault)},
            )
        self._moment = None if moment.ending else moment
        info = {"duration": self._ticks - began, "is_success": step.outcome is Outcome.SUCCESS}
        return self._observation(moment), reward, step.terminated, step.truncated, info

    def render(self) -> Any:
        return self._simulator.picture() if self.render_mode else None

    def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self._simulator.close()

    def _submit(self, event: events.Event, now: float) -> Output:
        output = self._machine.update(event, now)
        if output.setpoint is not None and output.command is not None:
            self._simulator.send(output.setpoint, self._simulator.time)
        elif output.setpoint is not None:
            self._simulator.stream(output.setpoint)
        return output

    def _between_ticks(self, now: float) -> None:
        self._submit(between_ticks(self._description, self._readings, None, now), now)

    def _simulate_period(self) -> bool:
        """False if the tick was lost with its sensor's message."""
        simulator = self._simulator
        self._ticks += 1
        meanwhile = self._between_ticks if self._machine.transmitter.works_between_ticks else None
        readings = simulate_period(simulator, self._readings, self._ticks * self.dt, meanwhile)
        return not simulator.loses_tick(readings)

    def _observation(self, moment: Moment) -> Any:
        frame = self._readings.frame
        if frame is None or self._spaces.frame is None:
            return moment.observation.copy()
        return {"observation": moment.observation.copy(), "image": self._frames.push(frame)}
