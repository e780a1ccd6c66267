"""What a base policy earns alone: the mean return of the episodes before any noise or correction is added."""

from dataclasses import dataclass
from statistics import fmean
from typing import Any

from rtcontrol.control.step import Outcome, Records


@dataclass
class _Episode:
    blended_in: bool
    earned: float = 0.0
    taken_over: bool = False


class BaseScore:
    def __init__(self, steps: int) -> None:
        """An episode counts if it ends within the run's first `steps`."""
        self._steps = steps
        self._open: dict[int, _Episode] = {}
        self._whole: list[_Episode] = []

    def add(self, session: int, records: Records, earlier_steps: int) -> None:
        for step in records[: max(0, self._steps - earlier_steps)]:
            episode = self._open.setdefault(session, _Episode(blended_in=not step["learnable"]))
            episode.earned += float(step["reward"])
            episode.taken_over |= bool(step["by_person"])
            if step["terminated"] or step["truncated"]:
                del self._open[session]
                if step["outcome"] != Outcome.CUT and not episode.taken_over:
                    self._whole.append(episode)

    def status(self) -> dict[str, Any]:
        """Blending in costs reward, so such an episode counts only on a robot that begins every one so."""
        counted = [episode for episode in self._whole if not episode.blended_in] or self._whole
        if not counted:
            return {}
        return {"base_return": round(fmean(one.earned for one in counted), 3), "base_episodes": len(counted)}
