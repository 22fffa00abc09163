"""Two homes on one server, through commands, hooks and the service."""

import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from memdesk.review.journal import finish_interrupted
from memdesk.stores.sql import postgres as store_module
from tests.support.postgres import GUIDE
from tests.support.user import MEMDESK, eventually

pytestmark = pytest.mark.keywords

LESSON = "Run the database migrations with alembic upgrade head before deploying the billing service."
PROMPT = "How do I run the database migrations before deploying the billing service?"
SECRET = "My salary negotiation notes are in the blue notebook."


@pytest.fixture
def member(postgres, new_user):
    def make(role, **settings):
        user = new_user(store=postgres.url(role, password=False), **settings)
        user.env["PGPASSWORD"] = f"{role}-password"
        user.git(user.repo, "remote", "add", "origin", "https://example.com/acme/app.git")
        return user

    return make


def store_lesson(user, text, run):
    run("dispose", "s1", f"{user.propose(text).label}=stored")


def recalled(user):
    return "alembic" in user.conversation(wired=True).ask(PROMPT).context


def test_the_guides_commands_set_a_team_up(postgres_server, new_user):
    postgres_server.set_up_team(tables=False)
    user = new_user()
    join, create = re.findall(r"```sh\n([^`]*postgresql://[^`]*)```", GUIDE.read_text("utf-8"))
    env = user.env | {"PATH": f"{Path(MEMDESK).parent}:{user.env['PATH']}", "PGPASSWORD": "ann-password"}
    for command in (create, join.splitlines()[1]):  # The line between them needs an OS keychain.
        command = command.replace("db.example.com", f"127.0.0.1:{postgres_server.port}")
        subprocess.run(command, shell=True, cwd=user.repo, env=env, check=True)
    user.spawn("remember", LESSON, PGPASSWORD="ann-password")
    assert postgres_server.sql("ann", "SELECT body, author FROM memdesk_records") == [(LESSON, "ann")]


def test_a_team_record_reaches_a_running_service_and_leaves_it_on_undo(member):
    ann, bob = member("ann"), member("bob")
    bob.spawn("init")
    assert not recalled(bob)
    store_lesson(ann, SECRET, ann.run)
    ann.set(visibility="team")
    store_lesson(ann, LESSON, ann.spawn)
    eventually(lambda: bob.holds("alembic upgrade"))  # Nothing of Bob's has asked for it.
    eventually(lambda: recalled(bob))
    assert [(one["body"], one["author"]) for one in bob.json("search", "migrations notebook")] == [(LESSON, "ann")]
    assert (bob.holds("blue notebook"), bob.pending()) == ([], [])
    ann.run("undo")
    eventually(lambda: not recalled(bob))


@pytest.mark.parametrize("service", ["on", "off"])
@pytest.mark.parametrize("outage", ["stopped", "frozen"])
def test_hooks_recall_from_the_index_while_the_server_is_away(postgres, member, outage, service):
    """A hook that asked the server would report a fault, and inject nothing."""
    ann = member("ann", service=service)
    ann.store(LESSON)
    ann.store("Always answer in British English.", pinned=True)
    ann.spawn("init")
    ann.spawn("index")
    ann.spawn("service", "stop")
    with getattr(postgres, outage)():
        if service == "on":
            ann.spawn("service", "start")
        for _ in range(2):
            session = ann.conversation(wired=True)
            assert ("British" in session.opening.context, session.opening.message) == (True, "")
            assert "alembic" in session.ask(PROMPT).context


def test_a_password_in_the_url_is_never_shown_or_written(postgres, new_user):
    ann = new_user(store=postgres.url("ann"))
    shown = [ann.spawn("init")]
    store_lesson(ann, LESSON, ann.spawn)
    ann.conversation(wired=True).ask(PROMPT)
    commands = [("config",), ("config", "--json"), ("doctor",), ("index",), ("undo",)]
    shown += [ann.run(*words, check=words != ("doctor",)) for words in commands]
    with postgres.stopped():
        shown += [ann.run(*words, check=False) for words in [*commands, ("remember", LESSON)]]
    assert "is not available" in shown[-1].err
    assert [done for done in shown if "ann-password" in done.out + done.err] == []
    assert ann.holds("ann-password") == []


