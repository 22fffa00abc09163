"""What the adapters of Codex CLI, Gemini CLI, OpenCode and Copilot CLI share. Their hooks follow Claude Code's."""

import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.hosts import config_files, turns
from memdesk.hosts.claude_code import plugin
from memdesk.hosts.claude_code.settings import is_ours
from memdesk.hosts.config_files import ConfigFile
from memdesk.hosts.install_steps import (
    SHIPPED,
    SkillFile,
    add_guide,
    apply_steps,
    faults_in,
    remove_guide,
    try_hooks,
)
from memdesk.hosts.protocol import FIRST_PROMPTS, STARTS, Event, Findings, Host
from memdesk.model.conversation import Turn
from memdesk.model.errors import MemdeskError
from memdesk.text.json_values import Json, as_object, decode
from memdesk.text.strings import count, string

_HEAD_CHARS = 100_000
_SKIMMED_BYTES = 4 * 2**20
_REPLY_BYTES = 2**17
_MAX_PATCHED = 30
_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\r?$", re.MULTILINE)
_INPUTS = {"filePath": "file_path", "dir_path": "path"}


class Adapter(Host):
    tools: Mapping[str, str]
    """Claude Code's name for each of the host's tools."""
    plugin_removal = ""
    """The host's command that removes a plugin."""

    @abstractmethod
    def folder(self, caller: Caller) -> Path:
        """Return the folder of the user's configuration of this agent."""

    @abstractmethod
    def hooks_path(self, caller: Caller) -> Path: ...

    @abstractmethod
    def files(self, caller: Caller) -> list[ConfigFile]:
        """List the files that hold the hooks and the MCP server. The hooks come first."""

    @abstractmethod
    def result(self, fields: Json) -> tuple[str, bool]:
        """Return a tool's output, and whether it failed, from the event that follows the call."""

    def is_present(self, caller: Caller) -> bool:
        return self.folder(caller).is_dir() or bool(caller.which(self.name))

    def has_plugin(self, caller: Caller) -> bool:
        """Say whether memdesk's plugin is on, in a host that can install it."""
        return False

    def detect(self, caller: Caller) -> bool:
        return self.is_wired(caller) or self.has_plugin(caller)

    def is_wired(self, caller: Caller) -> bool:
        path = self.hooks_path(caller)
        return path.is_file() and is_ours(path.read_text("utf-8", "replace"))

    def install(self, caller: Caller, *, dry_run: bool = False) -> list[str]:
        if self.relies_on_plugin(caller):
            return [f"{self.title} has memdesk's plugin, which needs no `init`."]
        steps = [file.adding() for file in self.files(caller)]
        return apply_steps([*steps, add_guide(self._skill(caller)), *self._plugin_note(caller)], dry_run=dry_run)

    def uninstall(self, caller: Caller) -> list[str]:
        steps, skill = [step for file in self.files(caller) if (step := file.removal())], self._skill(caller)
        lines = apply_steps(steps if skill.state == "absent" else [*steps, remove_guide(skill)])
        return lines + self._plugin_note(caller)

    def problems(self, caller: Caller) -> list[str]:
        if self.relies_on_plugin(caller):
            return []
        found = faults_in([*(file.adding for file in self.files(caller)), partial(add_guide, self._skill(caller))])
        return found + self._plugin_note(caller)

    def relies_on_plugin(self, caller: Caller) -> bool:
        return self.has_plugin(caller) and plugin.finds_program(caller) and not self.is_wired(caller)

    def _plugin_note(self, caller: Caller) -> list[str]:
        note = f"{self.title} also has memdesk's plugin, with a skill and an MCP server of its own. To remove it: "
        return [f"{note}`{self.plugin_removal} {plugin.ID}`."] if self.has_plugin(caller) else []

    def commands(self) -> dict[str, str]:
        """Return the command that `install` writes for each event."""
        return {event: config_files.hook_command(self.name, event, kind) for event, kind in self.events.items()}

    def installed_commands(self, caller: Caller) -> dict[str, list[str]]:
        return config_files.hook_commands(config_files.read_json(self.hooks_path(caller)))

    def obstacles(self, caller: Caller) -> Findings:
        """Yield what keeps the agent from running hooks that are wired."""
        yield from ()

    def check_hooks(self, caller: Caller, root: Path) -> Findings:
        if self.relies_on_plugin(caller):
            yield "ok", "They come from the plugin, and were not run."
            yield from self.obstacles(caller)
            return
        found = self.installed_commands(caller)
        problems = [
            f"{event} is wired {count(len(found.get(event, ())), 'time')}. Run `memdesk init`."
            for event in self.events
            if len(found.get(event, ())) != 1
        ]
        if not problems:
            hooks = {event: config_files.shell_arguments(found[event][0]) for event in self.events}
            problems = try_hooks(caller, hooks)
        yield from (("broken", problem) for problem in problems)
        if not problems:
            yield "ok", f"All {len(self.events)} run as they are wired in {self.hooks_path(caller)}."
        yield from self.obstacles(caller)

    def parse(self, name: str, payload: bytes, caller: Caller) -> Event:
        fields, kind = decode(payload), self.events[name]
        # Copilot CLI gives a subagent's own id as `session_id`, and spells that otherwise at its start.
        session = string(fields.get("sessionId") or fields.get("parent_agent_id") or fields.get("session_id"))
        cwd, subagent = string(fields.get("cwd")), string(fields.get("agent_id"))
        if not re.fullmatch(r"\w[\w.:-]{0,199}", session):
            raise MemdeskError(f"The {name} hook got input that is not an event of {self.title}. Run `memdesk doctor`.")
        # A subagent's event may name its own transcript, which must not take the place of the session's.
        transcript = "" if subagent else string(fields.get("transcript_path")) or self.find_transcript(caller, session)
        reply = string(fields.get("last_assistant_message") or fields.get("prompt_response"))
        if kind == "stop" and not reply and transcript:
            last = self.tail_turns(Path(transcript), _REPLY_BYTES)[-1:]
            reply = "".join(turn.text for turn in last if turn.role == "assistant")
        calls = []
        if kind in ("command", "tool"):
            output, failed = self.result(fields) if kind == "tool" else ("", False)
            for call in self.calls(string(fields.get("tool_name")), fields.get("tool_input"), cwd):
                whole = call.arguments[0] if call.tool_kind == "shell" and not call.file else call.command
                calls.append(replace(call, text=output, command=whole, cwd=cwd, failed=failed))
        origin = self.origin(Path(transcript))
        return Event(
            kind=kind,
            name=name,
            session=session,
            transcript=transcript,
            folder=caller.path(cwd),
            cwd=cwd,
            attended=not (origin and origin.scripted),
            subagent=subagent,
            start=STARTS.get(string(fields.get("source")), "new"),
            prompt=turns.without_wrappers(string(fields.get("prompt"))),
            automatic=kind == "prompt" and bool(subagent),
            reply=reply,
            calls=tuple(calls),
            ends_round=True,
        )

    def calls(self, tool: str, given: object, cwd: str) -> list[Turn]:
        """Translate a tool call. A patch becomes an edit of each of its files."""
        tool, inputs = self.tools.get(tool, tool[:200]), {_INPUTS.get(k, k): v for k, v in as_object(given).items()}
        if tool in ("Read", "Edit", "Write"):
            inputs["file_path"] = inputs.get("file_path") or inputs.get("path")
        if tool == "Edit" and not inputs["file_path"]:
            files = dict.fromkeys(file for text in turns.strings_in(given) for file in _PATCHED.findall(text))
            return [turns.tool_call(tool, {"file_path": file}, cwd) for file in list(files)[:_MAX_PATCHED]]
        if tool == "Bash" and (folder := string(inputs.get("workdir") or inputs.get("path"))):
            cwd = str(Path(cwd, folder))
        return [turns.tool_call(tool, inputs, cwd)]

    def finished(
        self, tool: str, given: object, cwd: str, output: str, *, failed: bool, ran: bool = True
    ) -> list[Turn]:
        """Translate a call in a transcript. One that the user or a guard stopped has no output."""
        text = turns.without_wrappers(output)
        return [
            turns.with_output(call, text, failed=failed) if ran else replace(call, interrupted=True)
            for call in self.calls(tool, given, cwd)
        ]

    def skim(self, transcript: Path) -> tuple[list[Turn], bool]:
        tail = self.tail_turns(transcript, _SKIMMED_BYTES)
        if self.size(transcript) <= _SKIMMED_BYTES:
            return tail, False
        head: Sequence[Turn] = self.read_turns(transcript, 0, _HEAD_CHARS).turns
        return [turn for turn in head if turn.role == "user"][:FIRST_PROMPTS] + tail, True

    def _skill(self, caller: Caller) -> SkillFile:
        return SkillFile("skill", SHIPPED / "SKILL.md", self.folder(caller) / "skills" / "memdesk" / "SKILL.md")
