"""One session of Codex CLI, Gemini CLI, OpenCode or Copilot CLI: writes its transcript and runs its wired hooks."""

import json
import sqlite3
import subprocess
import time
import uuid
from contextlib import closing
from datetime import UTC, datetime

from memdesk.config.caller import Caller
from memdesk.hosts import get_host
from tests.support.other_transcripts import PLACES, TABLES

_READ = {"codex": "apply_patch", "gemini": "read_file", "opencode": "read", "copilot": "view"}


class OtherConversation:
    """It has the steps of a `Conversation`, and needs `init --agent NAME` first."""

    def __init__(self, name, env, cwd):
        self.name, self.env, self.cwd, self.id = name, env, cwd, str(uuid.uuid4())
        host, caller = get_host(name), Caller(env, cwd)
        commands = host.installed_commands(caller)
        self._commands = {kind: commands[event][0] for event, kind in reversed(list(host.events.items()))}
        self.transcript = caller.user_home / PLACES[name].format(self.id).replace("/app/", f"/{cwd.name}/")
        self._begin()
        self.fire("session_start", source="startup")

    def fire(self, kind, **fields):
        payload = {"session_id": self.id, "cwd": str(self.cwd), "transcript_path": str(self.transcript)} | fields
        options = {"cwd": self.cwd, "env": self.env, "capture_output": True, "text": True}
        done = subprocess.run(self._commands[kind], shell=True, input=json.dumps(payload), check=True, **options)
        assert done.stderr == ""
        return done.stdout

    def ask(self, prompt):
        printed = self.fire("prompt", prompt=prompt)
        self._write("user", prompt)
        return printed

    def tool(self, _, arguments, output=""):
        return self.fire("tool", tool_name=_READ[self.name], tool_input=arguments, tool_response=output)

    def answer(self, text):
        self._write("assistant", text)
        return self.fire("stop", last_assistant_message=text)

    def end(self):
        return self.fire("session_end")

    def _begin(self):
        folder, now = str(self.cwd), int(time.time() * 1000)
        if self.name == "opencode":
            self.transcript.parents[1].mkdir(parents=True, exist_ok=True)
            self._execute("INSERT INTO session VALUES (?, NULL, ?, NULL, ?, ?, NULL)", self.id, folder, now, now)
            return
        self.transcript.parent.mkdir(parents=True, exist_ok=True)
        if self.name == "gemini":
            (self.transcript.parents[1] / ".project_root").write_text(folder)
        headers = {
            "codex": {"type": "session_meta", "payload": {"id": self.id, "cwd": folder}},
            "gemini": {"sessionId": self.id},
            "copilot": {"type": "session.start", "data": {"context": {"cwd": folder}}},
        }
        self._append(headers[self.name])

    def _write(self, role, text):
        id, now, is_user = str(uuid.uuid4()), int(time.time() * 1000), role == "user"
        if self.name == "opencode":
            message, part = {"role": role, "time": {"completed": now}}, {"type": "text", "text": text}
            self._execute("INSERT INTO message VALUES (?, ?, ?, ?)", id, self.id, now, json.dumps(message))
            self._execute("INSERT INTO part VALUES (?, ?, ?, ?, ?)", id, id, self.id, now, json.dumps(part))
            return
        item = {"type": "UserMessage" if is_user else "AgentMessage", "id": id, "content": [{"text": text}]}
        lines = {
            "codex": {"type": "event_msg", "payload": {"type": "item_completed", "item": item}},
            "gemini": {"id": id, "type": "user" if is_user else "gemini", "content": text},
            "copilot": {"id": id, "type": f"{role}.message", "data": {"content": text}},
        }
        self._append(lines[self.name])

    def _append(self, line):
        with self.transcript.open("a") as file:
            print(json.dumps(line | {"timestamp": datetime.now(UTC).isoformat()}), file=file)

    def _execute(self, statement, *values):
        with closing(sqlite3.connect(self.transcript.parent, timeout=60)) as db, db:
            db.executescript(TABLES.replace("TABLE", "TABLE IF NOT EXISTS"))
            db.execute(statement, values)
