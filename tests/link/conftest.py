import pytest
from support.commands import free_port


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def opened():
    """`opened(end)` closes `end` after the test, unless the test takes it out of `opened.ends`."""

    def keep(end):
        keep.ends.append(end)
        return end

    keep.ends = []
    yield keep
    for end in keep.ends:
        end.close()
