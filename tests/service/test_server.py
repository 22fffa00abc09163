"""When the service decides to exit. Each test calls its tick, with a clock of its own."""

import math
import socket
import time
from pathlib import Path

import pytest

from memdesk.service import server
from memdesk_hooks import paths, start_service


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def service(user, monkeypatch):
    home = str(user.home)
    paths.make_folder(home, "run", paths.namespace())
    Path(start_service.lock_path(home)).touch()
    monkeypatch.setattr(server, "_MAX_MEMORY_BYTES", math.inf)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(paths.socket_path(home))
        yield server.Server(home, listener, Clock())


@pytest.mark.parametrize("leap", [365 * 86_400, -365 * 86_400], ids=["forwards", "back"])
def test_it_exits_when_idle_and_no_sooner_whatever_the_wall_clock_does(service, monkeypatch, leap):
    wall = time.time() + leap
    monkeypatch.setattr(time, "time", lambda: wall)
    service.clock.now += service.idle_seconds - 1
    service.tick()
    assert not service.stopping

    service.clock.now += 1
    service.tick()
    assert service.stopping


def test_it_exits_past_its_memory_cap_once_no_request_is_open(service, monkeypatch):
    service.tick()
    monkeypatch.setattr(server, "_MAX_MEMORY_BYTES", 10_000_000)
    service.requests.add("an open request")
    service.tick()
    assert not service.stopping

    service.requests.clear()
    service.tick()
    assert service.stopping
