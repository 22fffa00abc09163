"""Calls a model through a nested Claude Code that has no tools, hooks or project."""

import json
import math
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from memdesk.llm.answers import read_answer
from memdesk.llm.nested import LIMIT, LOGIN, OFFLINE, run_nested
from memdesk.llm.protocol import Cause, Model, ModelError, Request, Response, Usage, read_number
from memdesk.text.json_values import Json, as_object
from memdesk.text.strings import one_line

_LEAST_VERSION = (2, 1, 169)
"""The first with `--safe-mode`."""
_UPGRADE = f"memdesk needs Claude Code {'.'.join(map(str, _LEAST_VERSION))} or later. Upgrade it with `claude update`."
_VERSION = re.compile(r"^\D{0,20}(\d+)\.(\d+)\.(\d+)", re.MULTILINE)
_VERSION_SECONDS = 10


@dataclass(frozen=True, kw_only=True)
class Claude(Model):
    program: str
    own_settings: bool
    """Whether to load the user's settings.json. An API key in it would override a subscription."""
    folder: Path

    def check_version(self) -> None:
        """Raise if the program says that it is too old for `ask`."""
        try:
            out, _ = self._run([self.program, "--version"], "", _VERSION_SECONDS)
        except ModelError:  # A slow start says nothing of its age.
            return
        if (found := _VERSION.search(out)) and tuple(map(int, found.groups())) < _LEAST_VERSION:
            raise ModelError(f"{self.program} is version {'.'.join(found.groups())}, too old to distil. {_UPGRADE}")

    def ask(self, request: Request) -> Response:
        dollars = max(math.floor(request.max_cost * 1e6), 1) / 1e6
        command = [
            self.program, "-p", "--safe-mode", "--tools", "", "--strict-mcp-config", "--no-session-persistence",
            "--setting-sources", "user" if self.own_settings else "", "--model", self.name,
            "--max-budget-usd", f"{dollars:f}", "--system-prompt", request.instructions,
            "--output-format", "json", "--json-schema", json.dumps(request.schema),
        ]  # fmt: skip
        out, err = self._run(command, request.text, self.timeout)
        result = _parse_result(out)
        tokens = result.get("usage")
        input_keys = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
        input_tokens = int(sum(read_number(tokens, key) for key in input_keys))
        usage = Usage(input_tokens, int(read_number(tokens, "output_tokens")), read_number(result, "total_cost_usd"))
        # Behind a gateway, another model may write its answer as text.
        value = result.get("structured_output") or read_answer(result.get("result"), request.properties)
        if not result.get("is_error") and value:
            return Response(value, usage)
        cause, message = self._explain(result, f"{err}\n{out}")
        raise ModelError(message, cause, usage)

    def _explain(self, result: Json, printed: str) -> tuple[Cause, str]:
        text, status = str(result.get("result", "")) if result else printed, result.get("api_error_status")
        # A model's own answer may mention logins or limits, so only an error's text is matched.
        refused = result.get("is_error") or not read_number(result.get("usage"), "output_tokens")
        if not result and "unknown option" in text:
            return "other", f"`claude` is too old to distil ({one_line(text, 120)}). {_UPGRADE}"
        if result.get("subtype") == "error_max_budget_usd":
            return "too dear", "Claude was stopped at the call's budget."
        if result.get("is_error") and (status == 413 or "prompt is too long" in text.lower()):
            return "too long", f"The text does not fit the context of {self.name}. Choose another `claude_model`."
        if status in (401, 403) or (refused and LOGIN.search(text)):
            return "login", (
                f"Claude Code is not logged in, or its credential was refused ({self.payer}). "
                "Run `claude` and /login, or `memdesk set-token`."
            )
        if status == 429 or (refused and LIMIT.search(text)):
            summary = one_line(text, 120)
            return "limit", f"The usage limit of {self.payer} is reached: {summary}. It is tried again later."
        if refused and not status and OFFLINE.search(text):
            return "offline", "Claude cannot be reached. It is tried again later."
        if result and (not result.get("is_error") or str(result.get("subtype")).startswith("error_max")):
            return "answer", "Claude gave no usable answer. It is tried again later."
        summary = one_line(text, 200) or "it printed nothing"
        return "other", f"`claude` failed: {summary}. Check that `claude -p hi` works."

    def _run(self, command: list[str], text: str, timeout: float) -> tuple[str, str]:
        env = {"CLAUDE_CODE_MAX_RETRIES": "2", **self.env, "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}
        return run_nested(command, text, env, self.folder, timeout, "claude -p hi")


def _parse_result(printed: str) -> Json:
    """Parse the result. With `verbose` in the user's settings, the client prints a list that ends with it."""
    with suppress(ValueError, RecursionError):
        data = json.loads(printed)
        return as_object(data[-1] if isinstance(data, list) and data else data)
    return {}
