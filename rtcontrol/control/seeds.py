"""Seeds for a robot's exploration noise and its simulator."""

import numpy as np


def session_seed(run_seed: int, robot: int, steps_before: int) -> int:
    """Differs between robots and after a resume, and stays clear of the small seeds that `eval` uses."""
    return 10**6 + int(np.random.SeedSequence([run_seed, robot, steps_before]).generate_state(1)[0]) % 10**9
