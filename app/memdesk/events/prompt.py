"""The user has sent a prompt."""

from memdesk.events.hook_call import HookCall
from memdesk.events.nudges import nudge_this_session
from memdesk.model.conversation import Turn
from memdesk.recall.select import redacted_excerpt
from memdesk.runtime.jobs import Job
from memdesk.search.query import Query, subject

PROMPT_CHARS = 600
"""How much of a prompt is kept, for the next prompt's search and for the console."""


def on_prompt(call: HookCall) -> None:
    if call.event.automatic:
        return
    session, prompt = call.session, call.event.prompt
    earlier = call.recent_turns() or [Turn(role="assistant", text=session.last_reply)]
    redacted = redacted_excerpt(prompt, PROMPT_CHARS, earlier)
    carried = redacted if call.may_carry_over else ""
    call.change_session(last_prompt=carried, last_reply="", seen_at=call.runtime.now(), ended_at=None)
    if call.rule.recall:
        query = Query(prompt, f"{session.last_prompt}\n{session.last_reply}" if session.last_prompt else "")
        remote_deadline = None if call.rule.local else call.deadline
        call.inject_and_tell(call.recaller.for_prompt(query, redacted, call.room, remote_deadline, earlier))
        if carried and subject(carried):
            _start_model_pick(call)
    nudge_this_session(call)


def _start_model_pick(call: HookCall) -> None:
    settings, now = call.workspace.settings, call.runtime.now()
    is_due = abs(now - call.session.second_pass_at) >= settings.second_pass_seconds
    if is_due and call.workspace.may_ask_model_for_recall:
        call.change_session(second_pass_at=now)
        call.jobs.append(Job("second pass", call.working, (call.session.id,)))
