"""Which mode a gamepad's buttons ask for."""

from collections.abc import Sequence

from rtcontrol.actions.modes import ModeTable, RobotMode


class ModeButtons:
    def __init__(self, modes: ModeTable) -> None:
        self._chords = {
            mode: mode.settings.buttons for mode in modes.by_name.values() if mode.settings.buttons
        }
        # Buttons that are down in the first message were not pressed just now, and may only let the robot sink.
        self._held: list[RobotMode] = [mode for mode in self._chords if not mode.is_damping]

    @property
    def are_stated(self) -> bool:
        return bool(self._chords)

    def hear(self, buttons: Sequence[int]) -> str | None:
        """The mode whose buttons have just come down. Where several are held, only damping counts."""
        down = {number for number, value in enumerate(buttons) if value}
        before = self._held
        self._held = [mode for mode, chord in self._chords.items() if down.issuperset(chord)]
        for mode in self._held:
            if mode not in before and (mode.is_damping or len(self._held) == 1):
                return mode.name
        return None
