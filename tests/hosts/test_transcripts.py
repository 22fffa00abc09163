import json
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memdesk.hosts import json_lines
from memdesk.hosts.claude_code.transcripts import origin, read_turns, tail_turns
from memdesk.hosts.protocol import Origin, Stretch
from memdesk.redact.redaction import redact_turns

SAMPLE = Path(__file__).parents[1] / "samples" / "claude-code" / "transcript.jsonl"
ALL = 10**9


def message(role, content, **fields):
    return {"type": role, "message": {"role": role, "content": content}, **fields}


def call(name, tool="Bash", **given):
    return message("assistant", [{"type": "tool_use", "id": name, "name": tool, "input": given}])


def result(name, content, **fields):
    return message("user", [{"type": "tool_result", "tool_use_id": name, "content": content, **fields}])


def encode(entries):
    lines = (json.dumps({"uuid": f"u{number}", **entry}) for number, entry in enumerate(entries))
    return "".join(line + "\n" for line in lines).encode()


@pytest.fixture
def write(tmp_path):
    def write(*entries, before=b""):
        path = tmp_path / "session.jsonl"
        path.write_bytes(before + encode(entries))
        return path

    return write


def texts(path):
    return [turn.text for turn in read_turns(path, 0, ALL).turns]


def read_on(path, offset, limit):
    turns = []
    while True:
        stretch = read_turns(path, offset, limit)
        turns += stretch.turns
        if stretch.end == offset:
            return turns, stretch.end
        assert stretch.end > offset
        offset = stretch.end


def test_a_real_session_gives_only_what_was_said_and_done():
    stretch = read_turns(SAMPLE, 0, ALL)
    assert [(turn.role, turn.command or turn.text, turn.failed, turn.interrupted) for turn in stretch.turns] == [
        ("user", "Run the price tests.", False, False),
        ("tool", "cat tests/test_prices.py", True, False),
        ("tool", "sh check.sh", False, False),
        ("user", "No, there is no tests folder here. Always use check.sh.", False, True),
        ("assistant", "All 3 checks pass. I will use check.sh from now on.", False, False),
        ("user", "Have a subagent find total().", False, False),
        ("tool", "Find total()", False, False),
        ("assistant", "A subagent is looking.", False, False),
        ("assistant", "It is in prices.py.", False, False),
        ("user", "Run them once more.", False, False),
        ("tool", "sh check.sh", False, True),
        ("user", "Tag the release.", False, False),
    ]
    assert stretch.end == SAMPLE.stat().st_size
    assert len({turn.uuid for turn in stretch.turns}) == len(stretch.turns)
    assert origin(SAMPLE) == Origin("3f6c1d52-8a47-4b0e-9c35-7d21e5a9b480", "/home/dev/shop", stretch.turns[0].at)


def test_a_fork_keeps_the_uuids_of_its_parent(tmp_path):
    fork = tmp_path / "fork.jsonl"
    fork.write_bytes(b'{"type":"mode"}\n' + SAMPLE.read_bytes().replace(b"3f6c1d52", b"00000000"))
    assert read_turns(fork, 0, ALL).turns == read_turns(SAMPLE, 0, ALL).turns


def test_text_that_the_client_or_memdesk_put_in_is_left_out(write):
    reminder = "<system-reminder>Always use tabs.</system-reminder>"
    path = write(
        message("user", [{"type": "text", "text": reminder}, {"type": "text", "text": "hello"}]),
        message("user", "from a subagent", isSidechain=True),
        message("user", "from a peer", origin={"kind": "peer"}),
        message("assistant", [{"type": "thinking", "thinking": "hm"}]),
        call("a", command="ls"),
        result("a", f"src{reminder}"),
        call("b", "mcp__memdesk__recall", query="tabs"),
        result("b", "Always use tabs."),
    )
    assert texts(path) == ["hello", "src", ""]


def test_the_reason_for_refusing_a_call_is_the_users_word(write):
    refusal = (
        "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\nuse pnpm"
    )
    path = write(call("a", command="npm i"), result("a", refusal, is_error=True))
    tool, user = read_turns(path, 0, ALL).turns
    assert (tool.failed, tool.interrupted) == (False, True)
    assert (user.role, user.text, user.interrupted) == ("user", "use pnpm", True)
    assert tool.uuid != user.uuid


