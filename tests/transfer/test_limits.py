"""Input past a limit is refused without being held in memory."""

import json
import resource
import subprocess
import sys

import pytest

from memdesk.model.records import MAX_BODY
from memdesk.transfer.jsonl import MAX_FILE, MAX_LINE
from tests.support.user import MEMDESK

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")

CAP = 600_000_000


@pytest.fixture
def capped(new_user):
    user = new_user(embedding_model="off", service="off")

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    def run(*words, stdin=subprocess.DEVNULL):
        options = {"cwd": user.repo, "env": user.env | {"OPENBLAS_NUM_THREADS": "1"}, "stdin": stdin}
        done = subprocess.run([MEMDESK, *words], preexec_fn=limit, capture_output=True, check=False, **options)
        assert (b"Traceback" in done.stderr, user.run("export", "--all").out) == (False, "")
        return (done.stdout + done.stderr).decode()

    return run


def sparse(path, size):
    with path.open("wb") as file:
        file.truncate(size)
    return path


@pytest.mark.parametrize(
    ("name", "size", "limit"),
    [("a.jsonl", MAX_FILE + 1, "2 GB"), ("a.jsonl", 2 * CAP, "64 MB"), ("a.md", 2 * CAP, "6 MB")],
)
def test_a_file_larger_than_memory(capped, tmp_path, name, size, limit):
    assert f"over the limit of {limit}" in capped("import", sparse(tmp_path / name, size))


def test_a_note_larger_than_memory_in_a_folder_that_other_tools_use_too(capped, tmp_path):
    for name in ("a.md", "config.json"):
        sparse(tmp_path / name, 2 * CAP)
    assert "a.md: It is over the limit" in capped("import", tmp_path)


def test_a_record_larger_than_memory_on_standard_input(capped, tmp_path):
    with sparse(tmp_path / "text", 2 * CAP).open("rb") as text:
        assert "limit" in capped("remember", "-", stdin=text)


def test_a_record_that_fills_the_longest_line_allowed(capped, tmp_path):
    (path := tmp_path / "a.jsonl").write_text(json.dumps({"body": "x" * (MAX_LINE - 20)}))
    assert f"the limit is {MAX_BODY:,}" in capped("import", path)
