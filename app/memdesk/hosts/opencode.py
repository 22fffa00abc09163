"""OpenCode as a `Host`. Its plugin, `opencode.js`, runs the same commands as other agents' hooks.

Its sessions are in one SQLite database, which is only ever read. A transcript's path is the database's, followed by
the session's id, and an offset counts the parts of the session's messages.
"""

import json
import re
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from memdesk.config.caller import Caller
from memdesk.hosts import config_files
from memdesk.hosts.adapter import Adapter
from memdesk.hosts.claude_code.settings import is_ours
from memdesk.hosts.config_files import ConfigFile
from memdesk.hosts.install_steps import SHIPPED
from memdesk.hosts.json_lines import ends_before, weight
from memdesk.hosts.protocol import Event, EventKind, Findings, Origin, Stretch
from memdesk.hosts.turns import spoken
from memdesk.model.conversation import Turn
from memdesk.model.errors import MemdeskError
from memdesk.model.records import digest
from memdesk.text.json_values import Json, as_object, decode, objects
from memdesk.text.strings import string

_PART = 512
"""What a part adds to an offset: about its size, as offsets elsewhere are bytes. Its real size changes over time."""
_WIRING = re.compile(r"^const WIRING = (.*?);\r?$", re.MULTILINE)
_PARTS = """
    SELECT part.id, message.time_created,
        (SELECT count(*) FROM part AS other WHERE other.message_id = message.id AND other.rowid < part.rowid),
        CAST(part.data AS BLOB),
        CAST(json_remove(message.data, '$.summary.diffs') AS BLOB),
        message.id = (
            SELECT id FROM message WHERE session_id = :session AND json_extract(data, '$.role') = 'assistant'
            ORDER BY time_created DESC, id DESC LIMIT 1
        )
    FROM part JOIN message ON message.id = part.message_id
    WHERE part.session_id = :session
        AND part.rowid >= (SELECT rowid FROM part WHERE session_id = :session ORDER BY rowid LIMIT 1 OFFSET :start)
    ORDER BY part.rowid LIMIT :number
"""


