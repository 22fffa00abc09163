import json
import tracemalloc
from pathlib import Path
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from memdesk.hosts import get_host
from memdesk.hosts.brief import read_brief
from memdesk.hosts.claude_code import skimming

TEXTS = ["hi", "Move the invoices to UTC", '"is_error": true, "tool_use_id": "t0"', "<command-name>/clear"]
REFUSAL = "The user doesn't want to proceed, and the user said:\nnot that one"

calls = st.one_of(
    st.tuples(st.just("Bash"), st.fixed_dictionaries({"command": st.sampled_from(["make", 'echo "a"', 'echo "b"'])})),
    st.tuples(st.sampled_from(["Edit", "Read"]), st.fixed_dictionaries({"file_path": st.sampled_from("ab")})),
    st.tuples(st.just("TodoWrite"), st.just({"todos": [{"content": "Fix the report"}]})),
)
results = st.sampled_from([(False, "fine"), (False, TEXTS[2]), (True, "error 1"), (True, "error 2"), (True, REFUSAL)])


def lines_of(number, step):
    if isinstance(step, str):
        return [("user", step)]
    (tool, arguments), (failed, text) = step
    return [
        ("assistant", [{"type": "tool_use", "id": f"t{number}", "name": tool, "input": arguments}]),
        ("user", [{"type": "tool_result", "tool_use_id": f"t{number}", "content": text, "is_error": failed}]),
    ]


@given(st.lists(st.sampled_from(TEXTS) | st.tuples(calls, results), max_size=40), st.sampled_from([":", ": "]))
def test_skimming_gives_the_brief_that_reading_every_line_would(tmp_path_factory, steps, colon):
    path = tmp_path_factory.getbasetemp() / "skimmed.jsonl"
    with path.open("w") as file:
        for number, step in enumerate(steps):
            for role, content in lines_of(number, step):
                print(json.dumps({"type": role, "message": {"content": content}}, separators=(",", colon)), file=file)
    with patch.object(skimming, "_relevant", list):
        whole = read_brief(get_host(), path, Path("/"))
    assert read_brief(get_host(), path, Path("/")) == whole


def test_a_command_of_many_lines_is_skimmed_in_little_memory(tmp_path):
    path, step = tmp_path / "skimmed.jsonl", (("Bash", {"command": "a\n" * 500_000}), (False, "fine"))
    path.write_text("".join(f"{json.dumps({'type': a, 'message': {'content': b}})}\n" for a, b in lines_of(0, step)))
    tracemalloc.start()
    try:
        skimming.skim(path)
        assert tracemalloc.get_traced_memory()[1] < 30 * 2**20
    finally:
        tracemalloc.stop()
