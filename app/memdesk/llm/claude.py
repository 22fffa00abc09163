"""Asking a nested Claude Code, which has no tools, no hooks and no project."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from memdesk.db.files import private_folder
from memdesk.llm.protocol import Cause, Json, ModelError, Request, Response, Usage, amount
from memdesk.text.strings import one_line
from memdesk_hooks.paths import NESTED

_MOST_OUTPUT = 8 * 2**20
_MOST_DOLLARS = "0.50"
_OF_THE_SESSION = re.compile(r"CLAUDE_(PROJECT_DIR|ENV_FILE|CODE_(SESSION_|MESSAGING_|SSE_PORT))|(OLD)?PWD$")
_LIST_PRICES = {"haiku": (1.0, 5.0), "sonnet": (3.0, 15.0), "": (5.0, 25.0)}
_LOGIN = re.compile(r"(?i)/login|not logged in|invalid api key|authenticat|token (has )?(expired|revoked)")
_LIMIT = re.compile(r"(?i)(usage|rate|weekly|session|your|hour).limit|limit reached|credit balance|quota")
_OFFLINE = re.compile(
    r"(?i)unable to connect|connection ?(error|refused|dropped)|ENOTFOUND|EAI_AGAIN|ECONN|ENETUNREACH"
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Claude:
    distiller: str = "claude"
    name: str
    payer: str
    route: str
    program: str
    env: Mapping[str, str] = field(repr=False)
    own_settings: bool
    """Whether the user's settings.json is read. A key in there would beat a subscription."""
    folder: Path
    seconds: float

    @property
    def prices(self) -> tuple[float, float]:
        return next(prices for family, prices in _LIST_PRICES.items() if family in self.name)

    def ask(self, question: Request) -> Response:
        command = [
            self.program, "-p", "--safe-mode", "--tools", "", "--strict-mcp-config", "--no-session-persistence",
            "--setting-sources", "user" if self.own_settings else "", "--model", self.name,
            "--max-budget-usd", _MOST_DOLLARS, "--system-prompt", question.instructions,
            "--output-format", "json", "--json-schema", json.dumps(question.schema),
        ]  # fmt: skip
        out, err = self._run(command, question.text)
        result = _result(out)
        tokens = result.get("usage")
        read = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
        usage = Usage(
            int(sum(amount(tokens, key) for key in read)),
            int(amount(tokens, "output_tokens")),
            amount(result, "total_cost_usd"),
        )
        if not result.get("is_error") and isinstance(value := result.get("structured_output"), dict):
            return Response(value, usage)
        cause, message = self._explain(result, f"{err}\n{out}")
        raise ModelError(message, cause, usage)

    def _explain(self, result: Json, printed: str) -> tuple[Cause, str]:
        said, status = str(result.get("result", "")) if result else printed, result.get("api_error_status")
        # Text from a model that was reached may be about anything, logins included.
        refused = result.get("is_error") or not amount(result.get("usage"), "output_tokens")
        if status in (401, 403) or (refused and _LOGIN.search(said)):
            return "login", (
                f"Claude Code is not logged in, or its credential was refused ({self.payer}). "
                "Run `claude` and /login, or `memdesk set-token`."
            )
        if status == 429 or (refused and _LIMIT.search(said)):
            return (
                "limit",
                f"The usage limit of {self.payer} is reached: {one_line(said, 120)}. It is tried again later.",
            )
        if refused and not status and _OFFLINE.search(said):
            return "offline", "Claude cannot be reached. It is tried again later."
        if result and (not result.get("is_error") or str(result.get("subtype")).startswith("error_max")):
            return "answer", "Claude gave no usable answer. It is tried again later."
        return (
            "other",
            f"`claude` failed: {one_line(said, 200) or 'it printed nothing'}. Check that `claude -p hi` works.",
        )

    def _run(self, command: list[str], text: str) -> tuple[str, str]:
        env = {name: value for name, value in self.env.items() if not _OF_THE_SESSION.match(name)}
        env = {"CLAUDE_CODE_MAX_RETRIES": "2"} | env | {NESTED: "1", "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}
        with (
            tempfile.TemporaryFile(dir=private_folder(self.folder)) as out,
            tempfile.TemporaryFile(dir=self.folder) as err,
        ):
            watchdog = subprocess.Popen(
                [sys.executable, "-I", "-S", str(Path(__file__).with_name("watchdog.py")), *command],
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=err,
                cwd=self.folder,
                env=env,
                start_new_session=True,
            )
            # Leaving the block closes the watchdog's input, and waits for it.
            with suppress(BrokenPipeError), watchdog:
                assert watchdog.stdin
                watchdog.stdin.write(json.dumps(text).encode() + b"\n")
                watchdog.stdin.flush()
                try:
                    watchdog.wait(self.seconds)
                except subprocess.TimeoutExpired:
                    raise ModelError(
                        f"`claude` gave no answer in {self.seconds:g} s and was stopped. "
                        "Check that `claude -p hi` works, or raise `model_timeout_seconds`."
                    ) from None
            out.seek(0)
            err.seek(0)
            return out.read(_MOST_OUTPUT).decode(errors="replace"), err.read(4000).decode(errors="replace")


def _result(printed: str) -> Json:
    """With `verbose` in the user's settings, it is the last of a list."""
    try:
        data = json.loads(printed)
    except (ValueError, RecursionError):
        return {}
    last = data[-1] if isinstance(data, list) and data else data
    return last if isinstance(last, dict) else {}
