"""Finding the server and the password, and what each failure says."""

import socket
import sys
import traceback
from contextlib import closing
from dataclasses import replace

import pytest

from memdesk.config.caller import Caller
from memdesk.model.errors import MemdeskError, UnavailableError
from memdesk.stores.sql import connection
from memdesk.stores.sql import postgres as store_module
from memdesk.stores.sql.postgres import PostgresStore, open_postgres
from tests.stores.contract import note


@pytest.fixture
def author(tmp_path):
    """Stores a record as a caller with these variables, and gives the role that it arrived under."""

    def store_one(url, **env):
        with closing(open_postgres(url, Caller({"HOME": str(tmp_path)} | env, tmp_path))) as store:
            assert "-password" not in store.identity
            return store.create(note()).author

    return store_one


def test_opening_touches_no_network(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        place = f"127.0.0.1:{listener.getsockname()[1]}/db"
        store = open_postgres(f"postgres://ann:hunter2@{place}?password=hunter2", Caller({}, tmp_path))
        assert store.identity == f"postgresql://ann@{place}"
        store.close()
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_without_psycopg_the_extra_is_named(user, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert ".[postgres]" in user.refused("remember", "Use pnpm.", MEMDESK_STORE="postgresql://127.0.0.1:1/db")


def test_the_callers_variables_fill_in_the_url(postgres, author):
    env = {"PGPORT": str(postgres.port), "PGUSER": "bob", "PGPASSWORD": "bob-password", "PGDATABASE": "other"}
    assert author("postgresql://127.0.0.1/memdesk", **env) == "bob"


def test_the_variables_of_this_process_are_not_used(postgres, author, monkeypatch):
    for name, value in {"PGPASSWORD": "ann-password", "PGSSLMODE": "require", "PGOPTIONS": "-c nonsense=1"}.items():
        monkeypatch.setenv(name, value)
    assert author(postgres.url("ann")) == "ann"
    with pytest.raises(MemdeskError, match="no password supplied"):
        author(postgres.url("ann", password=False))


@pytest.mark.parametrize(("name", "env"), [(".pgpass", {}), ("mine", {"PGPASSFILE": "mine"})])
def test_the_callers_password_file(postgres, author, tmp_path, name, env):
    (tmp_path / name).touch(0o600)
    (tmp_path / name).write_text(f"127.0.0.1:{postgres.port}:memdesk:ann:ann-password\n")
    assert author(postgres.url("ann", password=False), **env) == "ann"


def test_the_callers_service_file(postgres, author, tmp_path):
    lines = ["# Ours", "[team]", "host=127.0.0.1", f"port={postgres.port}", "user=bob", "password=bob-password"]
    (tmp_path / ".pg_service.conf").write_text("\r\n".join(lines), "utf-8-sig")
    assert author("postgresql:///memdesk?service=team", PGUSER="ann") == "bob"
    assert author(postgres.url("ann"), PGSERVICE="team") == "ann"
    with pytest.raises(MemdeskError, match='no PostgreSQL service "other"'):
        author(postgres.url("ann"), PGSERVICE="other")


def test_a_saved_password_is_used_unless_one_is_given(postgres, author, monkeypatch):
    monkeypatch.setattr(store_module, "load_secret", lambda caller, name: {"postgres": "ann-password"}[name])
    assert author(postgres.url("ann", password=False)) == "ann"
    assert author(postgres.url("bob", password=False), PGPASSWORD="bob-password") == "bob"


@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("ann:hunter2@PLACE/memdesk", "set-token --postgres"),
        ("ann:x@hunter2@PLACE/memdesk", "percent-encoded"),
        ("127.0.0.1:1/hunter2@PLACE/memdesk", "percent-encoded"),
        ("ann:hunter2%zz@PLACE/memdesk", "percent-encoded"),
        ("127.0.0.1:hunter2/memdesk", "not a valid"),
        ("ann@PLACE/memdesk?password=x&hunter2", "not a valid"),
        ("ann:ann-password@PLACE/other", "does not exist. Check `store`"),
        ("ann:hunter2@PLACE/memdesk?sslmode=require", "Check `store`"),
        ("ann:hunter2@PLACE/memdesk?sslmode=maybe", "Check `store`"),
    ],
)
def test_a_mistake_is_explained_without_the_password(postgres, author, url, advice):
    with pytest.raises(MemdeskError, match=advice) as caught:
        author(f"postgresql://{url.replace('PLACE', f'127.0.0.1:{postgres.port}')}")
    assert not isinstance(caught.value, UnavailableError)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_a_stopped_server_is_an_outage_and_its_return_needs_no_retry(postgres, ann, bob):
    record = ann.create(note())
    bob.check()
    with postgres.stopped(), pytest.raises(UnavailableError, match="refused"):
        ann.get(record.id)
    assert (ann.get(record.id), bob.check()) == (record, [])


def test_a_frozen_server_is_an_outage(postgres, tmp_path, monkeypatch):
    with closing(open_postgres(f"{postgres.url('ann')}?connect_timeout=2", Caller({}, tmp_path))) as store:
        record = store.create(note())
        with monkeypatch.context() as patch:
            patch.setattr(connection, "SILENCE", 0.5)
            with postgres.frozen(), pytest.raises(UnavailableError, match="timeout"):
                store.get(record.id)
        assert store.get(record.id) == record


def test_a_lock_that_is_never_released_is_an_outage(postgres, ann, monkeypatch):
    monkeypatch.setattr(store_module, "_BEGIN", store_module._BEGIN.replace("'8s'", "'50ms'"))
    record = ann.create(note())
    with postgres.connect("ann") as db, db.transaction():
        db.execute("SELECT FROM memdesk_records FOR UPDATE")
        with pytest.raises(UnavailableError, match="lock timeout"):
            ann.update(replace(record, body="Second."))
    assert ann.update(replace(record, body="Second.")).version == 2


def test_text_that_postgresql_cannot_hold_is_refused(ann):
    with pytest.raises(MemdeskError, match="NUL"):
        ann.create(replace(note(), body="a\0b"))


def test_nothing_is_left_on_a_session_that_a_pooler_would_lend_to_others(ann):
    for number in range(8):
        ann.update(ann.create(note(number)))
    with ann.backend.read() as db:
        left = (
            "SELECT name FROM pg_settings WHERE source = 'session' UNION SELECT name FROM pg_prepared_statements"
            " UNION SELECT locktype FROM pg_locks WHERE locktype = 'advisory'"
        )
        assert db.exec_driver_sql(left).all() == []


@pytest.mark.parametrize(("asked", "warned"), [("bob", True), ("ann.tenant", False)])
def test_a_pooler_that_logs_in_as_another_role_is_named(ann, asked, warned):
    problems = PostgresStore(ann.backend, ann.identity, asked).check()
    assert ["the server sees ann" in problem for problem in problems] == [True] * warned
