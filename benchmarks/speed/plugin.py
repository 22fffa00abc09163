"""The plugin's hooks, against the same hooks as `init` wires them."""

import json
import shlex
from functools import partial
from pathlib import Path

from benchmarks.speed.harness import MEMDESK, Row, medians, user

PLUGIN = Path(__file__).parents[2] / "hooks" / "plugin"
EVENTS = {
    "UserPromptSubmit": {"prompt": "Why does the deploy fail on staging?"},
    "PostToolBatch": {"tool_calls": [{"tool_name": "Read", "tool_input": {"file_path": "zq/unknown.xq"}}]},
}


def measure(size: int) -> list[Row]:
    with user(size) as rig:
        wired = {event: rig.hook_commands(event)[0] for event in EVENTS}
        (rig.claude_dir / "settings.json").write_text("{}")
        rig.env |= {"CLAUDE_PLUGIN_ROOT": str(PLUGIN), "CLAUDE_PLUGIN_DATA": str(rig.root / "plugin-data")}
        rig.env["PATH"] += f":{Path(MEMDESK).parent}"
        hooks, rows = json.loads((PLUGIN / "hooks" / "hooks.json").read_text())["hooks"], []
        for event, fields in EVENTS.items():
            payload = json.dumps({"session_id": "s", "cwd": str(rig.repo)} | fields).encode()
            commands = hooks[event][0]["hooks"][0]["command"], wired[event]
            took, floor = medians(*(partial(rig.shell, command, payload) for command in commands), runs=101)
            rows.append(Row(event, took, floor=floor, floor_name="wired by init", goal=1.2))
        asking = partial(rig.shell, shlex.join([MEMDESK, "--launcher"]), b"")
        return [*rows, Row("finding the install, once", *medians(asking))]
