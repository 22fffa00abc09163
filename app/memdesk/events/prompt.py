"""The user has sent a prompt."""

from memdesk.events.hook_call import HookCall
from memdesk.events.nudges import nudge_this_session
from memdesk.model.conversation import Turn
from memdesk.recall.select import Recaller, redacted_excerpt
from memdesk.search.query import Query

PROMPT_CHARS = 600
"""How much of a prompt is kept, for the next prompt's search and for the console."""


def on_prompt(call: HookCall) -> None:
    if call.event.automatic:
        return
    session, prompt = call.session, call.event.prompt
    earlier = call.recent_turns() or [Turn(role="assistant", text=session.last_reply)]
    redacted = redacted_excerpt(prompt, PROMPT_CHARS, earlier)
    # The next prompt may be sent to a remote search, so one from a stricter folder is not carried over.
    carried = redacted if call.rule.local == call.workspace.rule.local else ""
    call.change_session(last_prompt=carried, last_reply="", seen_at=call.runtime.now(), ended_at=None)
    if call.rule.recall:
        query = Query(prompt, f"{session.last_prompt}\n{session.last_reply}" if session.last_prompt else "")
        remote_deadline = None if call.rule.local else call.deadline
        recaller = Recaller(call.runtime, call.working, call.session)
        call.inject(recaller.for_prompt(query, redacted, call.room, remote_deadline, earlier))
    nudge_this_session(call)
