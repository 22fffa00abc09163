"""Claude Code as a `Host`: its hooks' input and output. The other modules of this package do the rest."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.hosts import turns
from memdesk.hosts.claude_code import install, skimming, transcripts
from memdesk.hosts.claude_code.settings import EVENTS
from memdesk.hosts.protocol import STARTS, Event, Host
from memdesk.model.conversation import Turn
from memdesk.model.errors import MemdeskError
from memdesk.text.json_values import Json, as_object, decode
from memdesk.text.strings import string

_MAX_CALLS = 30
_SUMMARY_FIELDS = ("pattern", "description", "skill", "args", "subject", "query", "url")
"""The inputs that say what a call of another tool is about."""


class ClaudeCode(Host):
    name = "claude"
    title = "Claude Code"
    events = EVENTS

    is_present = staticmethod(install.is_present)
    detect = staticmethod(install.is_installed)
    check_hooks = staticmethod(install.check_hooks)
    problems = staticmethod(install.problems)
    uninstall = staticmethod(install.uninstall)
    install = staticmethod(install.install)
    origin = staticmethod(transcripts.origin)
    read_turns = staticmethod(transcripts.read_turns)
    read_whole_turns = staticmethod(partial(transcripts.read_turns, whole=True))
    tail_turns = staticmethod(transcripts.tail_turns)
    find_in_context = staticmethod(transcripts.find_in_context)
    skim = staticmethod(skimming.skim)

    def parse(self, name: str, payload: bytes, caller: Caller) -> Event:
        return self.read_event(name, decode(payload), caller)

    def read_event(self, name: str, fields: Json, caller: Caller) -> Event:
        session = string(fields.get("session_id"))
        if not 0 < len(session) <= 200:
            raise MemdeskError(f"The {name} hook got input that is not a {self.title} event. Run `memdesk doctor`.")
        cwd, prompt, batch = string(fields.get("cwd")), string(fields.get("prompt")), fields.get("tool_calls")
        calls = batch[:_MAX_CALLS] if isinstance(batch, list) else [fields] if "tool_name" in fields else []
        return Event(
            kind=EVENTS[name],
            name=name,
            session=session,
            transcript=string(fields.get("transcript_path")),
            folder=caller.cwd if "CLAUDE_PROJECT_DIR" in caller.env else caller.path(cwd),
            cwd=cwd,
            attended=not caller.env.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk-"),
            subagent=string(fields.get("agent_id")),
            start=STARTS.get(string(fields.get("source")), "new"),
            prompt=turns.without_wrappers(prompt),
            automatic=prompt.lstrip().startswith("<task-notification>"),
            reply=string(fields.get("last_assistant_message")),
            calls=tuple(_read_call(as_object(call), cwd, failed=name == "PostToolUseFailure") for call in calls),
        )

    def transcripts(self, caller: Caller) -> Iterable[Path]:
        return caller.claude_dir.glob("projects/*/*.jsonl")

    def resume_command(self, session: str) -> list[str]:
        return ["claude", "--resume", session]


def _read_call(fields: Json, cwd: str, *, failed: bool) -> Turn:
    tool, given = string(fields.get("tool_name")), as_object(fields.get("tool_input"))
    kind, output = turns.tool_kind(tool), string(fields.get("error" if failed else "tool_response"))
    if failed and output.startswith("Exit code"):
        output = output.partition("\n")[2]
    summary = " ".join(filter(None, (string(given.get(name))[:150] for name in _SUMMARY_FIELDS)))
    return Turn(
        role="tool",
        text=output,
        cwd=cwd,
        tool=tool,
        tool_kind=kind,
        command=string(given.get("command")) if kind == "shell" else summary,
        file=string(given.get("file_path") or given.get("notebook_path") or given.get("path")),
        arguments=turns.path_arguments(tool, given),
        failed=failed,
        interrupted=fields.get("is_interrupt") is True,
    )
