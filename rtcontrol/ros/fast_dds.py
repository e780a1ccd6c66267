"""Keeps Fast DDS 3 from asking other nodes for the definitions of their types.

The thread that takes the answers can crash its process while a node is being discovered. ROS does not need them: it
matches topics by their types' names, as it does on every other middleware.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

PROFILE = Path(__file__).with_suffix(".xml")
_VARIABLE = "FASTDDS_DEFAULT_PROFILES_FILE"
_OLD_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
_IN_THE_WORKING_FOLDER = Path("DEFAULT_FASTDDS_PROFILES.xml")


@contextlib.contextmanager
def without_type_lookup() -> Iterator[None]:
    """Make a process's first node in here. A profile of the user's holds instead, as the robot may need it."""
    if _has_a_users_profile():
        yield
        return
    os.environ[_VARIABLE] = str(PROFILE)
    try:
        yield
    finally:
        del os.environ[_VARIABLE]  # or later code would take it for the user's


def _has_a_users_profile() -> bool:
    is_skipped = os.environ.get("SKIP_DEFAULT_XML_FILE") == "1"
    is_named = os.environ.get(_VARIABLE) or os.environ.get(_OLD_VARIABLE)
    return bool(is_named) or (_IN_THE_WORKING_FOLDER.exists() and not is_skipped)
