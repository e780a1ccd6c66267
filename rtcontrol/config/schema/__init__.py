"""The robot file's keys, with their types, defaults and descriptions.

The manual's reference and the JSON Schema are made from these: run `python docs/make_reference.py`.
"""

from rtcontrol.config.schema.action import Action
from rtcontrol.config.schema.episodes import Home, Joystick
from rtcontrol.config.schema.observation import Term
from rtcontrol.config.schema.robot import Robot
from rtcontrol.config.schema.running import PolicyInterface, Realtime
from rtcontrol.config.schema.safety import StateLimits
from rtcontrol.config.schema.sensors import Sensor
from rtcontrol.config.schema.sim import Variation

__all__ = [
    "Action",
    "Home",
    "Joystick",
    "PolicyInterface",
    "Realtime",
    "Robot",
    "Sensor",
    "StateLimits",
    "Term",
    "Variation",
]
