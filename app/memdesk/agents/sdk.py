"""memdesk for programs on `claude-agent-sdk`. `Memory` is the only public name.

memory = Memory("support-bot")
options = ClaudeAgentOptions(
    mcp_servers={"memdesk": memory.mcp_server()}, hooks=memory.hooks(), allowed_tools=["mcp__memdesk"]
)
"""

import json
import logging
import os
import time
from collections.abc import Mapping
from pathlib import Path

import anyio.to_thread
from claude_agent_sdk.types import HookContext, HookEvent, HookInput, HookJSONOutput, HookMatcher, McpSdkServerConfig

from memdesk.agents.server import NAME, build_server, call_async
from memdesk.api.client import Client
from memdesk.api.tools import TOOLS, Agent, NoteCompaction, RecallForPrompt, ToolScope
from memdesk.config.caller import Caller
from memdesk_hooks.fallback import spool_failure
from memdesk_hooks.relay import WAIT

__all__ = ["Memory"]

_log = logging.getLogger("memdesk")
_SPOOL_SECONDS = 0.3


class Memory:
    """One agent's view of one project's memory. Making it opens nothing. A bad option raises `MemdeskError`.

    Args:
        agent_id: Whose private records and scratch values these are. The model cannot change it.
        workflow_id: Put on what the agent writes, and narrows what it is given.
        scope: Narrows what it is given, and is where it writes: `private` is this agent, `team` the project and
            `global` every project. Without one it is given all three, and writes to `team`.
        top_k: The most records for one prompt or search.
        rerank: Filter the hits as memdesk's prompt hook does, which keeps only those likely to help, and often
            none. Without it, the best `top_k` are given, however weak. By default the hook does and searches do not.
        min_score: Drop hits that score under this, from 0 to 1.
        prefix: The text before the recalled records, in place of memdesk's own.
        cwd: The project's folder. Give the same as to `ClaudeAgentOptions`.
        env: Variables on top of the process's own, such as `MEMDESK_HOME`.
        timeout: Seconds after which a prompt goes on without recall.
    """

    def __init__(
        self,
        agent_id: str,
        *,
        workflow_id: str | None = None,
        scope: ToolScope | None = None,
        top_k: int = 5,
        rerank: bool | None = None,
        min_score: float = 0.0,
        prefix: str | None = None,
        cwd: str | Path | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float = WAIT,
    ) -> None:
        self._agent = Agent(
            id=agent_id, workflow_id=workflow_id, scope=scope, top_k=top_k, rerank=rerank, min_score=min_score
        )
        # A program that was started from Claude Code is not part of that session.
        inherited = {name: value for name, value in os.environ.items() if name != "CLAUDE_CODE_SESSION_ID"}
        self._client = Client(Caller.agent(inherited | dict(env or {}), Path(cwd or ".").absolute()))
        self._prefix, self._timeout = prefix, timeout
        self._last_place = "", ""
        self._call_places: dict[str, tuple[str, str]] = {}
        """The folder and session of each tool call about to run. Several conversations may share this object."""

    def mcp_server(self) -> McpSdkServerConfig:
        """The memory tools, in this process, for `ClaudeAgentOptions.mcp_servers`."""
        server = build_server(self._client, self._agent, always_loaded=True, place_of=self._place_of)
        return McpSdkServerConfig(type="sdk", name=NAME, instance=server)

    def hooks(self) -> dict[HookEvent, list[HookMatcher]]:
        """For `ClaudeAgentOptions.hooks`: recall on every prompt, of each record once until the next compaction.

        They also tell the tools which folder the agent is in, so that its rule applies.
        """
        return {
            "UserPromptSubmit": [HookMatcher(hooks=[self.recall_hook])],
            "PreCompact": [HookMatcher(hooks=[self.recall_hook])],
            "PreToolUse": [HookMatcher(matcher=f"mcp__.*__({'|'.join(TOOLS)})", hooks=[self.recall_hook])],
        }

    async def recall_hook(self, event: HookInput, tool_use_id: str | None, context: HookContext) -> HookJSONOutput:
        """The callback behind `hooks`, to register yourself. On any failure it logs, and the prompt goes on."""
        try:
            with anyio.fail_after(self._timeout):
                text = await self._handle(event)
        except TimeoutError:
            await self._report_failure(f"Recall for an SDK agent took over {self._timeout:g} s. Run `memdesk doctor`.")
            return {}
        except Exception as error:
            await self._report_failure(self._client.explain(error))
            return {}
        return {"hookSpecificOutput": {"hookEventName": "UserPromptSubmit", "additionalContext": text}} if text else {}

    def _place_of(self, call: str) -> tuple[str, str]:
        return self._call_places.pop(call, self._last_place)

    async def _handle(self, event: HookInput) -> str:
        self._last_place = event.get("cwd") or "", event.get("session_id") or ""
        if event["hook_event_name"] == "PreToolUse" and event["tool_name"].rpartition("__")[2] in TOOLS:
            self._call_places[event.get("tool_use_id", "")] = self._last_place
        if event["hook_event_name"] == "UserPromptSubmit":
            deadline = time.monotonic() + self._timeout
            request = RecallForPrompt(self._agent, json.dumps(event).encode(), self._prefix, deadline)
            return await call_async(self._client, request)
        if event["hook_event_name"] == "PreCompact":
            await call_async(self._client, NoteCompaction(event["session_id"]))
        return ""

    async def _report_failure(self, cause: str) -> None:
        """Write the cause to the log and to the spool, from which it reaches the console and `doctor`."""
        _log.warning("memdesk recalled nothing: %s", cause)
        with anyio.move_on_after(_SPOOL_SECONDS):
            place = self._client.caller.env, str(self._client.caller.cwd)
            await anyio.to_thread.run_sync(
                spool_failure, "UserPromptSubmit", b"", cause, *place, abandon_on_cancel=True
            )
