"""The kinds of action, one file each. All are subclasses of `ActionPart`."""

from rtcontrol.actions.kinds.choices import ChoicePart
from rtcontrol.actions.kinds.continuous import ContinuousPart
from rtcontrol.actions.kinds.tool import ToolPart
from rtcontrol.actions.part import ActionPart
from rtcontrol.config.schema import Action

__all__ = ["ChoicePart", "ContinuousPart", "ToolPart", "kind_of"]


def kind_of(spec: Action) -> type[ActionPart]:
    if spec.tool:
        return ToolPart
    return ChoicePart if spec.choices else ContinuousPart
