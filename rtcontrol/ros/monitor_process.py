"""Starts the monitor at a low priority, before its imports, since a robot may be arming just then."""

import json
import shutil
import sys
from pathlib import Path

from rtcontrol.process import StopRequest, give_way

if __name__ == "__main__":
    stop = StopRequest()
    give_way()
    path = Path(sys.argv[1])
    try:
        from rtcontrol.ros.monitor_node import main

        main(json.loads(path.read_text()), path.parent, stop)
    except Exception:
        if not stop.orphaned:  # or the command was killed, and the watchdog has removed the run's files
            raise
    if stop.orphaned:
        shutil.rmtree(path.parent, ignore_errors=True)
