"""The policy node's side of the watchdog: it shows that it lives, and learns when either of the two has not."""

from rtcontrol.config.values import Vector
from rtcontrol.control import events
from rtcontrol.control.machine import StateMachine
from rtcontrol.control.states import Mode
from rtcontrol.launcher import pulse as slot
from rtcontrol.launcher.pulse import Pulse


class Heartbeat:
    def __init__(self, pulse: Pulse, machine: StateMachine, stale_after: float) -> None:
        self._pulse = pulse
        self._slots = pulse.slots
        self._machine = machine
        self._stale_after = stale_after
        self._shown: tuple[Mode, str] | None = None
        self._shared_stop: Vector | None = None

    def beat(self, wall: float, now: float, missed_deadlines: int) -> None:
        """`wall` is the computer's time, and `now` the control loop's."""
        machine = self._machine
        if (stop := machine.stop_command) is not self._shared_stop:
            self._shared_stop = self._pulse.stop_command[:] = stop
        self._slots[slot.POLICY_BEAT] = wall
        self._slots[slot.GUARDED] = float(machine.armed or machine.hold.is_holding(now))
        self._slots[slot.MISSED_DEADLINES] = float(missed_deadlines)
        if modes := machine.modes:
            self._slots[slot.ROBOT_MODE] = float(modes.current.number if machine.armed else 0)
        shown = machine.mode, machine.reason
        if self._shown != shown:
            self._shown = shown
            self._pulse.show(*shown)

    def check(self, wall: float) -> events.Latch | None:
        """A fault, if we hung or the watchdog did. From then on the stop is ours to send again."""
        slots = self._slots
        trips = slots[slot.TRIPS]
        has_tripped = trips != slots[slot.TRIPS_SEEN]
        if not (self._machine.armed or has_tripped):
            return None
        silent_for = wall - slots[slot.POLICY_BEAT]
        if silent_for > self._stale_after:
            reason = f"the policy node hung for {silent_for * 1000:.0f} ms"
        elif wall - slots[slot.WATCHDOG_BEAT] > self._stale_after:
            reason = "the watchdog died or hung"
        elif has_tripped:
            reason = "the watchdog stopped the robot"
        else:
            return None
        held_seconds = max(0.0, wall - slots[slot.TRIPPED_AT]) if has_tripped else 0.0
        slots[slot.POLICY_BEAT] = wall  # first, or it would trip again at once
        slots[slot.TRIPS_SEEN] = trips
        return events.Latch(reason, held_seconds=held_seconds)