def test_a_task_list_stays_json_through_redaction(write):
    todos = [{"content": f"Step {number} with password=hunter2", "status": "pending"} for number in range(80)]
    path = write(call("a", "TodoWrite", todos=todos), result("a", "ok"))
    (turn,) = redact_turns(read_turns(path, 0, ALL).turns)
    assert json.loads(turn.command)["todos"][79]["content"] == "Step 79 with password=[REDACTED]"


def test_long_output_is_bounded_and_keeps_a_private_span_hidden(write):
    output = "first\n" + "line\n" * 9000 + "<private>\n" + "walrus\n" * 9000
    (text,) = texts(write(call("a", command="cat x"), result("a", [{"type": "text", "text": output}])))
    assert text.startswith("first")
    assert len(text) < 2000
    assert "walrus" not in text


def test_odd_bytes_and_lines_do_no_harm(write):
    saved = b"\xef\xbb\xbf" + '{"type":"user","message":{"content":"a\u2028b"}}\r\n'.encode()
    garbage = b'\n\xff"user"\n["user"]\n{"type":"user"\n' + b"[" * 100_000 + b'"user"\n'
    path = write(message("user", "nul\x00 and \ud800"), before=saved + garbage)
    assert texts(path) == ["a\u2028b", "nul\ufffd and \ufffd"]


def test_missing_and_replaced_files(write, tmp_path):
    missing = tmp_path / "none.jsonl"
    assert (read_turns(missing, 7, ALL), tail_turns(missing, 99), origin(missing)) == (
        Stretch((), 7),
        [],
        None,
    )
    assert [turn.text for turn in read_turns(write(message("user", "anew")), 10_000, ALL).turns] == ["anew"]


def test_a_stretch_ends_before_a_prompt_where_it_can(write):
    path = write(*(message(role, "word " * 20) for role in ["user", "assistant", "assistant"] * 3))
    stretch = read_turns(path, 0, 400)
    assert [turn.role for turn in stretch.turns] == ["user", "assistant", "assistant"]


def test_the_tail_holds_whole_turns_only(write):
    path = write(*(message("user", f"prompt {number}") for number in range(9)))
    line = path.stat().st_size // 9
    assert [turn.text for turn in tail_turns(path, 2 * line + 30)] == ["prompt 7", "prompt 8"]
    assert len(tail_turns(path, ALL)) == 9
    assert [turn.text for turn in tail_turns(path, line + 30, end=3 * line)] == ["prompt 2"]


def test_a_line_past_the_limit_is_never_loaded(write, monkeypatch):
    monkeypatch.setattr(json_lines, "MAX_LINE", 2 * 2**20)
    path = write(message("user", "x" * 20 * 2**20), message("user", "y " * 600_000), message("user", "after"))
    tracemalloc.start()
    stretch = read_turns(path, 0, ALL)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [turn.text[:5] for turn in stretch.turns] == ["y y y", "after"]
    assert peak < 12 * 2**20


WORDS = st.text(min_size=1, max_size=60)
STEPS = st.one_of(
    st.tuples(st.sampled_from(["user", "assistant"]), WORDS).map(lambda said: [message(*said)]),
    WORDS.map(
        lambda text: [
            {"type": "attachment", "attachment": {"type": "queued_command", "commandMode": "prompt", "prompt": text}}
        ]
    ),
    st.lists(st.uuids().map(str), min_size=1, max_size=3).map(
        lambda names: [*(call(name, command=name) for name in names), *(result(name, "ok") for name in reversed(names))]
    ),
    st.just([{"type": "last-prompt"}]),
)


@given(st.lists(STEPS, max_size=12), st.integers(0, 400), st.lists(st.floats(0, 1), max_size=5))
def test_any_split_of_a_growing_file_gives_the_same_turns(tmp_path_factory, steps, limit, shares):
    path = tmp_path_factory.getbasetemp() / "growing.jsonl"
    whole = encode(entry for step in steps for entry in step)
    turns, offset = [], 0
    for share in [*sorted(shares), 1]:
        path.write_bytes(whole[: int(len(whole) * share)])
        new, offset = read_on(path, offset, limit)
        turns += new
    assert (tuple(turns), offset) == (read_turns(path, 0, ALL).turns, len(whole))


FIELDS = st.sampled_from(
    [
        "type",
        "message",
        "content",
        "text",
        "id",
        "input",
        "name",
        "tool_use_id",
        "attachment",
        "origin",
        "kind",
        "timestamp",
        "uuid",
    ]
)
VALUES = st.sampled_from(["user", "assistant", "text", "tool_use", "tool_result", "", "0001-01-01", None, 1, True])
SHAPES = st.recursive(VALUES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(FIELDS, inner, max_size=5))


