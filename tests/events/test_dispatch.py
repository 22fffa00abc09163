import json
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from memdesk.config.caller import Caller
from memdesk.hosts import get_host
from memdesk.model.errors import MemdeskError

RULE = "From now on always use pnpm in this repo, never npm."


values = st.recursive(
    st.none() | st.integers() | st.text(st.characters()),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["command", "file_path"]), inner),
    max_leaves=5,
)
keys = st.sampled_from(
    ["session_id", "prompt", "cwd", "tool_name", "tool_input", "tool_calls", "error", "transcript_path", "agent_id"]
)


@given(st.dictionaries(keys, values))
def test_any_json_is_an_event_of_storable_texts_or_is_refused(fields):
    try:
        event = get_host().parse("Stop", json.dumps(fields).encode(), Caller({"HOME": "/"}, Path("/")))
    except MemdeskError:
        assert not isinstance(fields.get("session_id"), str) or not 0 < len(fields["session_id"]) <= 200
    else:
        texts = [
            event.session,
            event.prompt,
            event.cwd,
            *(f"{call.command}{call.file}{call.text}" for call in event.calls),
        ]
        assert b"\0" not in "".join(texts).encode()


def test_a_session_in_subfolders_writes_nothing_in_the_repository(user):
    before = set(user.repo.rglob("*"))
    for folder in (user.repo / ".git/refs", user.repo / ".git/hooks"):
        session = user.conversation(folder)
        session.ask(RULE)
        session.end()
    user.finish_jobs()
    assert [candidate.repeats for candidate in user.pending()] == [2]
    assert set(user.repo.rglob("*")) == before


def test_a_stop_without_a_transcript_is_quiet_and_the_sweep_takes_it_when_it_comes(user):
    session = user.conversation()
    assert session.fire("Stop").printed + session.end().printed == ""
    user.finish_jobs()
    session.write("user", RULE, origin={"kind": "human"})
    user.ahead += 60
    user.conversation()
    user.finish_jobs()
    assert (len(user.pending()), user.faults()) == (1, [])
