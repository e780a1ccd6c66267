"""Reading the steps of the run that is being fine-tuned into a replay of their own."""

import contextlib

from rtcontrol.learn.algorithm import Algorithm
from rtcontrol.learn.replay import hindsight
from rtcontrol.learn.streams import Streams
from rtcontrol.runs.journal import Journal


def take_earlier_steps(
    algorithm: Algorithm, journal: Journal, most_steps: int, goal_view: hindsight.GoalView | None
) -> None:
    """With a `goal_view` they are retold in hindsight, as they were for that run."""
    settings = algorithm.settings
    copies = settings.hindsight if goal_view else 0
    memory = algorithm.make_room_for_earlier_steps((1 + copies) * most_steps)
    streams = Streams(settings.gamma, keeps_frames=bool(algorithm.spaces.frame))
    retelling = hindsight.Hindsight(goal_view, copies) if goal_view else None
    with contextlib.closing(journal):
        for session, records in journal.load():
            for steps, _, _ in streams.take(session.id, records):
                for piece, is_copy in retelling.take(session.id, steps) if retelling else [(steps, False)]:
                    if len(piece.reward):
                        memory.add(hindsight.STREAM if is_copy else session.id, piece)
    if not len(memory):
        algorithm.earlier = None
