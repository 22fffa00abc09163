"""The user has sent a prompt."""

from functools import partial

from memdesk.events.hook_call import EXCERPT_CHARS, HookCall
from memdesk.events.nudges import nudge_this_session
from memdesk.recall.select import redacted_excerpt
from memdesk.runtime.jobs import Job
from memdesk.search.query import Query, subject


def on_prompt(call: HookCall) -> None:
    if call.event.automatic:
        return
    session = call.session
    call.change_session(last_prompt="", last_reply="", seen_at=call.runtime.now(), ended_at=None)
    if call.rule.recall:
        query = Query(call.event.prompt, session.last_exchange)
        remote_deadline = None if call.rule.local else call.deadline
        call.inject_and_tell(call.recaller.for_prompt(query, call.room, remote_deadline, lambda: call.recent_turns))
    if call.may_carry_over:
        call.after_reply.append(partial(_keep_prompt, call))
    nudge_this_session(call)


def _keep_prompt(call: HookCall) -> None:
    call.change_session(last_prompt=redacted_excerpt(call.event.prompt, EXCERPT_CHARS, call.recent_turns))
    if call.rule.recall and subject(call.session.last_prompt):
        _start_model_pick(call)


def _start_model_pick(call: HookCall) -> None:
    settings, now = call.workspace.settings, call.runtime.now()
    is_due = abs(now - call.session.second_pass_at) >= settings.second_pass_seconds
    if is_due and call.workspace.may_ask_model_for_recall:
        call.change_session(second_pass_at=now)
        call.jobs.append(Job("second pass", call.working, (call.session.id,)))
