"""The kinds of action, one file each. All are subclasses of `ActionPart`."""

from rtcontrol.actions.kinds.choices import ChoicePart
from rtcontrol.actions.kinds.continuous import ContinuousPart
from rtcontrol.actions.part import ActionPart
from rtcontrol.config.schema import Action

__all__ = ["ChoicePart", "ContinuousPart", "kind_of"]


def kind_of(spec: Action) -> type[ActionPart]:
    return ChoicePart if spec.choices else ContinuousPart