def crash_at_commit(postgres, monkeypatch, number, moment):
    """The server dies around one transaction's commit: `before` it, `unacknowledged` or `after` it."""
    real, counter = store_module._transaction, iter(range(100))

    def crash_once_committed():
        eventually(lambda: postgres.sql("postgres", "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'"))
        postgres.sql("postgres", "ALTER SYSTEM RESET ALL")
        postgres.stop()

    @contextmanager
    def transaction(engine):
        chosen = moment if next(counter) == number else None
        if chosen == "unacknowledged":  # Waiting for a standby, the server has committed and does not say so.
            postgres.sql("postgres", "ALTER SYSTEM SET synchronous_standby_names = 'absent'")
            postgres.stop()
            postgres.start()
        with ThreadPoolExecutor(1) as pool, real(engine) as db:
            yield db
            if chosen == "before":
                postgres.stop()
            elif chosen == "unacknowledged":
                pool.submit(crash_once_committed)
        if chosen == "after":
            postgres.stop()

    monkeypatch.setattr(store_module, "_transaction", transaction)


@pytest.mark.parametrize("moment", ["before", "unacknowledged", "after"])
@pytest.mark.parametrize("write", [0, 1], ids=["new record", "old record"])
def test_a_server_crash_during_a_supersession_loses_and_doubles_nothing(postgres, member, monkeypatch, write, moment):
    ann = member("ann")
    old = ann.store("Deploy from master.")
    verdict = f"{ann.propose('Deploy from main, no longer master.').label}=supersedes:{old.id}"
    crash_at_commit(postgres, monkeypatch, write, moment)
    try:
        assert "finished or rolled back" in ann.refused("dispose", "s1", verdict)
    finally:
        postgres.stop()
        postgres.start()
    finish_interrupted(*ann.at())
    assert bool(ann.pending()) == (write == 0 or moment == "before")
    if ann.pending():
        assert postgres.sql("ann", "SELECT id, status FROM memdesk_records") == [(old.id, "active")]
        ann.run("dispose", "s1", verdict)
    assert postgres.sql("ann", "SELECT body, status FROM memdesk_records ORDER BY status") == [
        ("Deploy from main, no longer master.", "active"),
        ("Deploy from master.", "superseded"),
    ]


def test_restarts_at_any_moment_of_a_run_of_dispositions(postgres, member):
    ann = member("ann")
    bodies = [f"Service {number} listens on port {8000 + number}." for number in range(20)]
    for body in bodies:
        ann.propose(body)
    progress = threading.Semaphore(0)

    def restart_often():
        for _ in range(3):
            for _ in range(4):
                progress.acquire(timeout=10)
            postgres.stop()
            postgres.start()

    def step():
        pending = ann.pending()
        if pending and ann.run("dispose", "s1", f"{pending[0].label}=stored:new", check=False).status == 0:
            progress.release()
        return not pending

    with ThreadPoolExecutor(1) as pool:
        restarts = pool.submit(restart_often)
        eventually(step)
    restarts.result()
    assert sorted(postgres.sql("ann", "SELECT body FROM memdesk_records")) == sorted((body,) for body in bodies)


def test_two_members_can_import_the_same_file(postgres, member):
    for user in (member("ann"), member("bob")):
        assert [user.json("import", "-", stdin=b'{"body": "Use pnpm."}')["stored"] for _ in range(2)] == [1, 0]
    assert postgres.sql("postgres", "SELECT owner FROM memdesk_records ORDER BY owner") == [("ann",), ("bob",)]
