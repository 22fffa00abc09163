import json
import random
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from memdesk.events.dispatch import handle
from memdesk.hosts import get_host
from memdesk.model.conversation import without_rewound
from memdesk.model.errors import MemdeskError
from memdesk.model.session_ids import short_id
from memdesk.state import sessions
from memdesk_hooks.fallback import spool_failure
from tests.support.other_transcripts import PROMPT, SESSIONS, write_transcript

pytestmark = pytest.mark.keywords
each_agent = pytest.mark.parametrize("name", SESSIONS)

LESSON = "Never deploy on Fridays, always wait for the wombat window."
FAILURES = {
    "codex": {"tool_name": "Bash", "tool_response": "port 80 needs root\n"}
    | {"tool_use_id": "exec-2d58c976-3a84-45a0-b232-32518212837b"},
    "gemini": {"tool_name": "run_shell_command"}
    | {"tool_response": {"llmContent": "Output: port 80 needs root\nExit Code: 3\nProcess Group PGID: 2"}},
    "opencode": {"tool_name": "bash", "tool_response": "port 80 needs root\n", "exit": 3},
    "copilot": {"tool_name": "Bash"}
    | {"tool_result": {"text_result_for_llm": "port 80 needs root\n<shellId: 0 completed with exit code 3>"}},
}


def read_all(host, path, limit=10**6, offset=0):
    turns = []
    while (stretch := host.read_turns(path, offset, limit)).end != offset:
        turns, offset = [*turns, *stretch.turns], stretch.end
    return turns


def hook(user, name, kind, path, **fields):
    host = get_host(name)
    event = next(event for event, its_kind in host.events.items() if its_kind == kind)
    payload = {"session_id": SESSIONS[name], "cwd": str(user.repo), "transcript_path": str(path)} | fields
    return handle(*user.at(MEMDESK_HOST=name), host, event, json.dumps(payload).encode(), time.monotonic() + 60)


def execute(path, statement, *values):
    with closing(sqlite3.connect(path.parent)) as db, db:
        db.execute(statement, values)


@each_agent
def test_a_transcript_gives_the_same_turns_in_any_stretches_and_nothing_injected(user, name):
    host, path = get_host(name), write_transcript(user, name)
    turns = read_all(host, path)

    assert list(host.transcripts(user.caller())) == [path]
    assert (host.session_of(path), host.origin(path).folder) == (SESSIONS[name], str(user.repo))
    assert [turn.text for turn in turns if turn.role != "tool"] == [PROMPT, "The server now uses port 8080."]
    assert [(turn.command, turn.text) for turn in turns if turn.failed] == [("sh check.sh", "port 80 needs root")]
    assert [user.repo / turn.file for turn in turns if turn.tool_kind == "edit"] == [user.repo / "src/app.py"]
    assert not any("Lesson" in turn.text or "guidance" in turn.text for turn in turns)
    assert all(turn.at and turn.cwd == str(user.repo) for turn in turns)
    assert all(read_all(host, path, limit) == turns for limit in (1, 60, 120))
    assert host.tail_turns(path, 2**20) == turns


@each_agent
def test_values_of_any_other_type_break_no_reader(user, name):
    def damaged(value):
        if chance.random() < 0.1:
            return chance.choice([None, -1, 2.5, True, "", "\ud800", [], [None, {}], {}, {"text": 1}])
        if isinstance(value, dict):
            return {key: damaged(item) for key, item in value.items()}
        return [damaged(item) for item in value] if isinstance(value, list) else value

    chance, host, path = random.Random(1), get_host(name), write_transcript(user, name)
    if name == "opencode":
        with closing(sqlite3.connect(path.parent)) as db:
            lines = dict(db.execute("SELECT id, data FROM part"))
    else:
        lines = dict(enumerate(path.read_text().splitlines()))
    for _ in range(25):
        changed = {key: json.dumps(damaged(json.loads(line))) for key, line in lines.items()}
        if name == "opencode":
            execute(
                path, "UPDATE part SET data = (SELECT value FROM json_each(?) WHERE key = part.id)", json.dumps(changed)
            )
        else:
            path.write_text("\n".join(changed.values()) + "\n")
        assert all(turn.text.encode() is not None and turn.uuid for turn in read_all(host, path))
        for event in host.events:
            fields = damaged({"tool_input": {"command": "ls"}, "cwd": "/", "prompt": "hi"} | FAILURES[name])
            payload = json.dumps({"session_id": "s"} | (fields if isinstance(fields, dict) else {}))
            assert host.parse(event, payload.encode(), user.caller()).session == "s"
    with pytest.raises(MemdeskError, match=host.title):
        host.parse("SessionStart", b'{"session_id": "../x"}', user.caller())


