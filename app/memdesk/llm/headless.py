"""Calls a model through the headless mode of Codex, Gemini CLI, OpenCode or Copilot CLI, with no tools or hooks."""

import json
import re
import shutil
import tempfile
import time
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.db.files import make_private_folder
from memdesk.llm.nested import LIMIT, LOGIN, OFFLINE, run_nested
from memdesk.llm.protocol import CHARS_PER_TOKEN, Cause, Model, ModelError, Request, Response, Usage, price_of
from memdesk.llm.protocol import read_number as number
from memdesk.text.json_values import Json, decode
from memdesk.text.strings import one_line


@dataclass(frozen=True, kw_only=True)
class Command:
    """One client's call. It runs in a scratch folder that holds `instructions.md`, `schema.json` and its `files`."""

    arguments: str
    trial: str
    """What the user can run to test the client."""
    routing: str
    """Matches the variables that choose its endpoint."""
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, Json] = field(default_factory=dict)
    home: tuple[str, str] | None = None
    """For a client that always saves a transcript: the variable that moves its home, and its folder's usual name.

    It gets a scratch home with links to the user's login and settings, so no backfill or history can find the call.
    """


COMMANDS = {
    "codex": Command(
        arguments="exec --json --skip-git-repo-check --ephemeral -s read-only --output-schema schema.json "
        "-c model_instructions_file={folder}/instructions.md -c project_doc_max_bytes=0 -c web_search=disabled "
        "-c agents.enabled=false -c notify=[] -c skills.include_instructions=false --disable hooks --disable plugins "
        "--disable shell_tool --disable code_mode_host --disable view_image --disable image_generation --disable apps "
        "--disable goals --disable sleep_tool --disable memories --disable unbounded_connection_retries",
        trial="codex exec hi",
        routing="CODEX_HOME|(OPENAI|CODEX_OSS)_BASE_URL",
    ),
    "gemini": Command(
        arguments="-o stream-json -e none --allowed-mcp-server-names none",
        trial="gemini -p hi",
        routing=r"GEMINI_CLI_HOME|GOOGLE_(\w+_BASE_URL|GENAI_USE_VERTEXAI)",
        env={"GEMINI_SYSTEM_MD": "instructions.md", "GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_SANDBOX": "false"},
        files={".gemini/settings.json": {"hooksConfig": {"enabled": False}, "tools": {"core": []}}},
        home=("GEMINI_CLI_HOME", ".gemini"),
    ),
    "opencode": Command(
        arguments="run --pure --title memdesk --agent memdesk --format json",
        trial="opencode run hi",
        routing="OPENCODE_CONFIG.*",
        env={"OPENCODE_DB": ":memory:", "OPENCODE_DISABLE_CLAUDE_CODE": "1", "OPENCODE_DISABLE_PROJECT_CONFIG": "0"},
        files={
            "opencode.json": {
                "share": "disabled",
                "snapshot": False,
                "agent": {"memdesk": {"prompt": "{file:./instructions.md}", "permission": {"*": "deny"}}},
            }
        },
    ),
    "copilot": Command(
        arguments="--output-format json --available-tools=none --no-custom-instructions --disable-builtin-mcps "
        "--no-auto-update --no-remote-export --trust-folder",
        trial="copilot -p hi",
        routing="COPILOT_(HOME|PROVIDER_BASE_URL)|GH_HOST",
        files={".github/copilot/settings.json": {"disableAllHooks": True}},
        home=("COPILOT_HOME", ".copilot"),
    ),
}

_UNLINKED = ("mcp-config.json", "projects.json", "trustedFolders.json")
_CLIENT_TOKENS = 2000
"""What a client's own prompt adds, where it reports no tokens."""
_STALE_SECONDS = 86_400
_CAUSES: tuple[tuple[Cause, str, str], ...] = (
    ("too long", r"(?i)context.(length|window)|too long|token count.*exceeds", "Choose a model with a larger context."),
    ("login", rf"{LOGIN.pattern}|\b40[13]\b|auth method|api.key", "Log in, and check that `{}` works."),
    ("limit", rf"{LIMIT.pattern}|\b429\b", "It is tried again later."),
    ("offline", rf"{OFFLINE.pattern}|fetch failed|error sending|(not|cannot) connect", "It is tried again later."),
    ("other", "", "Check that `{}` works."),
)


