"""One session of each other agent, as its real client wrote it against a scripted API, less some bookkeeping.

In each, the user asks to fix the port, `sh check.sh` fails, src/app.py is edited, and hooks give a lesson at each step.
"""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

PROMPT = "Run the checks and fix the port."
SESSIONS = {
    "codex": "01a2d73c-4a36-7243-bf78-872fa8b86bbf",
    "gemini": "9a734bb1-a707-48e4-833a-710d086d8fb5",
    "opencode": "ses_d28c6762dffeeOdI5hdFPMz9tP",
    "copilot": "98fb2461-932c-4c37-a131-34fffba7be09",
}
PLACES = {
    "codex": ".codex/sessions/2027/01/02/rollout-2027-01-02T16-29-42-{}.jsonl",
    "gemini": ".gemini/tmp/app/chats/session-2027-01-02T16-29-{:.8}.jsonl",
    "opencode": ".local/share/opencode/opencode.db/{}",
    "copilot": ".copilot/session-state/{}/events.jsonl",
}
_SAMPLES = Path(__file__).parents[1] / "samples" / "other-agents"
TABLES = """
    CREATE TABLE session (id TEXT PRIMARY KEY, parent_id, directory, permission, time_created, time_updated, model);
    CREATE TABLE message (id TEXT PRIMARY KEY, session_id, time_created, data);
    CREATE TABLE part (id TEXT PRIMARY KEY, message_id, session_id, time_created, data);
"""


def write_transcript(user, name, prompt=PROMPT):
    """Put the sample where that agent keeps it, as a session in the user's repository. Returns its path."""
    text = (_SAMPLES / f"{name}.jsonl").read_text().replace("/home/dev/shop", str(user.repo)).replace(PROMPT, prompt)
    text = re.sub(
        r"Lesson given [^:]+: use port 8080\.", lambda m: f"<memdesk-notes>\\n{m[0]}\\n</memdesk-notes>", text
    )
    path = user.root / PLACES[name].format(SESSIONS[name])
    if name == "opencode":
        _write_database(path.parent, *map(json.loads, text.splitlines()))
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    if name == "gemini":
        (path.parents[1] / ".project_root").write_text(str(user.repo))
    return path


def _write_database(path, session, *messages):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(TABLES)
        id, times = session["id"], session["time"]
        row = (id, session["directory"], json.dumps(session["permission"]), times["created"], times["updated"])
        db.execute("INSERT INTO session VALUES (?, NULL, ?, ?, ?, ?, ?)", (*row, json.dumps(session["model"])))
        for message in messages:
            info, at = message["info"], message["info"]["time"]["created"]
            db.execute("INSERT INTO message VALUES (?, ?, ?, ?)", (info["id"], id, at, json.dumps(info)))
            parts = [(part["id"], info["id"], id, at, json.dumps(part)) for part in message["parts"]]
            db.executemany("INSERT INTO part VALUES (?, ?, ?, ?, ?)", parts)
