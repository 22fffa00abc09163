"""Which Vectros key to use, and where it may be sent."""

import json
import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from memdesk.config.caller import Caller
from memdesk.config.settings import Settings
from memdesk.credentials.keychain import KEYCHAIN, fetch_cached, load_secret
from memdesk.credentials.network import is_loopback
from memdesk.model.errors import MemdeskError, UnavailableError

PRODUCTION = "https://api.vectros.ai"

_CLI_SECONDS = 10
_NO_SUCH_IDENTITY = 2
_HOW_TO_SET_KEY = "Set VECTROS_API_KEY, run `vectros login`, or pipe a key to `memdesk set-token --vectros`."


@dataclass(frozen=True, slots=True)
class Key:
    secret: str = field(repr=False)
    source: str
    """Where it came from, in words for the user."""


def base_url(caller: Caller) -> str:
    """Return the API's URL. A bad override is an error, because falling back would send test records to production."""
    given = caller.env.get("VECTROS_API_BASE_URL", "").strip().rstrip("/")
    if not given:
        return PRODUCTION
    try:
        url = urlsplit(given)
        valid = url.scheme in ("http", "https") and url.port != 0 and not re.search(r"[^!-~]|[@?#\\]", given)
    except ValueError:
        valid = False
    if not valid or not (host := url.hostname):
        raise MemdeskError(f"VECTROS_API_BASE_URL is not a plain URL such as {PRODUCTION}. Correct or unset it.")
    official = url.scheme == "https" and f".{host}".endswith(".vectros.ai")
    if not (official or is_loopback(host) or caller.env.get("VECTROS_ALLOW_INSECURE_BASE_URL") == "1"):
        raise MemdeskError(
            f"VECTROS_API_BASE_URL would send your key to {url.scheme}://{host}, which is neither Vectros over HTTPS "
            "nor this machine. Unset it or, if you mean it, set VECTROS_ALLOW_INSECURE_BASE_URL=1."
        )
    return given.removesuffix("/v1")


def key_in_environment(caller: Caller) -> str:
    return caller.env.get("VECTROS_API_KEY", "").strip()


def chosen_alias(caller: Caller, settings: Settings) -> str:
    """Return the pinned identity's alias, or "" to use the CLI's active identity."""
    alias = caller.env.get("VECTROS_KEYRING_ALIAS", "").strip() or settings.vectros_alias
    if alias and not is_alias(alias):
        raise MemdeskError(
            "The Vectros alias may hold only letters, digits, dots, dashes and underscores. "
            "Correct VECTROS_KEYRING_ALIAS, or run `memdesk init --pin ALIAS`."
        )
    return alias


def is_alias(text: object) -> bool:
    return isinstance(text, str) and bool(re.fullmatch(r"[A-Za-z0-9._][A-Za-z0-9._-]*", text))


def find_key(caller: Caller, settings: Settings, wait: float = _CLI_SECONDS) -> Key:
    """Look in the environment, then the Vectros CLI's keyring, then the OS keychain."""
    if secret := key_in_environment(caller):
        return _check_key(secret, "VECTROS_API_KEY")
    alias = chosen_alias(caller, settings)
    if secret := read_cli_key(caller, alias, wait):
        identity = f"identity {alias}" if alias else "active identity"
        return _check_key(secret, f"the Vectros CLI's {identity}")
    if saved := load_secret(caller, "vectros", wait):
        return _check_key(saved, KEYCHAIN)
    if alias and caller.which("vectros"):
        raise MemdeskError(
            f"The Vectros CLI has no identity {alias}. See `vectros keyring list`, then run `memdesk init --pin ALIAS`."
        )
    missing = f"The `vectros` program, which holds identity {alias}, is not on the PATH."
    raise MemdeskError(f"{missing if alias else 'There is no Vectros key.'} {_HOW_TO_SET_KEY}")


def read_cli_key(caller: Caller, alias: str, wait: float = _CLI_SECONDS) -> str:
    """Ask the Vectros CLI for a key. Returns "" if there is no CLI or no such identity."""
    if not (program := caller.which("vectros")):
        return ""
    failure = "The Vectros CLI did not give its key. Unlock the keychain, or see what `vectros keyring list` says."

    def fetch() -> str:
        options = ["--alias", alias] if alias else []
        status, output = _run_keyring(caller, program, "show", "--format", "raw", *options)
        # Falling back to another key after a temporary failure would send records to the wrong tenant.
        if alias and status not in (0, _NO_SUCH_IDENTITY):
            raise UnavailableError(failure)
        return "" if status else output

    return fetch_cached(caller, (program, alias), fetch, wait, failure)


def active_alias(caller: Caller) -> str:
    """Ask the Vectros CLI for its active identity. Returns "" if there is no CLI or none is active."""
    if program := caller.which("vectros"):
        with suppress(ValueError, AttributeError):
            if is_alias(active := json.loads(_run_keyring(caller, program, "list", "--json")[1]).get("active")):
                return str(active)
    return ""


def _run_keyring(caller: Caller, program: str, *args: str) -> tuple[int, str]:
    try:
        done = subprocess.run(
            [program, "keyring", *args],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=caller.env,
            timeout=_CLI_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired):
        return 1, ""
    return done.returncode, done.stdout.decode(errors="replace").strip()


def _check_key(secret: str, source: str) -> Key:
    if not re.fullmatch(r"[!-~]{1,8192}", secret):
        raise MemdeskError(f"The Vectros key from {source} holds spaces or characters that no key has. Copy it again.")
    return Key(secret, source)
