"""A simulated run stays on its computer. These tests start no node."""

import os

import pytest

from rtcontrol.launcher.confinement import confined, is_confined, visibility_warning
from rtcontrol.launcher.graph import environment

RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
OPEN = {
    "ROS_LOCALHOST_ONLY": "0",
    RANGE: "SUBNET",
    "ROS_STATIC_PEERS": "localhost",
    "ROS_DISCOVERY_SERVER": "localhost:11811",
    "FASTRTPS_DEFAULT_PROFILES_FILE": "peers.xml",
    "CYCLONEDDS_URI": "peers.xml",
}


@pytest.mark.parametrize(("distribution", "old_name"), [("humble", "1"), ("jazzy", None), ("kilted", "1")])
def test_a_simulated_run_overrides_open_settings_and_a_real_one_keeps_them(
    monkeypatch, distribution, old_name
):
    for name, value in (OPEN | {"ROS_DISTRO": distribution}).items():
        monkeypatch.setenv(name, value)
    simulated = environment(simulated=True)
    expected = dict.fromkeys(OPEN) | {RANGE: "LOCALHOST", "ROS_LOCALHOST_ONLY": old_name}
    assert {name: simulated.get(name) for name in OPEN} == expected
    assert simulated["ROS_DOMAIN_ID"] == os.environ["ROS_DOMAIN_ID"]
    assert is_confined(simulated)
    assert environment(simulated=False) == dict(os.environ)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"ROS_DISTRO": "humble", RANGE: "LOCALHOST"}, False),
        ({"ROS_DISTRO": "jazzy", "ROS_LOCALHOST_ONLY": "1", RANGE: "SUBNET"}, True),
        ({"ROS_DISTRO": "kilted", "ROS_LOCALHOST_ONLY": "1"}, False),
        ({RANGE: "LOCALHOST"}, True),
        ({RANGE: "LOCALHOST", "ROS_STATIC_PEERS": "robot"}, False),
        ({RANGE: "LOCALHOST", "RMW_IMPLEMENTATION": "rmw_zenoh_cpp"}, False),
    ],
)
def test_only_a_setting_that_the_distribution_reads_counts_as_confining(variables, expected):
    assert is_confined(variables) == expected


def test_the_user_is_told_what_other_commands_need_to_see_the_run():
    humble = {"ROS_DISTRO": "humble", "ROS_LOCALHOST_ONLY": "0"}
    assert visibility_warning(humble).endswith("set ROS_LOCALHOST_ONLY=1")
    assert visibility_warning(OPEN).endswith("unset ROS_DISCOVERY_SERVER")
    assert visibility_warning(confined(OPEN | humble)) is None


@pytest.mark.parametrize("words", ["train pendulum --out run", "deploy rover --sim", "sim pendulum"])
def test_zenoh_is_refused_before_anything_starts(rtcontrol, folder, monkeypatch, words):
    import rclpy  # noqa: F401  (it loads its middleware on import, and Zenoh's is not installed)

    monkeypatch.setenv("RMW_IMPLEMENTATION", "rmw_zenoh_cpp")
    result = rtcontrol(*words.split())
    assert result.status == 2
    assert "RMW_IMPLEMENTATION=rmw_fastrtps_cpp" in result.err
    assert not list(folder.iterdir())
