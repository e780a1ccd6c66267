"""A Unitree robot's low-level interface. It shares no code with the product, and obeys only what is in order."""

import ctypes
import importlib
from ctypes import c_float, c_uint8, c_uint16, c_uint32

from support.drivers import Driver


def _struct(**fields):
    """The compiler's rules pad it, as they pad the SDK's."""
    return type("Struct", (ctypes.Structure,), {"_fields_": list(fields.items())})


def _motor(reserve):
    return _struct(mode=c_uint8, **dict.fromkeys(("q", "dq", "tau", "kp", "kd"), c_float), reserve=reserve)


STRUCTS = {
    "unitree_go": _struct(
        head=c_uint8 * 2,
        level_flag=c_uint8,
        frame_reserve=c_uint8,
        sn=c_uint32 * 2,
        version=c_uint32 * 2,
        bandwidth=c_uint16,
        motor_cmd=_motor(c_uint32 * 3) * 20,
        bms_cmd=_struct(off=c_uint8, reserve=c_uint8 * 3),
        wireless_remote=c_uint8 * 40,
        led=c_uint8 * 12,
        fan=c_uint8 * 2,
        gpio=c_uint8,
        reserve=c_uint32,
        crc=c_uint32,
    ),
    "unitree_hg": _struct(
        mode_pr=c_uint8,
        mode_machine=c_uint8,
        motor_cmd=_motor(c_uint32) * 35,
        reserve=c_uint32 * 4,
        crc=c_uint32,
    ),
}


def _as_c(kind, value):
    if issubclass(kind, ctypes.Structure):
        return kind(*(_as_c(inner, getattr(value, name)) for name, inner in kind._fields_))
    if issubclass(kind, ctypes.Array):
        return kind(*(_as_c(kind._type_, item) for item in value))
    return value


def _remainder(byte):
    value = byte << 24
    for _ in range(8):
        value = value << 1 ^ (0x104C11DB7 if value >> 31 else 0)
    return value


_REMAINDERS = [_remainder(byte) for byte in range(256)]


def checksum(package, command):
    """Over each word of the struct but the last, from its highest byte down."""
    data = bytes(_as_c(STRUCTS[package], command))
    crc = 0xFFFFFFFF
    for start in range(0, len(data) - 4, 4):
        for byte in reversed(data[start : start + 4]):
            crc = crc << 8 & 0xFFFFFFFF ^ _REMAINDERS[crc >> 24 ^ byte]
    return crc


class Unitree(Driver):
    """Its motors go straight to their targets, where they have a stiffness."""

    MODE_MACHINE = 5

    def __init__(self, package, pose):
        super().__init__("unitree")
        messages = importlib.import_module(f"{package}.msg")
        self.obeyed = []
        """Of each command that was in order: every q, every kp and every kd."""
        self.ignored = 0
        self._package = package
        self._count = len(pose)
        self._state = messages.LowState()
        self._state.imu_state.quaternion[0] = 1.0
        for motor, position in zip(self._state.motor_state, pose, strict=False):
            motor.q = float(position)
        self.node.create_subscription(messages.LowCmd, "lowcmd", self._on_command, 1000)
        self.stream(messages.LowState, "lowstate", 100, lambda: self._state)

    def _is_in_order(self, command):
        if self._package == "unitree_go":
            is_addressed = (list(command.head), command.level_flag) == ([0xFE, 0xEF], 0xFF)
        else:
            is_addressed = (command.mode_machine, command.mode_pr) == (self.MODE_MACHINE, 0)
        are_enabled = all(motor.mode == 1 for motor in command.motor_cmd[: self._count])
        adds_nothing = not any(motor.dq or motor.tau for motor in command.motor_cmd)
        return (
            is_addressed and are_enabled and adds_nothing and command.crc == checksum(self._package, command)
        )

    def _on_command(self, command):
        if not self._is_in_order(command):
            self.ignored += 1
            return
        motors = command.motor_cmd[: self._count]
        self.obeyed.append([[getattr(motor, name) for motor in motors] for name in ("q", "kp", "kd")])
        for motor, state in zip(motors, self._state.motor_state, strict=False):
            if motor.kp:
                state.q = motor.q
