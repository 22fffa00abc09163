"""A shell command is about to run, or a round of tool calls has ended."""

from dataclasses import replace

from memdesk.events.hook_call import HookCall, recent_turns
from memdesk.model.conversation import Turn
from memdesk.recall.render import GUARD_PREAMBLE
from memdesk.recall.work import last_words, read_step

_FEW_LINES_BYTES = 2**13
_SEEN_SECONDS = 120
"""How often tool calls renew the session's `seen_at`, so that a long turn does not look like an ended session."""


def on_command(call: HookCall) -> None:
    """Hold the command back if it matches a guard. Each guard does so once per context."""
    commands = [turn.command for turn in call.event.calls if turn.tool_kind == "shell"]
    if commands and call.rule.recall and (verdict := call.recaller.guards(commands[0])).served:
        # A command that reaches into a stricter folder is held back too, but its text is not kept.
        about = commands[0] if _open_to_recall(call) else ""
        call.inject(call.recaller.serve("guard", verdict, about, call.room, preamble=GUARD_PREAMBLE))


def on_tool(call: HookCall) -> None:
    if not (calls := _open_to_recall(call)):
        return
    if calls[0].failed and calls[0].text.strip():
        call.inject_and_tell(call.recaller.for_failure(read_step(call.working, calls)[0], call.room))
    if not calls[0].failed or call.event.ends_round:
        earlier = _turns_before(call, len(calls))
        # A subagent's hooks name the transcript of its parent, whose words are about other work.
        said, first = ("", False) if call.event.subagent else last_words(call.workspace.allowed(earlier), len(calls))
        step, text = read_step(call.working, calls, said)
        if call.working is not call.workspace:  # A file of a nested repository has another name in the session's own.
            step = replace(step, files=step.files + read_step(call.workspace, calls)[0].files)
        prompt = call.session.last_prompt if first else ""
        # Unless the whole turn was read, the agent's words may repeat a stricter folder's text, so they are not kept.
        unsure = call.workspace.has_stricter_folders and all(turn.role != "user" for turn in earlier)
        about = text.removeprefix(step.words) if unsure else text
        call.inject_and_tell(call.recaller.for_round(step, text, about, prompt, call.room))
    if abs(call.runtime.now() - call.session.seen_at) >= _SEEN_SECONDS:
        call.change_session(seen_at=call.runtime.now())


def _turns_before(call: HookCall, calls: int) -> list[Turn]:
    """Read back to what came before the agent's last words. Most often a few lines are enough."""
    if not call.workspace.has_stricter_folders:
        turns = recent_turns(call.host, call.event.transcript, _FEW_LINES_BYTES)
        roles = [turn.role for turn in turns]
        if "user" in roles or roles.count("tool") > calls:
            return turns
    return recent_turns(call.host, call.event.transcript)


def _open_to_recall(call: HookCall) -> list[Turn]:
    """Return the calls that the user did not stop, and that touch no folder in which recall is off."""
    return [turn for turn in call.event.calls if not turn.interrupted and call.workspace.rule_of(turn).recall]
