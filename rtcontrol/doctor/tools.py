"""Where each tool is, by the live joints, and whether that is in its box."""

from collections.abc import Iterator

from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector
from rtcontrol.doctor.finding import Finding, ok, warning


def check_tools(description: Description, readings: Vector) -> Iterator[Finding]:
    moved = {part.arm.name: part for part in description.actions.tools}
    for name in description.layout.arms:
        position = readings[description.layout.fields[f"{name}.position"]]
        message = f"'{name}' is at [{', '.join(f'{value:.3f}' for value in position)}]"
        part = moved.get(name)
        if part and (astray := part.far_from_its_box(readings)):
            yield warning("tool", f"{message}, where no episode would begin", astray)
        elif part and part.outside_by(position) > 0:
            yield warning(
                "tool",
                f"{message}, outside its box, so it could only step towards that",
                f"move the arm, or correct {part.key}.tool.box",
            )
        else:
            yield ok("tool", message)
