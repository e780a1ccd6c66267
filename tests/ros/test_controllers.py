"""Which controllers a switch must touch."""

from rtcontrol.ros.controllers import Controller, Switch, switch_to


def controller(name, state, *interfaces):
    return Controller("/left/controller_manager", name, state, interfaces)


def test_only_those_that_move_the_same_joints_make_way():
    wanted = controller("speeds", "inactive", "elbow/velocity")
    listed = [
        wanted,
        controller("trajectory", "active", "elbow/position", "wrist/position"),
        controller("gripper", "active", "finger/position"),
        controller("gains", "active", "elbow/kp"),
        controller("broadcaster", "active"),
    ]
    switch = switch_to([wanted], listed)
    assert switch == Switch({"speeds"}, {"trajectory"})
    assert switch.command(wanted.manager) == (
        "ros2 control switch_controllers -c /left/controller_manager --activate speeds --deactivate trajectory"
    )
    assert not switch_to([listed[2]], listed)


def test_a_chain_is_switched_as_a_whole():
    listed = [
        controller("filter", "inactive", "pid/elbow/position"),
        controller("pid", "inactive", "elbow/effort"),
        controller("trajectory", "active", "admittance/elbow/position"),
        controller("admittance", "active", "elbow/position"),
    ]
    assert switch_to([listed[0]], listed) == Switch({"filter", "pid"}, {"trajectory", "admittance"})
    assert switch_to([listed[3]], listed) == Switch(set(), {"trajectory"})
