import pytest


@pytest.fixture(autouse=True)
def same_draws_every_time():
    """Or a test that draws its inputs would depend on the tests before it."""
    pytest.importorskip("torch").manual_seed(0)
