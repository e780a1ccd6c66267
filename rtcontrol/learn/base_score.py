"""What a base policy earns alone: the mean return of the episodes before any noise or correction is added."""

from collections import defaultdict
from statistics import fmean
from typing import Any

from rtcontrol.control.step import Outcome, Records


class BaseScore:
    def __init__(self, steps: int) -> None:
        """An episode counts if it ends within the run's first `steps`."""
        self._steps = steps
        self._earned: dict[int, float] = defaultdict(float)
        self._taken_over: set[int] = set()
        self._returns: list[float] = []

    def add(self, session: int, records: Records, earlier_steps: int) -> None:
        for step in records[: max(0, self._steps - earlier_steps)]:
            self._earned[session] += float(step["reward"])
            if step["by_person"]:
                self._taken_over.add(session)
            if step["terminated"] or step["truncated"]:
                earned = self._earned.pop(session)
                if step["outcome"] != Outcome.CUT and session not in self._taken_over:
                    self._returns.append(earned)
                self._taken_over.discard(session)

    def status(self) -> dict[str, Any]:
        if not self._returns:
            return {}
        return {"base_return": round(fmean(self._returns), 3), "base_episodes": len(self._returns)}