class OpenCode(Adapter):
    name = "opencode"
    title = "OpenCode"
    events: Mapping[str, EventKind] = {
        "SessionStart": "session_start",
        "UserPromptSubmit": "prompt",
        "PreToolUse": "command",
        "PostToolUse": "tool",
        "SubagentStart": "subagent_start",
        "Stop": "stop",
        "SessionEnd": "session_end",
    }
    tools = {
        "bash": "Bash",
        "read": "Read",
        "edit": "Edit",
        "apply_patch": "Edit",
        "write": "Write",
        "glob": "Glob",
        "grep": "Grep",
        "todowrite": "TodoWrite",
    }

    def folder(self, caller: Caller) -> Path:
        default = caller.path(caller.env.get("XDG_CONFIG_HOME") or "~/.config") / "opencode"
        return caller.path(caller.env.get("OPENCODE_CONFIG_DIR") or default)

    def hooks_path(self, caller: Caller) -> Path:
        return self.folder(caller) / "plugins" / "memdesk.js"

    def files(self, caller: Caller) -> list[ConfigFile]:
        """The plugin also adds the MCP server, so none of the user's own files changes."""
        path = self.hooks_path(caller)
        return [ConfigFile("plugin", path, partial(self._plugin, path), lambda text: "" if is_ours(text) else text)]

    def installed_commands(self, caller: Caller) -> dict[str, list[str]]:
        found = _WIRING.search(config_files.read_file(self.hooks_path(caller)))
        commands = as_object(decode(found[1].encode()).get("hooks")) if found else {}
        return {event: [string(command)] for event, command in commands.items()}

    def obstacles(self, caller: Caller) -> Findings:
        try:
            list(_query(_database(caller), _PARTS, session="", start=0, number=1))
        except OSError as error:
            yield "broken", f"{error}. Nothing is captured from it until a newer memdesk or OpenCode mends that."

    def result(self, fields: Json) -> tuple[str, bool]:
        return string(fields.get("tool_response")), bool(fields.get("exit"))

    def context(self, event: Event, text: str) -> Json:
        return {"additionalContext": text}

    def denial(self, event: Event, reason: str) -> Json:
        return self.context(event, reason)

    def transcripts(self, caller: Caller) -> Iterable[Path]:
        return self.beside(_database(caller) / "any")

    def beside(self, transcript: Path) -> Iterable[Path]:
        database = transcript.parent
        with suppress(OSError):  # `doctor` reports it. The other agents' sessions are still read.
            return [database / id for (id,) in _query(database, "SELECT id FROM session WHERE parent_id IS NULL")]
        return []

    def model_options(self, transcript: Path, env: Mapping[str, str]) -> dict[str, str] | None:
        row = _first(transcript, "SELECT model FROM session WHERE id = :session")
        match decode(string(row and row[0]).encode()):
            case {"providerID": str(provider), "id": str(model)}:
                return {"model": f"{provider}/{model}"}
        return None

    def find_transcript(self, caller: Caller, session: str) -> str:
        return str(_database(caller) / session)

    def origin(self, transcript: Path) -> Origin | None:
        query = "SELECT directory, time_created, permission FROM session WHERE id = :session AND parent_id IS NULL"
        if not (row := _first(transcript, query)):
            return None
        rules = objects(decode(f'{{"rules": {row[2] or "[]"}}}'.encode()).get("rules"))
        is_headless = {"permission": "question", "pattern": "*", "action": "deny"} in rules
        return Origin(transcript.name, row[0], row[1] / 1000, is_headless)

    def size(self, transcript: Path) -> int:
        return _PART * int((_first(transcript, "SELECT count(*) FROM part WHERE session_id = :session") or [0])[0])

    def modified(self, transcript: Path) -> float:
        return int((_first(transcript, "SELECT time_updated FROM session WHERE id = :session") or [0])[0]) / 1000

    def ending(self, transcript: Path, size: int) -> str:
        """Undoing a message deletes its parts, and later ones take their places."""
        row = _first(transcript, _PARTS, start=size // _PART - 1, number=1)
        return str(row[0]) if row and size else ""

    def unread(self, transcript: Path, offset: int) -> int:
        size = self.size(transcript)
        return size - offset if size >= offset else size

    def read_turns(self, transcript: Path, offset: int, limit: int) -> Stretch:
        if not (size := self.size(transcript)):
            return Stretch((), offset)
        turns: list[Turn] = []
        end, gathered = offset if 0 <= offset <= size else 0, 0
        for new, is_final in self._parts(transcript, end // _PART, -1):
            if not is_final or (new and turns and ends_before(new[0], gathered, limit)):
                break
            turns += new
            end, gathered = end + _PART, gathered + weight(new)
        return Stretch(tuple(turns), end)

    def tail_turns(self, transcript: Path, size: int, end: int | None = None) -> list[Turn]:
        last = (self.size(transcript) if end is None else end) // _PART
        first = max(last - size // _PART, 0)
        return [turn for new, _ in self._parts(transcript, first, last - first) for turn in new]

    def resume_command(self, session: str) -> list[str]:
        return ["opencode", "--session", session]

    def _parts(self, transcript: Path, start: int, number: int) -> Iterator[tuple[list[Turn], bool]]:
        """Yield the turns of each part, and whether they are final. The reply that is being written is not."""
        origin = self.origin(transcript) or Origin("", "", 0)
        rows = _query(transcript.parent, _PARTS, session=transcript.name, start=start, number=number)
        for _, created, position, data, info, is_last_reply in rows:
            part, message = decode(data), decode(info)
            # A fork's copies get new ids, but keep their message's time. A pause must hold for them too.
            said = string(part.get("text") if message.get("role") == "user" else part.get("callID"))
            id = digest((created, position, said), 32)
            cwd = string(as_object(message.get("path")).get("cwd")) or origin.folder
            turns = [
                replace(turn, uuid=f"{id}:{place}" if place else id, at=created / 1000, cwd=cwd)
                for place, turn in enumerate(self._turns(part, message, cwd, origin.scripted))
            ]
            yield turns, not is_last_reply or "completed" in as_object(message.get("time"))

    def _turns(self, part: Json, message: Json, cwd: str, scripted: bool) -> list[Turn]:
        text, state = string(part.get("text")), as_object(part.get("state"))
        if part.get("type") == "tool" and state.get("status") in ("completed", "error"):
            tool, erred = string(part.get("tool")), state["status"] == "error"
            output, failed = state.get("error" if erred else "output"), as_object(state.get("metadata")).get("exit")
            ran = not erred or tool != "bash"
            return self.finished(tool, state.get("input"), cwd, string(output), failed=erred or bool(failed), ran=ran)
        if part.get("type") != "text" or part.get("synthetic") or part.get("ignored") or message.get("summary") is True:
            return []
        if message.get("role") != "user":
            return spoken("assistant", [text])
        if scripted and re.fullmatch(r'"(?:[^"\\]|\\.)*+"', text, re.DOTALL):  # `opencode run` quotes its argument.
            text = text[1:-1].replace('\\"', '"')
        return [replace(turn, scripted=scripted) for turn in spoken("user", [text])]

    def _plugin(self, path: Path, present: str) -> str:
        if present and not is_ours(present):
            raise MemdeskError(f"{path} is not memdesk's plugin. Rename it first; nothing was changed.")
        wiring = {
            "shell": config_files.shell_arguments("")[:-1],
            "hooks": self.commands(),
            "server": config_files.server_entry(self.name),
        }
        template = (SHIPPED / "opencode.js").read_text("utf-8")
        return _WIRING.sub(lambda _: f"const WIRING = {json.dumps(wiring)};", template)


def _database(caller: Caller) -> Path:
    folder = caller.path(caller.env.get("XDG_DATA_HOME") or "~/.local/share") / "opencode"
    return folder / (caller.env.get("OPENCODE_DB") or "opencode.db")


def _query(database: Path, query: str, **values: object) -> Iterator[Any]:
    """Yield the rows. A database that is missing has none."""
    if not database.is_file():
        return
    try:
        with closing(sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True, timeout=1)) as db:
            yield from db.execute(query, values)
    except sqlite3.Error as error:
        raise OSError(f"OpenCode's sessions in {database} cannot be read: {error}") from None


def _first(transcript: Path, query: str, **values: object) -> Any:
    with suppress(OSError):  # Recall does without the transcript.
        return next(_query(transcript.parent, query, session=transcript.name, **values), None)
    return None
