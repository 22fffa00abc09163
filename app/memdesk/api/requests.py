"""The requests about candidates, records, sessions and the home. `Request[T]` returns a `T`.

Those about history, tidying, worth and the agents' tools are in the modules beside this one.

In all of them, `widen` means every project and not only the caller's. A `session` may be the start of an id. Above
`max_results`, the handler raises `RunLocallyError`, so that the service leaves a large job to the caller's process.
With `keep`, a person's text is saved although it looks like a secret. An agent's `keep` counts for nothing.
"""

from collections.abc import Sequence
from typing import Any, ClassVar, Generic, TypeVar, get_args

from msgspec import Struct

from memdesk.api import results
from memdesk.model.activity import Capture, Feedback, Project, Recall, Served, SessionReport
from memdesk.model.candidates import Action, Candidate, Documenting, Preview
from memdesk.model.conversation import Brief, Turn
from memdesk.model.records import Hit, Kind, LaterTriggers, Record, Scope, Visibility

T = TypeVar("T")


class Request(Struct, Generic[T]):
    in_process: ClassVar[bool] = False
    """True for a request that never goes to the service: it must not wait, or it concerns the caller's install."""


# Candidates


class ListPending(Request[results.Pending]):
    session: str | None = None
    widen: bool = False
    max_results: int | None = None


class Propose(Request[results.Pending]):
    body: str
    title: str | None = None
    kind: Kind = "fact"
    tags: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    everywhere: bool = False
    session: str | None = None
    evidence: str = ""
    cues: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()
    guard: bool = False
    keep: bool = False


class Dispose(Request[list[results.Decision]]):
    """Apply an action to each candidate, given by its id. One undo takes them all back."""

    actions: Sequence[tuple[int, Action]]


class DisposeByLabel(Request[list[results.Decision]]):
    """Apply verdicts such as `c1=stored`. With `reopen`, the words are labels followed by a reason."""

    session: str
    words: Sequence[str]
    reopen: bool = False
    write: bool = False


class Undo(Request[list[results.Decision]]):
    disposition: int | None = None
    widen: bool = True
    skip: int = 0


class PreviewCandidate(Request[Preview]):
    candidate: Candidate


class PlanDocumenting(Request[list[Documenting | str]]):
    """Returns where each candidate would be documented, or why it cannot be."""

    candidates: Sequence[int]


class ListOtherRecords(Request[list[Hit]]):
    candidate: Candidate


class ListOtherPlaces(Request[dict[str, str]]):
    candidate: Candidate


class ReadTurns(Request[tuple[list[Turn], int]]):
    """Returns the turns around a candidate's quote, and the place among them of the one that holds it."""

    in_process = True
    candidate: Candidate


class RankPending(Request[list[list[int]]]):
    """Order the pending candidates by how useful each is likely to be."""


class EditDraft(Request[None]):
    in_process = True
    candidate: int
    draft: Record
    edited: bool = True
    keep: bool = False


class FindVanished(Request[set[int]]):
    """Find the dispositions whose text is no longer in its document."""

    in_process = True
    dispositions: Sequence[int]


class ApplyOrphanCap(Request[list[tuple[Candidate, str]]]):
    """Returns the candidates that the cap takes, each with the reason."""

    apply: bool


# Records


class SearchRecords(Request[list[Hit]]):
    query: str
    limit: int
    kinds: frozenset[Kind] = frozenset()
    tags: frozenset[str] = frozenset()
    widen: bool = False


class ListRecords(Request[list[Record]]):
    limit: int | None = None
    kinds: frozenset[Kind] = frozenset()
    tags: frozenset[str] = frozenset()
    archived: bool = False
    widen: bool = False
    max_results: int | None = None


class RecallRecords(Request[list[Record]]):
    """List the newest records that fit, for `memdesk recall`."""

    limit: int
    kinds: frozenset[Kind] = frozenset()
    project: str | None = None
    session: str | None = None
    entity: str = ""
    since: float | None = None
    until: float | None = None
    widen: bool = False


class BrowseRecords(Request[results.RecordPage]):
    """Search as the user types or, without words, list the newest. With `remote`, ask the store's own search too."""

    words: str
    scope: Scope
    limit: int
    remote: bool = False
    problems: frozenset[str] = frozenset()
    """Only the records that are "stale", "unused" or both."""


class GetRecord(Request[Record]):
    """Read a record from the store, by its id, the start of its id, or its title."""

    reference: str


class ShowRecord(Request[results.RecordDetail]):
    """As `GetRecord`, with its earlier versions. For an agent, it counts as a serving."""

    reference: str


class DescribeRecord(Request[results.RecordDetail]):
    """Describe a record or a served section of a document. The history includes the records that it superseded."""

    id: str


class CountRecords(Request[tuple[str, int]]):
    """Returns the store's name, and how many active records it holds."""


class CountFacets(Request[results.Facets]):
    widen: bool = True


class ListNeverServed(Request[tuple[list[Served], int]]):
    """Returns the oldest records whose title or id holds all the words, and how many there are."""

    words: str
    limit: int


