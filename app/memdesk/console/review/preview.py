"""The side pane of Review: a candidate, what each key would do with it, and why it was proposed."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from textual.content import Content

from memdesk.console import triggers
from memdesk.console.styled_text import joined, line, short_path, styled
from memdesk.console.theme import BAD, CODE, FAINT, KEY, MUTED, WARN
from memdesk.console.widgets.text_pane import GAP, Block, added, clip, para, prefixed, section, word_diff
from memdesk.console.workers import Backend
from memdesk.model.candidates import TEAM, Candidate, Cite, Documenting, Preview, Storing
from memdesk.model.records import has_triggers
from memdesk.model.tidy import VERBS
from memdesk.model.worth import Worth
from memdesk.text.strings import count, one_line


@dataclass(slots=True, kw_only=True)
class CandidateDetail:
    """What has been loaded so far about the candidate under the cursor."""

    candidate: Candidate
    project_key: str
    days_left: int | None
    host: str = ""
    """The agent in whose session it was found."""
    plans: Preview | None = None
    tried: Worth | None = None
    """Where it would have applied in the last sessions."""
    error: str = ""
    """Why there are no plans."""


def read_detail(backend: Backend, id: int) -> CandidateDetail:
    from memdesk.state import candidates, projects, sessions  # They import SQLAlchemy, which would slow the start.

    candidate, settings = candidates.require(backend.queue, id), backend.client.workspace().settings
    project = projects.get(backend.queue, candidate.project)
    is_counting = settings.orphan_cap and candidate.offered_days  # It never starts for a candidate that the cap spares.
    days_left = max(settings.orphan_cap_days - candidate.offered_days, 0) if is_counting else None
    host = sessions.hosts_of(backend.queue, [candidate.session]).get(candidate.session, "")
    key = project.key if project else ""
    return CandidateDetail(candidate=candidate, project_key=key, days_left=days_left, host=host)


def read_teammates(backend: Backend) -> list[Candidate]:
    from memdesk.state import candidates

    return candidates.pending_from_teammates(backend.queue)


def blocks(detail: CandidateDetail, user_home: Path, limit: int | None) -> Iterator[Block]:
    candidate, plans = detail.candidate, detail.plans
    yield para(line(candidate.draft.title, "bold"))
    yield para(_traits(detail))
    if plans and isinstance(plan := plans.storing, Storing) and plan.old and plan.likeness in VERBS:
        yield para((f"It {VERBS[plan.likeness]} “{one_line(plan.old.title, 70)}”.", WARN), lead=("▲ ", WARN))
    yield from _tried(detail.tried)
    if candidate.source == TEAM:
        yield from _accepting(candidate, limit)
        return
    if candidate.relapse:
        from memdesk.hosts.instructions import instruction_file  # Not before the first frame.

        surer = instruction_file(detail.host)
        yield para((f"Said again although its record had been recalled: {surer} is surer.", WARN), lead=("↻ ", WARN))
    if plans and plans.personal:
        sent = f" Storing sends it to {plans.remote}." if plans.remote else ""
        yield para((f"Personal data: {', '.join(plans.personal)}.{sent} e edits it.", WARN), lead=("▲ ", WARN))
    yield GAP
    yield from _storing(clip(candidate.draft.body, limit), plans.storing if plans else detail.error, limit)
    if plans and plans.team and candidate.draft.visibility != "team":
        yield GAP
        yield para(f"stores it for the team, in {plans.team}", lead=("w  ", KEY))
    yield GAP
    yield from _documenting(plans.documenting if plans else detail.error, user_home)
    if has_triggers(candidate.draft):
        yield from triggers.blocks(candidate.draft)
    yield from _evidence(candidate, limit)


def _traits(detail: CandidateDetail) -> Content:
    candidate, draft, left = detail.candidate, detail.candidate.draft, detail.days_left
    return joined(
        [
            ("a correction", WARN) if candidate.correction else None,
            (f"met in {candidate.repeats} sessions", WARN) if candidate.repeats > 1 else None,
            (f"from {detail.host}", MUTED) if detail.host else None,
            ("every project", CODE) if draft.project is None else None,
            (f"{draft.visibility} {draft.agent or ''}".strip(), MUTED if draft.visibility == "private" else CODE),
            ("pinned", CODE) if draft.pinned else None,
            ("guard", CODE) if draft.guard else None,
            line(" ".join(f"#{tag}" for tag in draft.tags), CODE),
            None if left is None else (f"{count(left, 'day')} before the orphan cap", WARN if left < 3 else MUTED),
        ]
    )


def _tried(tried: Worth | None) -> Iterator[Block]:
    """It keeps a line while it loads, so that the text under it does not jump."""
    if tried is None:
        yield para(("trying it on past sessions…", FAINT))
    else:
        from memdesk.console import worth  # Its dialogs would slow the start.

        yield from worth.blocks(tried)


def _accepting(candidate: Candidate, limit: int | None) -> Iterator[Block]:
    author = one_line(candidate.draft.author or "an unknown author", 60)
    yield para("A change to a record by " if candidate.revises else "A new record by ", (author, "bold"))
    yield GAP
    yield para("accepts it: your agent is given it from then on", lead=("s  ", KEY))
    for text in clip(candidate.evidence, limit).splitlines():
        if text.startswith("- "):
            yield prefixed(styled((text[2:], BAD)), ("   - ", BAD))
        else:
            yield added(text.removeprefix("+ "))
    yield GAP
    yield para("keeps what you had" if candidate.revises else "hides it from you alone", lead=("i  ", KEY))
    yield para("accepts all from teammates, except pins and guards", lead=("Y  ", KEY))


def _storing(body: str, plan: Storing | str, limit: int | None) -> Iterator[Block]:
    lead = ("s  ", KEY)
    if isinstance(plan, str):
        yield para((plan, BAD) if plan else ("looking for a similar record…", FAINT), lead=lead)
    elif plan.old is None:
        yield para("stores a new record", lead=lead)
    else:
        cites = isinstance(plan.choice, Cite)
        replaces = not isinstance(plan.choice, Cite) and plan.choice.supersedes
        verb = (
            "adds nothing: already stored as" if cites else "supersedes" if replaces else "stores a new record beside"
        )
        alike = "" if plan.similarity is None else f" ({plan.similarity:.2f} alike)"
        yield para(f"{verb} ", (f"“{one_line(plan.old.title, 70)}”", "bold"), (alike, MUTED), lead=lead)
        if cites:
            yield prefixed(styled(body), ("   = ", MUTED))
        else:
            yield from word_diff(clip(plan.old.body, limit), body, replaces=bool(replaces))
        return
    yield added(body)


def _documenting(plan: Documenting | str, user_home: Path) -> Iterator[Block]:
    lead = ("d  ", KEY)
    if isinstance(plan, str):
        yield para((plan, BAD) if plan else ("looking for the best place…", FAINT), lead=lead)
        return
    place = (f"  in {short_path(plan.checkout, user_home)}", MUTED)
    yield para("creates " if plan.creates else "adds to ", (plan.choice.target, "bold"), place, lead=lead)
    if plan.above:
        yield para((one_line(plan.above, 140), FAINT), lead="     ")
    yield added(clip(plan.added.lstrip("\n"), 1000))


def _evidence(candidate: Candidate, limit: int | None) -> Iterator[Block]:
    more = " · c shows the conversation" if candidate.context else ""
    yield from section("Evidence", f"proposed by {candidate.source}{more}")
    quote, context = styled(clip(candidate.evidence, limit)), styled(clip(candidate.context, limit))
    if not quote.plain and not context.plain:
        yield para(("No quote came with it.", FAINT))
        return
    bar = ("▏ ", FAINT)
    if (start := context.plain.find(quote.plain)) < 0 or not context.plain:
        yield prefixed(quote.stylize("italic"), bar)
    if context.plain:
        context = context.stylize(MUTED).highlight_regex(r"(?m)^(?:you|agent|[A-Z]\w+):", style=CODE)
        end = start + len(quote.plain)
        yield prefixed(context.stylize("bold $foreground", start, end) if start >= 0 else context, bar)
