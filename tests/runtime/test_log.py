import json
import stat

from memdesk.db.files import make_private_folder
from memdesk.runtime import log
from memdesk.search.sync import IndexedStore

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "F6g7H8"


def test_a_failed_job_leaves_its_traceback_but_not_the_errors_text(user, monkeypatch):
    user.run("pending")
    prompt = "the merger with Acme"

    def broken(self):
        raise KeyError(prompt)

    monkeypatch.setattr(IndexedStore, "sync", broken)
    user.runtime.enqueue(user.workspace(), "sync")
    user.finish_jobs()

    path = user.home / "memdesk.log"
    assert "index: Unexpected KeyError" in path.read_text()
    assert "in broken" in path.read_text()
    assert user.holds(prompt) == []
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert [fault.area for fault in user.faults()] == ["index"]


def test_a_fault_is_logged_without_its_secrets_and_an_outage_only_once_a_minute(user):
    user.run("pending")
    for ahead in (0, 30, 90):
        user.ahead = ahead
        user.runtime.report("store", f"The server refused {TOKEN}.", quiet=True)

    assert (user.home / "memdesk.log").read_text().count("store: The server refused") == 2
    assert user.holds(TOKEN) == []


def test_what_the_launcher_spooled_reaches_the_log(user):
    (make_private_folder(user.home / "spool") / "1.json").write_text(json.dumps({"cause": "The hook ran out of time."}))
    user.run("report")
    assert "The hook ran out of time." in (user.home / "memdesk.log").read_text()


def test_a_full_log_is_set_aside(tmp_path):
    for age in ("oldest", "older"):
        (tmp_path / "memdesk.log").write_text(age * 1_000_000)
        log.write_log(tmp_path, "hook", "The newest fault.")

    assert (tmp_path / "memdesk.log").read_text().endswith("hook: The newest fault.\n")
    assert (tmp_path / "memdesk.log").stat().st_size < 100
    assert (tmp_path / "memdesk.log.1").read_text().startswith("olderolder")
