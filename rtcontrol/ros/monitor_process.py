"""The monitor's entry point. It hears a request to end even during its imports."""

import json
import shutil
import sys
from pathlib import Path

from rtcontrol.process import StopRequest

if __name__ == "__main__":
    stop = StopRequest()
    path = Path(sys.argv[1])
    try:
        from rtcontrol.ros.monitor_node import main

        main(json.loads(path.read_text()), path.parent, stop)
    except Exception:
        if not stop.orphaned:  # or the command was killed, and the watchdog has removed the run's files
            raise
    if stop.orphaned:
        shutil.rmtree(path.parent, ignore_errors=True)
