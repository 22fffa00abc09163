"""Tests against real services. Each runs only with a variable of its own, never with the credentials in daily use."""

import secrets
import time
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import claude_agent_sdk
import pytest

from memdesk.config.caller import Caller
from memdesk.config.settings import Settings
from memdesk.model.records import Scope, new_id
from memdesk.stores.vectros import open_vectros
from tests.conftest import OUTSIDE
from tests.stores.contract import FULL, read_feed
from tests.support.user import eventually


def opted_in(env, name):
    if not env.get(name):
        (pytest.fail if env.get("VECTROS_REQUIRE_LIVE_TESTS", "0") not in ("", "0") else pytest.skip)(
            f"{name} is unset"
        )
    return env[name].strip()


def tenant_key(env):
    key = opted_in(env, "VECTROS_MEM_TEST_LIVE_KEY")
    if not key.startswith(("ssk_test_", "sk_test_", "st_test_")):
        pytest.fail("VECTROS_MEM_TEST_LIVE_KEY is not a test key, so nothing was sent.", pytrace=False)
    return key


def round_trip(store, pause):
    word = f"zq{secrets.token_hex(5)}"
    record = replace(FULL, id=new_id(), body=f"{word} {FULL.body}")

    def found():
        pause()
        prompt = f"Is <b>{word}</b> in ../x on localhost? SELECT * FROM y"
        return record.id in [hit.id for hit in store.search(prompt, Scope(owner=True), 20, 10)]

    assert store.check() == []
    try:
        assert store.create(record).content == store.create(record).content == store.get(record.id).content
        assert read_feed(store)[0][record.id].content == record.content
        eventually(found)
    finally:
        archived = store.update(replace(store.get(record.id), status="archived"))
    assert (archived.status, archived.version) == ("archived", 2)


def test_a_live_tenant(tmp_path):
    env = {"HOME": str(tmp_path), "VECTROS_API_KEY": tenant_key(OUTSIDE)}
    with closing(open_vectros(Caller(env, tmp_path), Settings())) as store:
        round_trip(store, partial(time.sleep, 2))


def test_the_distiller_with_a_live_model(user):
    token = opted_in(OUTSIDE, "VECTROS_MEM_TEST_LIVE_CLAUDE_TOKEN")
    user.set(distiller="claude", claude_command=Path(claude_agent_sdk.__file__).with_name("_bundled") / "claude")
    session = user.conversation()
    session.ask("No, never run npm in this repository. We use pnpm, because npm rewrites the lockfile and breaks CI.")
    session.answer("Understood. I will use pnpm here from now on.")
    user.run("distill", session.id, CLAUDE_CODE_OAUTH_TOKEN=token)
    assert any("pnpm" in one.draft.body and one.source == "claude" for one in user.pending())


def test_the_live_round_trip_passes_on_loopback(store):
    round_trip(store, int)


@pytest.mark.parametrize(
    ("env", "outcome"),
    [
        ({"VECTROS_API_KEY": "ssk_test_invalid"}, pytest.skip.Exception),
        ({"VECTROS_REQUIRE_LIVE_TESTS": "1"}, pytest.fail.Exception),
        ({"VECTROS_MEM_TEST_LIVE_KEY": "ssk_live_invalid_test_"}, pytest.fail.Exception),
    ],
)
def test_a_live_tenant_needs_its_own_test_key(env, outcome):
    with pytest.raises(outcome):
        tenant_key(env)
