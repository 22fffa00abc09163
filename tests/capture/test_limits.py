"""A transcript line past the limit costs neither memory nor the lessons around it."""

import subprocess
import sys

import pytest

from memdesk.hosts.json_lines import MAX_LINE

CAP = 16 * MAX_LINE
_CAPPED = f"""
import resource
resource.setrlimit(resource.RLIMIT_DATA, ({CAP}, {CAP}))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
import runpy
runpy.run_module("memdesk", run_name="__main__")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems do not enforce the cap.")
def test_a_line_larger_than_memory_is_passed_over(new_user):
    user = new_user(embedding_model="off", service="off")
    session = user.conversation()
    session.ask("From now on, never deploy on Fridays, because nobody is on call.")
    with session.transcript.open("r+b") as file:
        file.seek(0, 2)
        file.write(b'{"type":"user","message":{"role":"user","content":"')
        file.seek(CAP, 1)  # A hole, which takes no room on the disk.
        file.write(b'"}}\n')
    session.write("user", "No, we always use pnpm in this repo, never npm.")
    env = user.env | {"OPENBLAS_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-c", _CAPPED, "distill"], cwd=user.repo, env=env, check=True)
    assert len(user.pending()) == 2
    assert user.json("distill")["characters"] == 0
