from dataclasses import replace

import pytest

from memdesk.config.settings import Settings
from memdesk.credentials.keychain import KEYCHAIN, save_secret
from memdesk.credentials.network import proxy_for
from memdesk.credentials.vectros import PRODUCTION, base_url, find_key
from memdesk.model.errors import MemdeskError, UnavailableError
from tests.support.vectros_cli import install_cli

KEYS = {"work": "ssk_test_invalid_work", "trial": "ssk_test_invalid_trial"}
PINNED = Settings(vectros_alias="work")


def given(caller, **env):
    return replace(caller, env=caller.env | env)


def test_the_variable_beats_the_alias_which_beats_the_pin_which_beats_the_active_identity(caller, tmp_path):
    caller = given(caller, PATH=install_cli(tmp_path / "bin", "trial", KEYS), VECTROS_API_KEY="  ")
    assert find_key(caller, Settings()).secret == KEYS["trial"]
    assert find_key(caller, PINNED).secret == KEYS["work"]
    assert find_key(given(caller, VECTROS_KEYRING_ALIAS="trial"), PINNED).secret == KEYS["trial"]
    assert find_key(given(caller, VECTROS_API_KEY=" given\n"), PINNED).secret == "given"


def test_the_saved_key_comes_last(caller, secret_service, tmp_path):
    caller = given(caller, **secret_service.env)
    save_secret(caller, "vectros", "saved")
    assert find_key(caller, Settings()).source == KEYCHAIN
    assert find_key(given(caller, PATH=install_cli(tmp_path / "out", None, {})), Settings()).secret == "saved"
    assert find_key(given(caller, PATH=install_cli(tmp_path / "in", "work", KEYS)), Settings()).secret == KEYS["work"]
    with pytest.raises(UnavailableError):
        find_key(given(caller, PATH=install_cli(tmp_path / "broken", "work", KEYS, before="exit 1")), PINNED)


def test_the_cli_is_asked_once_even_when_it_is_slow(caller, tmp_path):
    gate = tmp_path / "gate"
    waiting = f"until [ -e '{gate}' ]; do sleep 0.05; done"
    caller = given(caller, PATH=install_cli(tmp_path / "bin", "work", KEYS, before=waiting))
    for _ in range(3):
        with pytest.raises(UnavailableError, match="did not give its key"):
            find_key(caller, PINNED, 0.05)
    gate.touch()
    assert find_key(caller, PINNED).secret == KEYS["work"]
    assert len((tmp_path / "bin" / "calls").read_text().splitlines()) == 1


def test_each_way_of_having_no_key_names_its_next_step(caller, tmp_path):
    with_cli = given(caller, PATH=install_cli(tmp_path / "bin", "trial", {"trial": "k"}))
    for who, settings, step in [
        (caller, Settings(), "set-token --vectros"),
        (caller, PINNED, "not on the PATH"),
        (with_cli, PINNED, "no identity work"),
        (given(with_cli, VECTROS_KEYRING_ALIAS="--all"), PINNED, "only letters"),
        (given(caller, VECTROS_API_KEY="two\nlines"), PINNED, "Copy it again"),
    ]:
        with pytest.raises(MemdeskError, match=step):
            find_key(who, settings)


@pytest.mark.parametrize(
    ("text", "url"),
    [
        (" ", PRODUCTION),
        ("https://staging.vectros.ai/v1/", "https://staging.vectros.ai"),
        ("https://vectros.ai", "https://vectros.ai"),
        ("http://localhost:8080", "http://localhost:8080"),
        ("http://[::1]:8080/", "http://[::1]:8080"),
    ],
)
def test_a_base_url_of_vectros_or_this_machine_is_taken(caller, text, url):
    assert base_url(given(caller, VECTROS_API_BASE_URL=text)) == url


@pytest.mark.parametrize(
    "text", ["http://api.vectros.ai", "https://vectros.ai.example", "https://notvectros.ai", "http://127.0.0.1.example"]
)
def test_any_other_needs_the_user_s_word(caller, text):
    with pytest.raises(MemdeskError, match="VECTROS_ALLOW_INSECURE_BASE_URL=1"):
        base_url(given(caller, VECTROS_API_BASE_URL=text))
    assert base_url(given(caller, VECTROS_API_BASE_URL=text, VECTROS_ALLOW_INSECURE_BASE_URL="1")) == text


@pytest.mark.parametrize(
    "text", ["api.vectros.ai", "https://me:hunter2@vectros.ai", "https://vectros.ai:x", "http://["]
)
def test_a_malformed_base_url_is_refused_without_being_shown(caller, text):
    with pytest.raises(MemdeskError, match="not a plain URL") as refusal:
        base_url(given(caller, VECTROS_API_BASE_URL=text))
    assert "hunter2" not in str(refusal.value)


def test_the_caller_s_proxy_is_chosen_as_other_tools_choose_it():
    env = {"HTTPS_PROXY": "127.0.0.1:3128"}
    assert proxy_for(PRODUCTION, env) == "http://127.0.0.1:3128"
    assert proxy_for(PRODUCTION, env | {"no_proxy": ".vectros.ai"}) is None
    assert proxy_for("https://localhost", env) is None