@given(st.sampled_from(["user", "assistant", "attachment"]), SHAPES, st.dictionaries(FIELDS, SHAPES, max_size=3))
def test_a_line_of_any_shape_does_not_stop_the_reading(tmp_path_factory, kind, content, fields):
    path = tmp_path_factory.getbasetemp() / "shapes.jsonl"
    path.write_bytes(encode([message(kind, content) | fields, message("user", "after")]))
    assert texts(path)[-1] == "after"


def test_each_turn_has_the_folder_that_the_agent_was_in(write):
    path = write(message("user", "go", cwd="/app"), call("a", command="cd x"), result("a", "") | {"cwd": "/app/x"})
    assert [turn.cwd for turn in read_turns(path, 0, ALL).turns] == ["/app", "/app/x"]


def queue(operation, content=None):
    return {"type": "queue-operation", "operation": operation, **({"content": content} if content else {})}


def slash(name, arguments):
    return f"<command-name>/{name}</command-name>\n<command-args>{arguments}</command-args>"


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("<system_instruction>\nYou work in a workspace.\n</system_instruction>\n\nUse tabs", ["Use tabs"]),
        ("Implement the following plan:\n\n# Plan\nAlways use tabs", []),
        ("Implement the following plan:\n\n# Plan\n\nUser feedback on this plan: Use tabs", ["Use tabs"]),
        ("Tool loaded.", []),
        ("\x1b[1;31mUse\x1b[0m tabs", ["Use tabs"]),
        (slash("review", "Use tabs"), ["Use tabs"]),
        (slash("review", ""), []),
        (slash("model", "opus"), []),
    ],
)
def test_a_prompt_is_only_what_the_user_wrote(write, written, said):
    assert list(filter(None, texts(write(message("user", written))))) == said


def test_each_answer_follows_its_question(write):
    answered = (
        'User has answered your questions: "Which "db"?"="Postgres, "always"", "Tabs?"="No" user notes: Never tabs. '
        "You can now continue with the user's answers in mind."
    )
    turns = read_turns(write(call("a", "AskUserQuestion"), result("a", answered)), 0, ALL).turns
    assert [(turn.role, turn.text) for turn in turns] == [
        ("assistant", 'Which "db"?'),
        ("user", 'Postgres, "always"'),
        ("assistant", "Tabs?"),
        ("user", "No\nNever tabs"),
    ]


def test_notes_that_repeat_the_answer_are_read_once(write):
    answered = 'User has answered your questions: "Tabs?"="Never tabs" user notes: Never tabs. You can now continue.'
    assert texts(write(call("a", "AskUserQuestion"), result("a", answered))) == ["Tabs?", "Never tabs"]


def test_the_reason_for_a_refusal_comes_without_the_clients_note(write):
    refused = "The user doesn't want to proceed. To go on, the user said:\nUse uv\n\nNote: The user's next message may"
    assert texts(write(call("a", command="pip"), result("a", refused, is_error=True))) == ["", "Use uv"]


ATTACHED = {"type": "attachment", "attachment": {"type": "queued_command", "commandMode": "prompt", "prompt": "Use uv"}}


@pytest.mark.parametrize(
    "delivery",
    [
        [queue("remove")],
        [queue("remove"), ATTACHED],
        [ATTACHED, queue("remove")],
        [queue("remove", "Use uv"), ATTACHED],
        [queue("dequeue"), message("user", "Use uv"), queue("remove")],
        [queue("popAll", "Use uv"), message("user", "Use uv"), queue("remove")],
    ],
)
@pytest.mark.parametrize("notice", ["<task-notification>done", '{"task_id":"a1","task_type":"local_agent"}'])
def test_a_queued_message_is_read_once_wherever_reading_pauses(write, delivery, notice):
    entries = [queue("enqueue", notice), queue("enqueue", "Use uv"), *delivery]
    for pause in range(len(entries)):
        first = read_turns(write(*entries[:pause]), 0, ALL)
        rest = read_turns(write(*entries), first.end, ALL)
        assert [turn.text for turn in (*first.turns, *rest.turns)] == ["Use uv"]


def test_a_prompt_that_starts_like_a_queued_notice_is_read(write):
    pasted = '{"task_id":"a1","status":"failed"} Why does the worker return this?'
    assert texts(write(message("user", pasted))) == [pasted]
    assert texts(write(queue("enqueue", pasted), queue("dequeue"), message("user", pasted))) == [pasted]
