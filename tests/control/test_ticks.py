import numpy as np
import pytest

from rtcontrol.control.latency import LatencyHistogram
from rtcontrol.control.ticks import CountedTicks, SensorTicks, TimerTicks

PERIOD = 0.02


def fired(ticks, times):
    """(time in ms, ticks missed before it) for each tick."""
    return [(round(now * 1000), ticks.take_missed()) for now in times if ticks.poll(now, True)]


@pytest.mark.parametrize("sensor_hz", [50, 55, 60, 75, 100, 125, 333, 500, 1000])
def test_any_faster_sensor_gives_the_stated_rate(sensor_hz):
    times = np.arange(20 * sensor_hz) / sensor_hz + np.random.default_rng(0).uniform(0, 3e-4, 20 * sensor_hz)
    moments, missed = np.array(fired(SensorTicks(PERIOD, PERIOD), times)).T
    assert abs((moments > 1000).sum() - 950) <= 1  # by then it has learned the sensor's rate
    assert not missed[50:].any()
    assert np.abs(np.diff(moments[20:]) - 20).max() <= 1000 / sensor_hz + 1


@pytest.mark.parametrize("sensor_hz", [49.8, 50.2])
def test_a_sensor_whose_clock_drifts_fires_every_time(sensor_hz):
    ticks = fired(SensorTicks(PERIOD, PERIOD), np.arange(5000) / sensor_hz)
    assert (len(ticks), sum(missed for _, missed in ticks)) == (5000, 0)


@pytest.mark.parametrize(
    ("arrivals", "expected"),
    [
        ([0, 20, 47, 60], [(0, 0), (20, 0), (47, 0), (60, 0)]),
        ([0, 20, 53, 60, 80], [(0, 0), (20, 0), (60, 1), (80, 0)]),
        ([0, 20, 80, 100], [(0, 0), (20, 0), (80, 2), (100, 0)]),
        ([13, 20, 40], [(13, 0), (20, 1), (40, 0)]),
    ],
    ids=["a little late", "too late", "two lost", "the first was late"],
)
def test_late_messages(arrivals, expected):
    assert fired(SensorTicks(PERIOD, PERIOD), np.array(arrivals) / 1000) == expected


def test_a_timer_keeps_absolute_deadlines_and_never_bursts():
    wakes = np.array([0, 5, 23, 41, 115, 116, 120.5, 121, 140.5]) / 1000
    assert fired(TimerTicks(PERIOD), wakes) == [(0, 0), (23, 0), (41, 0), (120, 3), (140, 0)]


def test_a_step_counter_shows_lost_and_repeated_messages():
    counter = np.zeros(1)
    ticks, seen = CountedTicks(PERIOD, counter), []
    for counter[0] in (0, 1, 1, 4, 5):
        seen.append(ticks.take_missed() if ticks.poll(0, True) else None)
    assert seen == [0, 0, None, 2, 0]


def test_latency_percentiles():
    histogram = LatencyHistogram()
    for microseconds in range(1, 1001):
        histogram.add(microseconds / 1e6)
    assert histogram.summary() == pytest.approx({"p50": 500, "p99": 990, "max": 1000}, rel=0.02)
