import stat

import pytest

from memdesk.credentials.keychain import KEYCHAIN, load_secret, secret_place
from memdesk.model.errors import UnavailableError
from tests.support.vectros_server import KEY, VectrosServer

pytestmark = pytest.mark.keywords

TOKEN = "sk-ant-oat01-invalid-" + "a1B2" * 20


@pytest.fixture
def bare(user):
    user.env["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"
    return user


@pytest.fixture
def keyed(user, secret_service):
    user.env |= secret_service.env
    del user.env["PYTHON_KEYRING_BACKEND"]  # Found as on a desktop.
    return user


def test_a_token_goes_to_the_keychain_and_comes_out_again(keyed, secret_service):
    said = keyed.spawn("set-token", stdin=f"{TOKEN}\n".encode()).out
    assert KEYCHAIN in said and TOKEN not in said
    assert (secret_service.secrets(), keyed.holds(TOKEN)) == (TOKEN, [])
    assert load_secret(keyed.caller(), "claude", 30) == TOKEN
    keyed.run("set-token", stdin=b"another")
    assert load_secret(keyed.caller(), "claude", 30) == "another"
    keyed.run("set-token", "--remove")
    assert (secret_service.secrets(), load_secret(keyed.caller(), "claude")) == ("", None)


def test_the_keychain_takes_over_from_the_file(bare, secret_service):
    bare.run("set-token", stdin=TOKEN.encode())
    bare.run("set-token", stdin=TOKEN.encode(), **secret_service.env)
    assert (secret_place(bare.caller(), "claude"), bare.holds(TOKEN)) == (KEYCHAIN, [])


def test_a_locked_keychain_is_a_fault_and_not_a_missing_secret(keyed, secret_service):
    keyed.run("set-token", "--postgres", stdin=b" two words \n")
    assert secret_service.secrets() == "two words"
    secret_service.lock()
    with pytest.raises(UnavailableError, match="Unlock it"):
        load_secret(keyed.caller(), "postgres", 30)


def test_the_service_uses_its_caller_s_keychain_and_outlives_one_that_hangs(keyed, secret_service):
    with VectrosServer() as server:
        keyed.env["VECTROS_API_BASE_URL"] = server.url
        keyed.run("set-token", "--vectros", stdin=KEY.encode())
        keyed.run("init", "--store", "vectros")
        keyed.spawn("remember", "Deploys of the billing service need the VPN to be connected first.")
        assert len(server.stored()) == 1
        keyed.spawn("service", "stop")
        secret_service.hang()
        keyed.spawn("service", "start")
        reply = keyed.conversation(wired=True).ask("Do deploys of the billing service need the VPN connected first?")
    assert "need the VPN" in reply.context
    assert keyed.holds(KEY) == []


def test_without_a_keychain_a_token_goes_to_a_file_named_as_weaker(bare):
    assert "weaker" in bare.run("set-token", stdin=TOKEN.encode()).out
    [file] = bare.holds(TOKEN)
    assert (stat.S_IMODE(file.stat().st_mode), stat.S_IMODE(file.parent.stat().st_mode)) == (0o600, 0o700)
    assert load_secret(bare.caller(), "claude") == TOKEN
    bare.run("set-token", "--remove")
    assert bare.holds(TOKEN) == []


@pytest.mark.parametrize("backend", ["fail", "null"])
@pytest.mark.parametrize(("option", "instead"), [("--vectros", "VECTROS_API_KEY"), ("--postgres", "pgpass")])
def test_a_store_s_secret_never_goes_to_a_file(user, backend, option, instead):
    said = user.refused(
        "set-token", option, stdin=KEY.encode(), PYTHON_KEYRING_BACKEND=f"keyring.backends.{backend}.Keyring"
    )
    assert instead in said and KEY not in said
    assert user.holds(KEY) == []


@pytest.mark.parametrize(
    "piped",
    [
        f"\ufeff{TOKEN}\r\n",
        f"Your OAuth token (valid for 1 year):\n\n\x1b[33m{TOKEN}\x1b[39m\n\nStore this token securely.\n",
        f"Your token:\n\n {TOKEN[:70]}\n {TOKEN[70:]}\n\n Store this token securely.\n",
    ],
)
def test_the_token_is_found_in_what_the_client_prints(bare, piped):
    bare.run("set-token", stdin=piped.encode())
    assert load_secret(bare.caller(), "claude") == TOKEN


@pytest.mark.parametrize(
    ("words", "piped", "cause"),
    [
        ((), "\n", "empty"),
        ((), "Login failed hunter2", "secret alone"),
        ((), "ssk_test_invalid_hunter2", "--vectros"),
        (("hunter2",), "", "Pipe it in"),
        (("--openai", "--vectros"), "hunter2", "Choose one"),
    ],
)
def test_bad_input_is_refused_without_being_shown(bare, words, piped, cause):
    said = bare.refused("set-token", *words, stdin=piped.encode())
    assert cause in said and "hunter2" not in said
    assert secret_place(bare.caller(), "claude") is None
