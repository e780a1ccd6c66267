"""Requests to end a process."""

import subprocess
import sys


def test_only_a_second_interrupt_repeats_a_stop_request():
    program = """
import signal, time
from rtcontrol.process import StopRequest

stop = StopRequest()
for number, pause in (signal.SIGINT, 0), (signal.SIGTERM, 0.2), (signal.SIGINT, 0):
    time.sleep(pause)
    signal.raise_signal(number)
    print(bool(stop), stop.repeated)
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output.splitlines() == ["True False", "True False", "True True"]
