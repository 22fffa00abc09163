"""The start of a session, of its context after compaction, or of a subagent."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from memdesk.events.history import follow_history, tell_of_history
from memdesk.events.hook_call import HookCall, fork_key
from memdesk.events.maintenance import codegraph_is_due, drain_spool, schedule_maintenance
from memdesk.events.nudges import nudge_earlier_sessions
from memdesk.model.errors import MemdeskError
from memdesk.recall.render import bank_text, brief_text, index_text
from memdesk.recall.select import Injection
from memdesk.repo import bank
from memdesk.repo.team_vaults import vault_offer
from memdesk.state import faults, key_values
from memdesk.text.strings import count, one_line, share, units
from memdesk.threads import in_thread

Source = Callable[[int], Injection | str]
"""Returns its text, cut to fit in the given number of UTF-16 units."""

_ONE_OFF_AREAS = ("hook", "queue", "service")
"""Their faults are past events, not lasting states, so they are cleared once the user has seen them."""
_NUDGE_ROOM = 140
_FORK_SECONDS = 30 * 86_400


def on_session_start(call: HookCall) -> None:
    start = call.event.start
    epoch = call.session.epoch + 1 if start == "compacted" else call.session.epoch
    if start == "resumed" and not call.host.resumes_context:
        start, epoch = "new", epoch + 1
    call.change_session(seen_at=call.runtime.now(), ended_at=None, epoch=epoch)
    with _reporting_errors(call):
        _prepare_repository(call)
    if call.workspace.rule.recall:
        if call.runtime.jobs.in_process:
            call.enqueue("warm")
        if start == "resumed":  # Its context has the index of titles already.
            _inject_all(call, [_read_pinned, _read_bank])
        elif start == "new":
            _inject_all(call, [_read_pinned, _read_index, _read_bank])
        elif start == "compacted":
            _inject_all(call, [_read_pinned, _read_index, _read_bank, _read_brief])
        elif start == "forked":  # It has its parent's context.
            expires_at = call.runtime.now() + _FORK_SECONDS
            call.writes.append(
                partial(key_values.put, key=fork_key(call.session.id), value=True, expires_at=expires_at)
            )
    if start != "compacted":
        _show_faults(call)
        nudge_earlier_sessions(call)
        with suppress(MemdeskError):  # git is slow today, and the next start can ask again.
            _offer_team_vault(call)
        tell_of_history(call)
        follow_history(call)
        schedule_maintenance(call, starting=True)


def on_subagent_start(call: HookCall) -> None:
    if call.workspace.rule.recall and call.event.subagent:
        _inject_all(call, [_read_pinned, _read_index])


def on_other_repository(call: HookCall) -> None:
    """Give the pinned records of a repository that the agent has moved to, which the session's start did not."""
    pinned = call.recaller.pinned()
    served = {serving.record for recall in call.recalls for serving in recall.served}
    unserved = replace(pinned, served=tuple(hit for hit in pinned.served if hit.record.id not in served))
    call.inject(call.recaller.serve("start", unserved, "pinned", call.room))


@contextmanager
def _reporting_errors(call: HookCall) -> Iterator[None]:
    """Record the failure of one part as a fault, and go on with the others."""
    try:
        yield
    except Exception as error:
        call.runtime.report("hook", error)


def _prepare_repository(call: HookCall) -> None:
    workspace, settings = call.workspace, call.workspace.settings
    if (settings.bank_everywhere or settings.codegraph) and not bank.why_unavailable(workspace.caller, workspace.root):
        if settings.codegraph and codegraph_is_due(call.runtime.queue, workspace):
            call.enqueue("codegraph")
        if settings.bank_everywhere:
            bank.create_bank(workspace.caller, workspace.root)


def _inject_all(call: HookCall, readers: list[Callable[[HookCall], Source]]) -> None:
    """Split the context limit among the sources, smallest first, so that larger ones get the unused space."""
    reserved = _NUDGE_ROOM if call.workspace.settings.agent_review else 0
    sources: list[tuple[Source, Injection | str]] = []
    for read in readers:
        with _reporting_errors(call):
            source = read(call)
            sources.append((source, source(call.room - reserved)))
    sources.sort(key=lambda pair: _size(pair[1]))
    for position, (source, whole) in enumerate(sources):
        sizes = [_size(waiting) for _, waiting in sources[position:]]
        room = share(sizes, call.room - reserved - (len(sizes) - 1))[0]
        with _reporting_errors(call):
            text = whole if sizes[0] <= room else source(room)
            if isinstance(text, Injection):
                call.inject(text)
            elif text:
                call.contexts.append(text)


def _size(text: Injection | str) -> int:
    return units(text if isinstance(text, str) else text.text)


def _read_pinned(call: HookCall) -> Source:
    if call.runtime.jobs.in_process:  # The service's index may lag behind what another process has stored.
        call.runtime.indexed(call.workspace).sync_briefly()
    return partial(
        call.recaller.serve, "subagent" if call.event.subagent else "start", call.recaller.pinned(), "pinned"
    )


def _read_index(call: HookCall) -> Source:
    size = 4 * call.workspace.settings.index_tokens
    titles, total = call.recaller.titles({hit.record.id for hit in call.recaller.pinned().served}) if size else ([], 0)
    return lambda room: index_text(titles, total, min(room, size))


def _read_bank(call: HookCall) -> Source:
    root = call.workspace.root
    return partial(bank_text, {} if bank.why_unavailable(call.workspace.caller, root) else bank.read_bank(root))


def _read_brief(call: HookCall) -> Source:
    prepared = call.runtime.briefs.pop(call.session.id, None)
    return partial(brief_text, prepared or call.read_brief())


def _offer_team_vault(call: HookCall) -> None:
    """Tell the user once of a team vault that the repository brings. git is asked once for each commit."""
    workspace, key = call.workspace, f"team vault offered in {call.workspace.main}"
    team = call.runtime.team(workspace)
    is_used = (team and team.repository) or workspace.settings.store.startswith(f"vault:{workspace.main}/")
    if not call.event.attended or is_used or workspace.rule.local:
        return
    head = workspace.checkout.head or ""
    if key_values.get(call.runtime.queue, key, 0) in ("offered", head):
        return
    if offer := vault_offer(workspace.caller, workspace.root):
        call.messages.append(f"memdesk: {offer}")
    call.writes_if_delivered.append(partial(key_values.put, key=key, value="offered" if offer else head))


def _show_faults(call: HookCall) -> None:
    runtime = call.runtime
    with _reporting_errors(call), suppress(TimeoutError):  # If the queue is busy, the next start shows them.
        in_thread(partial(drain_spool, runtime, call.workspace.caller)).result(runtime.timeouts.spool)
    if untold := faults.unshown(runtime.queue):
        message = f"memdesk had a fault ({untold[0].area}): {one_line(untold[0].message, 400)}"
        if len(untold) > 1:
            message += f" And {count(len(untold) - 1, 'other fault')}: `memdesk doctor` lists them."
        call.messages.append(message)
    if call.event.attended and untold:
        call.writes_if_delivered.append(partial(faults.mark_shown, told=untold))
    if call.event.attended and any(fault.area in _ONE_OFF_AREAS for fault in faults.uncleared(runtime.queue)):
        call.writes_if_delivered.append(lambda transaction: faults.clear(transaction, *_ONE_OFF_AREAS))