class Remember(Request[results.Remembered]):
    body: str
    title: str | None = None
    kind: Kind = "fact"
    tags: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    pinned: bool = False
    everywhere: bool = False
    topic: str | None = None
    """Leads the title, and is a tag."""
    project: str | None = None
    """A known project to file it under. It is also a tag."""
    cues: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()
    guard: bool = False
    keep: bool = False


class FindSecrets(Request[results.Secrets]):
    """Find what saving these texts would leave out, apart from what the record held before."""

    in_process = True
    texts: Sequence[str]
    before: Record | None = None


class CreateRecord(Request[list[results.Decision]]):
    record: Record
    keep: bool = False


class ChangeRecord(Request[tuple[Record, list[results.Decision]]]):
    """Set the fields that are not None. Returns the record, and the edit if it changed.

    Setting a trigger or the guard of a record that has only a model's later triggers makes the rest of those its own.
    """

    reference: str
    title: str | None = None
    body: str | None = None
    kind: Kind | None = None
    tags: tuple[str, ...] | None = None
    files: tuple[str, ...] | None = None
    links: tuple[str, ...] | None = None
    visibility: Visibility | None = None
    pinned: bool | None = None
    everywhere: bool | None = None
    project: str | None = None
    restore: bool = False
    cues: tuple[str, ...] | None = None
    commands: tuple[str, ...] | None = None
    errors: tuple[str, ...] | None = None
    guard: bool | None = None
    keep: bool = False


class EditRecords(Request[list[results.Decision]]):
    """Save each pair's second record over its first."""

    edits: Sequence[tuple[Record, Record]]
    keep: bool = False


class ArchiveRecords(Request[list[results.Decision]]):
    records: Sequence[Record]


class PlanForget(Request[results.ForgetPlan]):
    references: Sequence[str] = ()
    project: str | None = None
    """A project's name, or "." for the caller's."""
    before: float | None = None
    since: float | None = None
    widen: bool = False
    purge: bool = False
    max_results: int | None = None


class Forget(Request[None]):
    plan: results.ForgetPlan
    purge: bool = False


# Sessions. Without a `session`, it is the caller's own, or else the project's latest.


class SummarizeSession(Request[results.SessionSummary]):
    session: str | None = None


class ReadBrief(Request[tuple[str, Brief]]):
    """Returns the session's id and its brief."""

    session: str | None = None


class TryRecall(Request[list[results.Tried]]):
    prompt: str
    files: tuple[str, ...] = ()
    command: str = ""


class WriteTriggers(Request[int | None]):
    """Returns for how many records a model wrote triggers, or None where no model may be called."""

    in_process = True


class GetLaterTriggers(Request[LaterTriggers | None]):
    reference: str


class ProposeTriggers(Request[list[tuple[str, str]]]):
    """Returns triggers that would give the record at a moment like this: each a name in `TRIGGERS` and a text."""

    moment: Recall
    record: Record


class GiveFeedback(Request[Record]):
    """Mark a record's latest serving: in the session named, else in the caller's own, else in any."""

    reference: str
    feedback: Feedback | None
    session: str | None = None


class MarkServing(Request[tuple[int, Feedback | None]]):
    """Mark one serving, by default the record's latest. Returns its id and the feedback that it had before."""

    in_process = True
    record: str
    serving: int | None
    feedback: Feedback | None


class Distill(Request[list[Capture]]):
    session: str


class CountForStatusLine(Request[tuple[int, int]]):
    """Returns how many records the session's context holds, and how many of the project's candidates are pending."""

    session: str
    folder: str


class ReportOverview(Request[results.Overview]):
    widen: bool = False


class ReportServed(Request[list[Served]]):
    widen: bool = False


class ReportSessions(Request[list[SessionReport]]):
    widen: bool = False
    limit: int | None = None
    words: str = ""


class CompareQueue(Request[list[str]]):
    """Returns a line for each disagreement between the queue and the store."""


# The home


class ReadSpend(Request[dict[str, Any]]):
    """Returns today's totals."""


class Reap(Request[dict[str, int]]):
    apply: bool


class ListProjects(Request[tuple[list[Project], str | None]]):
    """Returns the known projects and the id of the caller's, after any linking or unlinking."""

    link: str | None = None
    unlink: str | None = None


class FindProject(Request[Project]):
    name: str


class CreateBank(Request[tuple[str, list[str]]]):
    """Returns the bank's folder, and the files that were missing."""


class WarmUp(Request[None]):
    """Load the embedding model and the index."""


class DrainSpool(Request[None]):
    in_process = True


class FetchModel(Request[None]):
    in_process = True


class CheckInstalled(Request[bool]):
    in_process = True


class Install(Request[list[str]]):
    in_process = True


def result_type(kind: type[Request[Any]]) -> Any:
    """Return the `T` of the `Request[T]` that a class derives from."""
    return get_args(kind.__orig_bases__[0])[0]  # type: ignore[attr-defined]