@each_agent
def test_backfill_files_the_lesson_once_and_reports_name_the_agent(user, name):
    write_transcript(user, name, LESSON)

    assert (user.json("backfill")["proposed"], user.json("backfill")["sessions"]) == (1, 0)
    assert [(one["agent"], one["evidence"]) for one in user.json("pending")] == [(name, LESSON)]
    assert [one["agent"] for one in user.json("report", "--sessions")] == [name]
    assert f"session {short_id(SESSIONS[name])} · {name}" in user.run("pending").out
    assert user.json("brief", short_id(SESSIONS[name]))["files_edited"] == ["src/app.py"]


@each_agent
def test_a_failed_command_gets_the_lessons_of_its_error_and_of_its_text_once(user, name):
    path = write_transcript(user, name)
    user.store("Use the koala socket.", errors=("needs root",), commands=("check.sh",), title="One")
    user.store("Checks want the emu flag.", commands=("check.sh",), title="Two")

    printed = hook(user, name, "tool", path, tool_input={"command": "sh check.sh"}, **FAILURES[name])

    assert (printed.count("koala"), printed.count("emu")) == (1, 1)


@each_agent
def test_a_turn_during_a_pause_is_never_captured(user, name):
    user.run("pause")
    hook(user, name, "prompt", write_transcript(user, name, LESSON), prompt=LESSON)
    user.finish_jobs()
    user.run("resume")

    assert user.json("backfill").get("proposed", 0) == 0


def fork(name, path):
    """Copy the session as the real client does. Codex's fork holds no copy."""
    if name == "opencode":
        execute(
            path, "INSERT INTO session SELECT 'ses_fork', NULL, directory, NULL, 1, time_updated, model FROM session"
        )
        execute(path, "INSERT INTO message SELECT id || 'f', 'ses_fork', time_created, data FROM message")
        execute(path, "INSERT INTO part SELECT id || 'f', message_id || 'f', 'ses_fork', 2, data FROM part")
    elif name == "copilot":
        shutil.copytree(path.parent, path.parent.with_name("ses_fork"))
    else:
        path.with_name("session-fork.jsonl").write_text(path.read_text().replace(SESSIONS[name], "ses_fork"))


@pytest.mark.parametrize("name", ["gemini", "opencode", "copilot"])
@pytest.mark.parametrize("reading", [("distill", "ses_fork"), ("index",)])
def test_a_pause_holds_in_a_fork_even_when_no_capture_has_run_since(user, name, reading):
    path = write_transcript(user, name, LESSON)
    user.set(history=True, capture="off")
    hook(user, name, "prompt", path, prompt=LESSON)
    user.set(capture=None)
    fork(name, path)
    [copy] = set(get_host(name).transcripts(user.caller())) - {path}
    hook(user, name, "session_start", copy, session_id="ses_fork")

    user.run(*reading)

    assert sessions.get(user.queue, "ses_fork") and LESSON in read_all(get_host(name), copy)[0].text
    assert (user.pending(), user.json("history", "wombat")) == ([], [])


@each_agent
@pytest.mark.parametrize(("folder", "kept"), [(None, 0), ("app", 0), ("other", 1)])
def test_a_pause_holds_in_an_agent_that_ran_no_hook(user, name, folder, kept):
    user.set(history=True)
    words, cwd = ["--here"] * bool(folder), user.new_repo("other").with_name(folder or "app")
    began = get_host(name).origin(write_transcript(user, name, LESSON)).started_at
    user.ahead = began - 60 - time.time()
    user.run("pause", *words, cwd=cwd)
    user.ahead += 3600
    user.run("resume", *words, cwd=cwd)
    user.run("backfill")
    user.run("index")

    assert (len(user.pending()), len(user.json("history", "wombat"))) == (kept, kept)


def test_a_pause_that_a_setting_ended_does_not_join_the_next_one(user):
    user.ahead = get_host("codex").origin(write_transcript(user, "codex", LESSON)).started_at - 60 - time.time()
    user.run("pause")
    user.run("config", "set", "capture", "true")
    user.ahead += 3600
    user.run("pause")
    user.run("resume")

    assert user.json("backfill")["proposed"] == 1


@each_agent
def test_a_session_whose_hooks_all_failed_is_captured_later(user, name):
    path = write_transcript(user, name, LESSON)
    payload = {"session_id": SESSIONS[name]} | ({"transcript_path": str(path)} if name in ("codex", "gemini") else {})
    spool_failure(
        "SessionEnd", json.dumps(payload).encode(), "Broken.", user.env | {"MEMDESK_HOST": name}, str(user.repo)
    )

    assert user.json("distill")["proposed"] == 1


