"""Our nodes run without Fast DDS's type lookup, unless the user has a profile."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from rtcontrol.ros.fast_dds import PROFILE, without_type_lookup

VARIABLE = "FASTDDS_DEFAULT_PROFILES_FILE"
LOOKUP_THREAD = "dds.tls.replies"
PRINT_THREADS = "print(*(name.read_text() for name in Path('/proc/self/task').glob('*/comm')))"


def threads_after(code):
    command = [sys.executable, "-c", f"from pathlib import Path\n{code} {PRINT_THREADS}"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


def test_a_node_has_no_thread_that_looks_types_up():
    if LOOKUP_THREAD not in threads_after("import rclpy; rclpy.init(); node = rclpy.create_node('plain');"):
        pytest.skip("this middleware looks no types up")
    ours = threads_after("from rtcontrol.ros.node import open_node\nwith open_node('ours', ''):")
    assert "dds.ev.0" in ours and LOOKUP_THREAD not in ours


@pytest.mark.parametrize("variable", [VARIABLE, "FASTRTPS_DEFAULT_PROFILES_FILE"])
def test_a_profile_that_the_user_names_holds(monkeypatch, variable):
    monkeypatch.setenv(variable, "mine.xml")
    before = dict(os.environ)
    with without_type_lookup():
        assert os.environ == before


@pytest.mark.parametrize(("skip", "named"), [("0", None), ("1", str(PROFILE))])
def test_one_in_the_working_folder_holds_unless_it_is_skipped(folder, monkeypatch, skip, named):
    Path("DEFAULT_FASTDDS_PROFILES.xml").touch()
    monkeypatch.setenv("SKIP_DEFAULT_XML_FILE", skip)
    with without_type_lookup():
        assert os.environ.get(VARIABLE) == named
    assert VARIABLE not in os.environ
