"""The soak's short form. The long one, with its times and memory, is `python -m benchmarks.speed soak`."""

import pytest

from tests.support.soak import CONSOLES, Soak
from tests.support.user import eventually


@pytest.mark.timeout(600)
def test_nothing_acknowledged_is_lost_or_doubled_and_no_process_stays(user):
    with Soak(user, sessions=6) as soak:
        soak.run(15)
        assert all("Review" in soak.screen(name) for name in CONSOLES)
    eventually(lambda: not any(soak.processes().values()), 120)
    assert set(soak.kills) == {"service", "worker"}
    assert soak.stored
    assert soak.mistakes() == {}