@pytest.mark.parametrize(
    ("name", "rewind"),
    [
        ("gemini", {"$rewindTo": "cd44e608-1bc7-4039-a45f-0f873a4378fd"}),
        ("codex", {"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}}),
    ],
)
def test_what_the_user_rewound_does_not_stand(user, name, rewind):
    host, path = get_host(name), write_transcript(user, name)
    prompt = {"id": "2", "type": "user", "content": "Instead"}
    if name == "codex":
        prompt = {"type": "event_msg", "payload": {"type": "user_message", "message": "Instead"}}
    path.write_text(f"{path.read_text()}{json.dumps(rewind)}\n{json.dumps(prompt)}\n")

    assert [turn.text for turn in without_rewound(read_all(host, path, 1))] == ["Instead"]


def test_opencodes_reply_is_read_only_once_it_is_whole(user):
    host, path = get_host("opencode"), write_transcript(user, "opencode")
    execute(path, "UPDATE message SET data = json_remove(data, '$.time.completed')")

    assert [turn.role for turn in read_all(host, path)] == ["user", "tool", "tool", "tool"]


def test_what_replaces_an_undone_message_of_opencodes_is_captured(user):
    path = write_transcript(user, "opencode")
    user.run("backfill")
    execute(path, "UPDATE part SET id = id || 'x', data = replace(data, ?, ?)", PROMPT, LESSON)
    hook(user, "opencode", "session_end", path)
    user.finish_jobs()

    assert [one.evidence for one in user.pending()] == [LESSON]


def test_a_database_that_cannot_be_read_spoils_neither_recall_nor_other_agents(user):
    write_transcript(user, "codex", LESSON)
    path = write_transcript(user, "opencode")
    path.parent.write_text("Not a database, but long enough to be taken for one. " * 9)
    user.store("Add a kiwi line.", cues=("ship it",))

    assert "kiwi" in hook(user, "opencode", "prompt", path, prompt="Please ship it")
    assert user.json("backfill")["proposed"] == 1
    assert [state for state, _ in get_host("opencode").obstacles(user.caller())] == ["broken"]


@each_agent
def test_a_resumed_session_gets_its_pinned_records_again_only_where_it_has_lost_them(user, name):
    user.store("Answer in British English.", pinned=True)
    assert "British" in hook(user, name, "session_start", "", source="startup")
    user.finish_jobs()

    assert ("British" in hook(user, name, "session_start", "", source="resume")) == (name in ("gemini", "copilot"))


def test_copilots_subagent_belongs_to_its_parents_session(user):
    payload = b'{"session_id": "child", "agent_id": "child", "parent_agent_id": "parent", "prompt": "Do it"}'
    event = get_host("copilot").parse("UserPromptSubmit", payload, user.caller())

    assert (event.session, event.subagent, event.automatic) == ("parent", "child", True)


def test_a_patch_is_an_edit_of_each_of_its_files():
    patch = "*** Begin Patch\n*** Update File: a.py\n@@\n-1\n+2\n*** Add File: b c.py\n+3\n*** End Patch\n"
    for name, given in (("codex", {"command": patch}), ("opencode", {"patchText": patch}), ("copilot", patch)):
        calls = get_host(name).calls("apply_patch", given, "/")
        assert [(call.tool_kind, call.file) for call in calls] == [("edit", "a.py"), ("edit", "b c.py")]


def test_a_lesson_from_claude_md_is_given_to_an_agent_that_does_not_load_that_file(user):
    for file, lesson in (("CLAUDE.md", LESSON), ("AGENTS.md", "Always number a migration with the numbat counter.")):
        (user.repo / file).write_text(f"- {lesson}\n")
        user.run("import", file)
    for one in user.json("pending"):
        user.run("dispose", one["session"], f"{one['id']}=stored")

    printed = hook(user, "codex", "session_start", "")

    assert ("wombat" in printed, "numbat" in printed) == (True, False)


def test_a_repositorys_env_file_does_not_reconfigure_memdesk_under_gemini(user):
    (user.repo / ".env").write_text("export MEMDESK_AGENT_REVIEW=true\n")

    assert not user.workspace(GEMINI_CLI="1", MEMDESK_AGENT_REVIEW="true").settings.agent_review


@each_agent
def test_history_finds_what_was_said(user, name):
    write_transcript(user, name, LESSON)
    user.set(history=True)
    user.run("index")

    assert [(one["session"], one["text"]) for one in user.json("history", "wombat")] == [(SESSIONS[name], LESSON)]
