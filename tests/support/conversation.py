"""One Claude Code session: writes its transcript and fires its hooks in the client's order."""

import json
import re
import shlex
import subprocess
import time
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime

from memdesk.events.dispatch import handle
from memdesk.hosts import get_host
from memdesk.hosts.claude_code import settings as claude_settings


def with_deadline(command, seconds):
    """Change a wired command so that its launcher waits this long, and no test races the real deadline."""
    script = (
        "import os, sys; sys.argv.pop(0); sys.path.append(os.path.dirname(os.path.dirname(sys.argv[0]))); "
        f"from memdesk_hooks import relay; sys.path.pop(); relay.WAIT = {seconds}; "
        "exec(open(sys.argv[0]).read(), {'__name__': '__main__', '__file__': sys.argv[0]})"
    )
    assert " -I -S " in command
    return command.replace(" -I -S ", f" -I -S -c {shlex.quote(script)} ", 1)


@dataclass
class Reply:
    printed: str

    @property
    def context(self):
        return json.loads(self.printed or "{}").get("hookSpecificOutput", {}).get("additionalContext", "")

    @property
    def message(self):
        return json.loads(self.printed or "{}").get("systemMessage", "")


class Conversation:
    seconds = 120
    """What a hook has for its answer. With None, a wired hook runs exactly as it is wired, with its own deadline."""

    def __init__(self, user, cwd, wired, env):
        self.user, self.cwd, self.wired = user, cwd, wired
        self.env = {"CLAUDE_PROJECT_DIR": str(cwd), "CLAUDECODE": "1"} | env
        self.id = str(uuid.uuid5(uuid.NAMESPACE_OID, str(next(user.session_numbers))))
        self.transcript = user.claude_dir / "projects" / re.sub(r"\W", "-", str(cwd)) / f"{self.id}.jsonl"
        self.transcript.parent.mkdir(parents=True, exist_ok=True)
        self.opening = self.fire("SessionStart", source="startup")

    def fire(self, event, **fields):
        common = {"session_id": self.id, "transcript_path": str(self.transcript), "cwd": str(self.cwd)}
        return self.send(event, json.dumps(common | {"hook_event_name": event} | fields).encode())

    def send(self, event, payload):
        if not self.wired:
            return Reply(
                handle(
                    *self.user.at(self.cwd, **self.env),
                    get_host(),
                    event,
                    payload,
                    time.monotonic() + (self.seconds or 120),
                )
            )
        [command] = claude_settings.installed_commands(
            claude_settings.read_settings(self.user.claude_dir / "settings.json")
        )[event]
        if self.seconds:
            command = with_deadline(command, self.seconds)
        env = self.user.env | self.env
        done = subprocess.run(
            command, shell=True, input=payload, cwd=self.cwd, env=env, capture_output=True, check=True
        )
        assert done.stderr == b""
        return Reply(done.stdout.decode())

    def ask(self, prompt):
        reply = self.fire("UserPromptSubmit", prompt=prompt)
        self.write("user", prompt, origin={"kind": "human"})
        return reply

    def answer(self, text):
        self.write("assistant", [{"type": "text", "text": text}])
        return self.fire("Stop", stop_hook_active=False, last_assistant_message=text)

    def tool(self, name, arguments, output="", failed=False, **fields):
        call = f"toolu_{uuid.uuid4().hex[:24]}"
        self.write("assistant", [{"type": "tool_use", "id": call, "name": name, "input": arguments}])
        made = {"tool_name": name, "tool_input": arguments, "tool_use_id": call}
        replies = (
            [self.fire("PostToolUseFailure", error=output, is_interrupt=False, **made, **fields)] if failed else []
        )
        replies.append(self.fire("PostToolBatch", tool_calls=[made | {"tool_response": output}], **fields))
        reply = max(replies, key=lambda reply: len(reply.printed))
        self.write("user", [{"type": "tool_result", "tool_use_id": call, "content": output, "is_error": failed}])
        return reply

    def compact(self):
        self.fire("PreCompact", trigger="manual")
        return self.fire("SessionStart", source="compact")

    def end(self):
        return self.fire("SessionEnd", reason="other")

    def write(self, role, content, **fields):
        line = {
            "isSidechain": False,
            "type": role,
            "message": {"role": role, "content": content},
            "uuid": str(uuid.uuid4()),
            "timestamp": datetime.fromtimestamp(self.user.runtime.now(), UTC).isoformat(),
            "cwd": str(self.cwd),
            "sessionId": self.id,
        }
        with self.transcript.open("a", encoding="utf-8") as file:
            file.write(json.dumps(line | fields) + "\n")
