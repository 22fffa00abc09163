"""The real Claude Code, as `claude-agent-sdk` bundles it, for a scratch user and against a scripted API.

@isolated
def test_something(user):
    with Client(user) as client:
        client.api.script = steps(Call("Bash", {"command": "true"}), "Done.")
        client.prompt("Run it", "--allowedTools", "Bash")
"""

import json
import os
import subprocess
from importlib.util import find_spec
from pathlib import Path

from tests.support.isolation import INSIDE, isolated
from tests.support.scripted_api import Call, Refusal, ScriptedApi, steps

__all__ = ["Call", "Client", "Refusal", "isolated", "steps"]

BINARY = Path(find_spec("claude_agent_sdk").origin).parent / "_bundled" / "claude"
KEY = "sk-ant-api03-made-up-for-tests-only"


class Client:
    """It adds its variables to `user.env`, so memdesk's own commands reach the same client and API."""

    def __init__(self, user):
        assert INSIDE in os.environ, "Mark the test @isolated."
        self.user, self.api = user, ScriptedApi()
        (user.root / "tmp").mkdir(exist_ok=True)
        user.claude_dir.mkdir(exist_ok=True)
        user.set(claude_command=BINARY)
        user.env |= {
            "TMPDIR": str(user.root / "tmp"),
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": self.api.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.api.close()

    def run(self, *command, cwd=None, stdin="", **env):
        """Any program, in the client's environment."""
        done = subprocess.run(
            list(map(str, command)),
            cwd=cwd or self.user.repo,
            env=self.user.env | env,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def prompt(self, text, *flags, **options):
        """One print-mode run. Gives the requests that it made, without memdesk's own."""
        start = len(self.api.requests)
        result = json.loads(self.run(BINARY, "-p", "--output-format", "json", *flags, stdin=text, **options))
        assert not result["is_error"], result
        return [request for request in self.api.requests[start:] if not request.is_nested]
