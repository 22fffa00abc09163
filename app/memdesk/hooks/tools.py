"""Recall after tool calls: the fix for an error, and the records tied to a file."""

from pathlib import Path

from memdesk.capture.jobs import second_pass
from memdesk.hooks.prompts import take_staged
from memdesk.hooks.visit import Visit
from memdesk.model.activity import Trigger
from memdesk.model.records import Hit
from memdesk.privacy.excerpts import excerpt
from memdesk.recall.engine.gate import Verdict
from memdesk.recall.engine.ranking import Query
from memdesk.recall.library import quick_index
from memdesk.recall.serving import judge, kept, recent_turns, serve

_MOST = 3
"""The user did not ask, so these are held to fewer records than a prompt."""
_MOST_OF_A_FILE = 9
"""Over several calls. A file that dozens of records name would otherwise bring some up at every edit."""


def on_tool_use(visit: Visit) -> None:
    desk = visit.desk
    if not visit.rule.recall:
        return
    staged, query = ([], "") if visit.event.subagent else take_staged(visit)
    name = desk.name_of(Path(visit.event.cwd or desk.folder, visit.event.file)) if visit.event.file else ""
    tied = quick_index(desk, model=False).for_file(name, desk.scope(owner=False))[:_MOST_OF_A_FILE] if name else []
    hits = {hit.record.id: hit for hit in (*staged, *(Hit(record=one, score=1.0, words=(name,)) for one in tied))}
    if hits:
        trigger: Trigger = "second pass" if staged else "file"
        _inject(visit, trigger, Verdict(served=tuple(hits.values())), query or name, _MOST + len(staged))
    _look_again(visit)


def on_tool_failure(visit: Visit) -> None:
    desk, event = visit.desk, visit.event
    if not visit.rule.recall or event.interrupted:
        return
    error = event.error.split("\n", 1)[-1] if event.error.startswith("Exit code") else event.error
    if event.command and error.strip() and not error.startswith("Exit code"):
        text = f"{excerpt(event.command, 300)}\n{error}"
        verdict = judge(desk, Query(text), desk.scope(owner=False), _MOST, None)
        _inject(visit, "failure", verdict, kept(text, 400, recent_turns(visit.event.transcript)))
    _look_again(visit)


def _inject(visit: Visit, trigger: Trigger, verdict: Verdict, about: str, limit: int = _MOST) -> None:
    subagent = visit.event.subagent
    visit.inject(serve(visit.desk, visit.session, trigger, verdict, about=about, subagent=subagent, limit=limit))


def _look_again(visit: Visit) -> None:
    """The first look waits a whole interval: until then, the prompt's own recall is fresh."""
    desk, session = visit.desk, visit.session
    if abs(desk.now() - max(session.second_pass_at, session.started_at)) < desk.settings.second_pass_seconds:
        return
    visit.change(second_pass_at=desk.now(), seen_at=desk.now())
    if desk.settings.second_pass and desk.settings.distiller != "rules" and not (visit.rule.local or session.muted):
        visit.later(second_pass, session.id)
