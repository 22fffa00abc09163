"""The official SDK as an oracle for requests, and as a reader of the loopback server's replies."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from filelock import FileLock

from memdesk.model.records import Scope
from memdesk.stores.vectros import feed
from tests.conftest import OUTSIDE
from tests.stores.contract import FULL, read_feed
from tests.support.availability import unavailable
from tests.support.vectros_server import KEY, VectrosServer

ENVIRONMENT = Path(__file__).parents[3] / ".cache" / "vectros-sdk-0.48.0"


@pytest.fixture
def sdk_python():
    """The SDK needs an older httpx than memdesk does."""
    python, ready = ENVIRONMENT / "bin" / "python", ENVIRONMENT / "ready"
    ENVIRONMENT.parent.mkdir(exist_ok=True)
    with FileLock(f"{ENVIRONMENT}.lock"):
        if not (ready.exists() and python.exists()):
            making = [sys.executable, "-m", "venv", "--clear", ENVIRONMENT]
            for step in (making, [python, "-m", "pip", "install", "vectros==0.48.0"]):
                if subprocess.run(step, env=OUTSIDE, capture_output=True, check=False).returncode:
                    unavailable("the `vectros` SDK could not be installed")
            ready.touch()
    return python


def requests_to(server):
    """Less what the server made up: ids and cursors."""
    plain = json.dumps([(one.method, one.path, one.query, one.body) for one in server.requests])
    return json.loads(re.sub(r"(?<=/v1/records/)[0-9a-f-]{36}|\b[0-9a-f]{32}\b", "X", plain))


def test_memdesk_sends_what_the_official_sdk_sends(store, server, sdk_python, monkeypatch):
    monkeypatch.setattr(feed, "_SMALL", 0)
    with VectrosServer() as other:
        for one in (server, other):
            one.page = 1
            one.add(title="By another tool")
        store.check()
        store.update(replace(store.create(FULL), status="archived", agent=None, visibility="team"))
        cursor = read_feed(store)[2]
        store.get("unknown")
        store.changes(cursor, 100)
        store.search("other tool", Scope(), 5, 30, lambda _: FULL)
        values = {
            "id": FULL.id,
            "payload": server.seen("POST /v1/records")[0].body["payload"],
            "patch": server.seen("PATCH")[0].body["payload"],
            "since": server.seen("GET /v1/records/lookup")[-1].query["from"],
        }
        command = [sdk_python, "-I", Path(__file__).with_name("sdk_calls.py"), other.url, KEY]
        done = subprocess.run(command, input=json.dumps(values), env={}, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert requests_to(server) == requests_to(other)