@dataclass(frozen=True, kw_only=True)
class Headless(Model):
    program: str
    caller: Caller
    chosen: str
    """The model that the user set for this client, if any."""
    held_by: Mapping[str, str]
    """The `provider` and `model` of the conversation. Codex and OpenCode serve many vendors, so the call follows it."""

    def ask(self, request: Request) -> Response:
        command = COMMANDS[self.distiller]
        shape = f"Answer with one JSON object of this schema, and nothing else: {json.dumps(request.schema)}"
        instructions, text = f"{request.instructions}\n\n{shape}", request.text
        if self.distiller == "copilot":  # It has no option for a system prompt.
            text = f"# Instructions\n{instructions}\n\n{text}"
        elif self.distiller == "gemini":  # It would attach the file of an `@name`, and keeps the backslash of `\@`.
            text = text.replace("@", "＠")
        with self._scratch_folder() as name:
            folder = Path(name)
            files = {path: json.dumps(value) for path, value in command.files.items()}
            files |= {"schema.json": json.dumps(request.schema), "instructions.md": instructions}
            for path, content in files.items():
                make_private_folder((folder / path).parent)
                (folder / path).write_text(content, "utf-8")
            arguments = [word.format(folder=folder) for word in command.arguments.split()] + self._options()
            env = {**self.env, **command.env, **self._scratch_home(folder / "home")}
            out, err = run_nested([self.program, *arguments], text, env, folder, self.timeout, command.trial)
        answer, tokens, failure = read_events(out)
        if not answer:
            errors = re.findall(r"(?im)^.*\berror\b.*", err) or err.strip().splitlines()[-1:]
            said = failure or next(iter(errors), "it printed nothing")
            cause, _, advice = next(row for row in _CAUSES if re.search(row[1], said))
            message = f"`{self.distiller}` failed: {one_line(said, 200).rstrip('.')}. {advice.format(command.trial)}"
            raise ModelError(message, cause, self._priced(tokens))
        if not tokens.input_tokens:
            read = request.characters / CHARS_PER_TOKEN + _CLIENT_TOKENS
            tokens = Usage(int(read), int(len(answer) / CHARS_PER_TOKEN))
        if self.distiller == "gemini":
            answer = re.sub(r"＠|\\u[fF]{2}20", "@", answer)
        return Response(answer, self._priced(tokens))

    def _priced(self, usage: Usage) -> Usage:
        """Few clients report a price. Without one the tokens count at `prices`, so the budget bounds the calls."""
        read, written = usage.input_tokens, usage.output_tokens
        return Usage(read, written, usage.cost or price_of(self, read, written))

    def _scratch_folder(self) -> tempfile.TemporaryDirectory[str]:
        """Make a folder for one call, and remove those that killed processes have left."""
        parent = make_private_folder(self.caller.home / "run" / "nested")
        for left in parent.glob("call-*"):
            with suppress(OSError):
                if time.time() - left.stat().st_mtime > _STALE_SECONDS:
                    shutil.rmtree(left)
        return tempfile.TemporaryDirectory(prefix="call-", dir=parent, ignore_cleanup_errors=True)

    def _scratch_home(self, home: Path) -> dict[str, str]:
        if not (moved := COMMANDS[self.distiller].home):
            return {}
        variable, name = moved
        inside = name if self.distiller == "gemini" else ""  # Gemini's variable names the folder above its own.
        own = self.caller.path(self.env[variable]) / inside if self.env.get(variable) else self.caller.user_home / name
        scratch = make_private_folder(home / inside)
        for path in (*own.glob("*.json"), *own.glob(".env")):
            if path.name not in _UNLINKED:
                (scratch / path.name).symlink_to(path)
        return {variable: str(home)}

    def _options(self) -> list[str]:
        """Return the options that depend on the user's configuration, or on the vendor that held the conversation."""
        model = self.chosen or self.held_by.get("model")
        options = [f"--model={model}"] if model else []
        if provider := self.held_by.get("provider"):
            options += ["-c", f"model_provider={json.dumps(provider)}"]
        if self.distiller == "codex":
            config = self.caller.path(self.env.get("CODEX_HOME") or "~/.codex") / "config.toml"
            with suppress(OSError, ValueError):  # Then Codex has no servers, or says what is wrong.
                servers = tomllib.loads(config.read_text("utf-8-sig")).get("mcp_servers", {})
                options += ["-c", f"mcp_servers={{{','.join(f'{json.dumps(one)}.enabled=false' for one in servers)}}}"]
        return options


def read_events(printed: str) -> tuple[str, Usage, str]:
    """Return the answer, the usage and the last error in the JSON lines that any of the clients prints."""
    answer, usage, failure = "", Usage(), ""
    for line in printed.encode().split(b"\n"):
        match decode(line):
            case (
                {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}
                | {"type": "text", "part": {"text": str(text)}}
                | {"type": "assistant.message", "data": {"content": str(text)}}
            ):
                answer = text or answer
            case {"type": "message", "role": "assistant", "content": str(text)}:
                answer += text
            case {"type": "step_finish", "part": {"tokens": {"cache": cache} as tokens} as part}:
                read = number(tokens, "input") + number(cache, "read") + number(cache, "write")
                written = number(tokens, "output") + number(tokens, "reasoning")
                usage = Usage(int(read), int(written), number(part, "cost"))
            case {"type": "error", "error": {"data": {"message": str(text)} as data}}:
                failure = f"{data.get('statusCode', '')} {text}"
            case {"error": {"message": str(text)}} | {"type": "session.error", "data": {"message": str(text)}}:
                failure = text
            case {"type": "turn.completed", "usage": tokens} | {"type": "result", "stats": tokens}:
                read = number(tokens, "input_tokens")  # Only Gemini's total includes the model's thoughts.
                written = max(number(tokens, "output_tokens"), number(tokens, "total_tokens") - read)
                usage = Usage(int(read), int(written))
    return answer, usage, failure
