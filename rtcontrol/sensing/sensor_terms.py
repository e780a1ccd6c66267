"""The terms that read a sensor's field, and their conversions."""

from collections.abc import Sequence
from operator import sub

from rtcontrol.config.schema import Robot, Term
from rtcontrol.config.schema.observation import Hinge
from rtcontrol.config.values import Indices, Vector32
from rtcontrol.sensing.gait_clock import WAVES
from rtcontrol.sensing.geometry import (
    distance_and_bearing,
    inverse,
    product,
    projected_gravity,
    rotated,
    two_columns,
)
from rtcontrol.sensing.hinges import HingeChain
from rtcontrol.sensing.picking import Picker, picker
from rtcontrol.sensing.reading_layout import ReadingLayout
from rtcontrol.sensing.sources import Source, Values, without_memory

SEEN_FORMS = ("distance_bearing", "difference", "relative")


def term_joints(robot: Robot, term: Term, layout: ReadingLayout) -> list[str] | None:
    """The joints that a term takes from its field, or None if the field has none."""
    known = layout.joints_of(term.source)
    if known:
        return term.joints or [joint for joint in robot.moved_joints if joint in known] or known
    if term.joints:
        raise ValueError(f"{term.source} has no joints: use `select` to pick values by position")
    return None


def sensor_values(robot: Robot, term: Term, layout: ReadingLayout) -> Values:
    joints = term_joints(robot, term, layout)
    places = layout.use(_selected(layout.find(term.source, joints), term.select))
    size = len(places)
    pick = picker(places.tolist())
    if term.ranges:
        pick = _within(pick, term.ranges, size)
    source: Source = lambda readings, action, ticks: pick(readings)  # noqa: E731
    is_orientation = term.source.endswith(".orientation") and size == 4
    if term.through:
        is_turning = term.source.endswith(".angular_velocity") and size == 3
        if term.select or term.ranges or not (is_orientation or is_turning):
            raise ValueError(
                "`through` needs a whole orientation or angular_velocity, such as imu.orientation"
            )
        through = orientation_through if is_orientation else _angular_velocity_through
        source = through(term.source, term.through, layout)

    if term.form == "distance_bearing":
        if not term.source.endswith(".position") or size != 3 or not term.seen_from:
            raise ValueError(
                "distance_bearing needs a whole position, such as goal.position, and `seen_from`"
            )
        return without_memory(2, _seen_from(source, term.seen_from, layout))
    if term.form in SEEN_FORMS:
        return _relative(term, source, size, is_orientation, layout)
    values = without_memory(size, source, None if term.select else joints)
    if term.form == "two_columns":
        if not is_orientation:
            raise ValueError("two_columns needs a whole orientation, such as tool.orientation")
        return values.converted(two_columns, 6)
    if term.form == "projected_gravity":
        if not is_orientation:
            raise ValueError("projected_gravity needs a whole orientation, such as imu.orientation")
        return values.converted(lambda quaternion: projected_gravity(*quaternion), 3)
    if term.form:
        waves = WAVES[term.form]
        return values.converted(waves, len(waves([0.0] * size)))
    return values


def orientation_through(field: str, hinges: Sequence[Hinge], layout: ReadingLayout) -> Source:
    """The orientation of the body that these hinges lead to from the sensor's."""
    chain = HingeChain(hinges)
    places = layout.use(layout.find(field))
    if len(places) != 4:
        raise ValueError(f"{field} should be the 4 values x, y, z, w, and has {len(places)}")
    measured = picker(places.tolist())
    angles = picker(layout.use_joints("position", chain.joints, "`through`").tolist())
    return lambda readings, action, ticks: chain.orientation(measured(readings), angles(readings))


def _angular_velocity_through(field: str, hinges: Sequence[Hinge], layout: ReadingLayout) -> Source:
    chain = HingeChain(hinges)
    measured = picker(layout.use(layout.find(field)).tolist())
    angles = picker(layout.use_joints("position", chain.joints, "`through`").tolist())
    speeds = picker(layout.use_joints("velocity", chain.joints, "`through`").tolist())
    return lambda readings, action, ticks: chain.angular_velocity(
        measured(readings), angles(readings), speeds(readings)
    )


def _within(pick: Picker, ranges: list[list[float]], size: int) -> Picker:
    if len(ranges) != size:
        raise ValueError(f"ranges: has {len(ranges)}, but needs a [low, high] for each of the {size} values")
    return lambda readings: [
        min(max(value, low), high) for value, (low, high) in zip(pick(readings), ranges, strict=True)
    ]


def _seen_from(goal: Source, sensor: str, layout: ReadingLayout) -> Source:
    position = picker(layout.use(layout.find(f"{sensor}.position")).tolist())
    orientation = picker(layout.use(layout.find(f"{sensor}.orientation")).tolist())
    return lambda readings, action, ticks: distance_and_bearing(
        goal(readings, action, ticks), position(readings), orientation(readings)
    )


def _relative(term: Term, source: Source, size: int, is_orientation: bool, layout: ReadingLayout) -> Values:
    is_position = size == 3 and term.source.endswith((".position", ".desired"))
    if not term.seen_from or not (is_position or (is_orientation and term.form == "relative")):
        what = "position or orientation" if term.form == "relative" else "position"
        raise ValueError(f"{term.form} needs a whole {what}, such as cube.position, and `seen_from`")

    def of_the_viewer(field: str, length: int) -> Picker:
        places = layout.use(layout.find(f"{term.seen_from}.{field}"))
        if len(places) != length:
            raise ValueError(f"seen_from: {term.seen_from}.{field} should have {length} values")
        return picker(places.tolist())

    if is_orientation:
        viewer = of_the_viewer("orientation", 4)
        return without_memory(
            6,
            lambda readings, action, ticks: two_columns(
                product(inverse(viewer(readings)), source(readings, action, ticks))
            ),
        )
    origin = of_the_viewer("position", 3)

    def difference(readings: list[float], action: Vector32, ticks: int) -> Sequence[float]:
        return list(map(sub, source(readings, action, ticks), origin(readings)))

    if term.form == "difference":
        return without_memory(3, difference)
    viewer = of_the_viewer("orientation", 4)
    return without_memory(
        3,
        lambda readings, action, ticks: rotated(
            inverse(viewer(readings)), difference(readings, action, ticks)
        ),
    )


def _selected(places: Indices, select: list[int] | None) -> Indices:
    if select and not all(0 <= index < len(places) for index in select):
        raise ValueError(f"select: valid positions are 0 to {len(places) - 1}")
    return places[select] if select else places
