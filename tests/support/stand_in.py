"""A program in place of `claude`, for failures that the real client cannot be made to show quickly."""

import json
import sys
from pathlib import Path

from tests.support.user import is_alive

SAMPLES = Path(__file__).parents[1] / "samples" / "claude-code"

_PROGRAM = """#!{python} -IS
import json, os, subprocess, sys, time
here = os.path.dirname(__file__)
if sys.argv[1:] == ["--version"]:
    sys.exit(print("2.1.358 (Claude Code)"))
call = dict(argv=sys.argv[1:], env=dict(os.environ), cwd=os.getcwd(), text=sys.stdin.read(), pids=[os.getpid()])
plan = json.load(open(here + "/plan.json"))
if plan is None:
    call["pids"].append(subprocess.Popen(["sleep", "300"]).pid)
with open(here + "/calls.jsonl", "a") as log:
    log.write(json.dumps(call) + "\\n")
time.sleep(300 if plan is None else 0)
print(json.dumps(plan))
"""


def lesson(body, quote=None, **fields):
    given = {"title": body[:80], "body": body, "quote": quote or body, "kind": "convention"}
    triggers = {"cues": [], "files": [], "commands": [], "errors": []}
    return given | triggers | {"correction": False, "revises": "", "repeats": ""} | fields


def sample(name):
    return json.loads((SAMPLES / f"result-{name}.json").read_text())


class StandIn:
    def __init__(self, user):
        self.folder = user.root / "bin"
        self.folder.mkdir()
        program = self.folder / "claude"
        program.write_text(_PROGRAM.format(python=sys.executable))
        program.chmod(0o755)
        (self.folder / "calls.jsonl").touch()
        user.set(distiller="claude", claude_command=program)
        self.finds()

    def prints(self, result):
        (self.folder / "plan.json").write_text(json.dumps(result))

    def finds(self, *lessons, cost=0.01, **more):
        self.prints(sample("success") | {"structured_output": {"lessons": lessons} | more, "total_cost_usd": cost})

    def hangs(self):
        """With a child of its own."""
        self.prints(None)

    @property
    def calls(self):
        return [json.loads(line) for line in (self.folder / "calls.jsonl").read_text().split("\n")[:-1]]

    @property
    def alive(self):
        return [pid for call in self.calls for pid in call["pids"] if is_alive(pid)]
