"""Each real client writes a guard's refusal, and a failure without output, in its own way."""

import json

import pytest

from tests.support.client import Call, Client, isolated, steps
from tests.support.other_clients import PROGRAMS, OtherClients, needs, shell

pytestmark = pytest.mark.keywords

COMMANDS = ("touch first", "touch second; exit 3", "touch second; exit 3")


@pytest.mark.parametrize("name", ["claude", *(pytest.param(name, marks=needs(name)) for name in PROGRAMS)])
@isolated
def test_what_followed_a_guard_is_counted(user, name):
    user.set(history=None)
    first, second = (user.store("Ask first.", commands=(f"touch {word}",), guard=True) for word in ("first", "second"))
    with (Client if name == "claude" else OtherClients)(user) as client:
        user.spawn("init", "--agent", name)
        user.spawn("list")  # Starts the service, so that no hook waits for that.
        if name == "claude":
            client.api.script = steps(*(Call("Bash", {"command": one}) for one in COMMANDS), "Done.")
            client.prompt("go on", "--allowedTools", "Bash")
        else:
            client.prompt(name, "go on", *(shell(name, one) for one in COMMANDS))
        found = json.loads(user.spawn("report", "--worth", "--json").out)
    outcomes = {one["record"]: [moment["what"] for moment in one["moments"]] for one in found["guards"]}
    assert outcomes == {first.id: ["did something else"], second.id: ["ran it again"]}
    assert [(one["record"], one["since"]) for one in found["failures"]] == [(second.id, 1)]
