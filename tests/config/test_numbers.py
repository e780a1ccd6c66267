"""Every number of the robot file has bounds. The keys come from the schema, so a new one is covered too."""

import math
import re

import pytest
from support.robots import two_joints

from rtcontrol.config.json_schema import whole_robot_schema
from rtcontrol.config.schema import Robot
from rtcontrol.errors import UserError
from rtcontrol.settings import validate

SCHEMA = whole_robot_schema()


def places(key, number):
    """Each place under `key` that takes a number: its dotted name, and values with `number` at it."""
    if "$ref" in key:
        key = SCHEMA["$defs"][key["$ref"].rpartition("/")[2]]
    if key.get("type") in ("number", "integer"):
        yield "", number
    for form in key.get("anyOf") or key.get("allOf", ()):  # an older pydantic puts a section into allOf
        yield from places(form, number)
    if "items" in key:
        for name, value in places(key["items"], number):
            yield ".0" + name if name else "", [value] * key.get("minItems", 1)
    named = key.get("properties") or {"a": key.get("additionalProperties")}
    for name, inner in named.items():
        for rest, value in places(inner, number) if isinstance(inner, dict) else ():
            yield f".{name}{rest}", {name: value}


@pytest.mark.parametrize(
    "number",
    [1e308, -1e308, math.inf, math.nan, 1e299, 1e39, 10**400, 1e-300, 5e-324],
    ids=lambda number: f"{number!r:.8}",
)
def test_an_absurd_number_is_refused_at_every_key(number):
    found = list(places(SCHEMA, number))
    assert len(found) > 150
    for name, values in found:
        with pytest.raises(UserError) as refusal:
            validate(Robot, values, "robot")
        key = re.escape(name[1:].removesuffix(".a"))
        assert re.search(rf" {key}(\.\w+)*: (?!this key is required)", str(refusal.value)), name


def test_every_duration_fits_a_clock():
    for name, values in places(SCHEMA, 1e13):
        if re.search(r"seconds$|_ms$", name):
            with pytest.raises(UserError, match=rf"{name[1:]}: .*(too large|less than)"):
                validate(Robot, values, "robot")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"episode_seconds": 1e308}, "episode_seconds: 1e+308 is too large: its size may be 1e+09 s at most"),
        ({"reset.pause_seconds": 1e-9}, "1e-09 is too small: its size should be 1e-06 s at least"),
        ({"safety.max_weights_age_seconds": 1e30}, "should be less than or equal to 1e+09, not 1e+30"),
        ({"safety.slew": {"left": 1e-20}}, "safety.slew: 1e-20 is too small"),
        ({"action.constants": {"a": [1, 1e39]}}, "action.constants.a: 1e+39 is too large"),
    ],
)
def test_the_message_names_the_bound(changes, message):
    with pytest.raises(UserError, match=re.escape(message)):
        two_joints(changes)


def test_numbers_that_mean_never_or_nearly_zero_still_load():
    never = {"episode_seconds": 1e9, "safety.stale_after_ms": 1e9, "safety.max_missed_deadlines": 1e12}
    wide = {"safety.hard.position": {"left": [-1e16, 1e16]}, "observation.0.clip": 1e30}
    robot = two_joints(never | wide | {"default_pose": [1e-17, 0], "safety.blend_seconds": 0}).robot
    assert (robot.episode_steps, robot.default_pose) == (50 * 10**9, [1e-17, 0])
