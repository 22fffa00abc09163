"""Reading the Node package's runtime folder: each session's queue, state and spool."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from memdesk.model.candidates import Candidate, CandidateStatus
from memdesk.model.session_ids import short_id
from memdesk.runtime.runtime import Runtime
from memdesk.state import candidates, dispositions
from memdesk.state.database import Queue
from memdesk.stores.protocol import all_records
from memdesk.stores.vectros import VectrosStore
from memdesk.stores.vectros.api import NoSchemaError
from memdesk.stores.vectros.mapping import id_of, parse_time
from memdesk.text.json_values import Json, as_object, decode
from memdesk.text.strings import one_line, storable, string
from memdesk.transfer.entries import Report
from memdesk.transfer.vectros.sync import is_unsent, vectros_store
from memdesk.workspace import Workspace

_SETTLED: tuple[CandidateStatus, ...] = ("stored", "documented", "ignored")
_OWN_FILES = ("queue/*.jsonl", "spool/*.jsonl", "dispose.mjs")
_OWN_KEYS = {
    "state/*.json": (b'"orientPending"', b'"transcriptPath"'),
    "credentials.json": (b'"VECTROS_',),
    "config.json": (b'CLUDED_DIRECTORIES"',),
}


@dataclass(slots=True, kw_only=True)
class Proposal:
    """A candidate as the Node package has it."""

    key: str
    fields: Json
    at: float
    status: CandidateStatus = "pending"
    ref: str = ""
    resolved: str = ""
    settled_at: float = 0.0
    withheld: bool = False
    """Whether the Node package's content filter refused to upload it."""
    remote_row: Json | None = None

    def decide(self, verdict: Json, at: float) -> None:
        """Apply the verdict in a `dispose` line or a record's payload. A replaced proposal stays replaced."""
        if self.status != "replaced":
            self.status = next((name for name in _SETTLED if name == verdict.get("disposition")), "pending")
            self.ref, self.resolved, self.settled_at = string(verdict.get("ref")), string(verdict.get("resolved")), at


@dataclass(slots=True, kw_only=True)
class OldSession:
    id: str
    folders: list[str] = field(default_factory=list)
    """Where it may have run, the likeliest first."""
    transcript: str = ""
    watermark: int = 0
    """How much message text was distilled, in the units that `byte_offset` describes."""
    seen_at: float = 0.0
    proposals: list[Proposal] = field(default_factory=list)


def is_node_folder(path: Path) -> bool:
    return path.is_dir() and (
        path.name == "vectros-memory"
        or any(any(path.glob(pattern)) for pattern in _OWN_FILES)
        or any(_mentions(file, keys) for pattern, keys in _OWN_KEYS.items() for file in path.glob(pattern))
    )


def read_sessions(folder: Path, report: Report) -> dict[str, OldSession]:
    """Read the sessions by id, leaving out those that were never used."""
    found = {}
    for name in sorted({path.stem for pattern in ("queue/*.jsonl", "state/*.json") for path in folder.glob(pattern)}):
        session = OldSession(id=storable(name))
        _apply_queue(session, _lines(folder / "queue" / f"{name}.jsonl", report))
        _apply_spool(session, _lines(folder / "spool" / f"{name}.jsonl", report))
        if (path := folder / "state" / f"{name}.json").is_file():
            if not (state := decode(path.read_bytes())):
                report.skip("a session's state that is empty or not readable", str(path))
            session.folders += _folders(state)
            session.transcript = string(state.get("transcriptPath"))
            if isinstance(stopped := state.get("lastStopAt"), int | float) and 0 < stopped < 1e14:
                session.seen_at = max(session.seen_at, stopped / 1000)
        if session.proposals or session.watermark or session.transcript or session.folders:
            found[session.id] = session
    return found


def byte_offset(transcript: Path, watermark: int) -> int:
    """Convert a watermark to the byte offset after the last message that was wholly distilled.

    The Node package counts each message as its length in UTF-16 units, plus one.
    """
    offset = position = counted = 0
    with transcript.open("rb") as file:
        for line in file:
            position += len(line)
            if message := _message_text(line):
                counted += len(message.encode("utf-16-le", "surrogatepass")) // 2 + 1
                if counted > watermark or not line.endswith(b"\n"):
                    break
                offset = position
    return offset


def candidate_records(store: VectrosStore) -> list[Json]:
    """List the `candidate` records in Vectros, oldest first."""
    try:
        return sorted(store.api.walk({"type": "candidate"}), key=lambda row: parse_time(row.get("createdAt")))
    except NoSchemaError:
        return []


def merge_remote(sessions: dict[str, OldSession], rows: list[Json]) -> None:
    """Apply the records' verdicts, which the Node package wrote first, and add open records that no queue has."""
    queued = {proposal.key: proposal for session in sessions.values() for proposal in session.proposals}
    for row in rows:
        remote = from_remote(row)
        if proposal := queued.get(remote.key):
            proposal.remote_row = row
            if remote.status == "replaced":
                proposal.status = "replaced"
            else:
                proposal.decide(remote.fields, remote.settled_at)
        elif remote.status == "pending":
            id = string(remote.fields.get("sessionId")) or "vectros"
            session = sessions.setdefault(id, OldSession(id=id, seen_at=remote.at))
            session.proposals.append(remote)


def from_remote(row: Json) -> Proposal:
    payload = as_object(row.get("payload"))
    proposal = Proposal(
        key=_candidate_key(id_of(row)), fields=payload, at=parse_time(row.get("createdAt")), remote_row=row
    )
    proposal.decide(payload, parse_time(row.get("updatedAt")))
    if payload.get("supersededBy"):
        proposal.status = "replaced"
    elif proposal.status == "pending" and row.get("status") == "ARCHIVED":
        proposal.status = "ignored"
    return proposal


def compare(runtime: Runtime, workspace: Workspace) -> list[str]:
    """Return a line for each disagreement between the queue and the store, in all projects."""
    lines = [
        f'A write of "{one_line(claim.title, 60)}" is not yet verified. The next review finishes or undoes it.'
        for claim in dispositions.claimed(runtime.queue).values()
    ]
    lines += _lost_records(runtime, workspace)
    if store := vectros_store(runtime, workspace):
        lines += _remote_differences(runtime.queue, store)
    return lines


def _mentions(path: Path, keys: tuple[bytes, ...]) -> bool:
    """Search only the start of the file, since another tool's file of that name may be of any size."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(2**20)
    return any(key in head for key in keys)


def _candidate_key(external_id: str) -> str:
    return f"vectros:{external_id}"


def _lines(path: Path, report: Report) -> Iterator[Json]:
    if path.is_file():
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if entry := decode(line):
                    yield entry
                elif line.strip():
                    report.skip("a line that is not readable", f"{path}, line {number}")


def _apply_queue(session: OldSession, lines: Iterator[Json]) -> None:
    labelled: dict[str, Proposal] = {}
    for line in lines:
        at = parse_time(line.get("at"))
        match line.get("op"):
            case "propose" | "revise":
                if revised := labelled.get(string(line.get("revises"))):
                    revised.status = "replaced"
                label = f"c{len(labelled) + 1}"
                key = _candidate_key(string(line.get("externalId")) or f"{session.id}#{label}")
                labelled[label] = Proposal(key=key, fields=line, at=at)
                session.seen_at = max(session.seen_at, at)
            case "dispose" | "reopen" if proposal := labelled.get(string(line.get("id"))):
                proposal.decide(line if line["op"] == "dispose" else {}, at)
            case "captured" if isinstance(line.get("offset"), int):
                session.watermark = max(session.watermark, line["offset"])
                session.seen_at = max(session.seen_at, at)
            case "cwd":
                session.folders += _folders(line)
    session.proposals = list(labelled.values())


def _apply_spool(session: OldSession, lines: Iterator[Json]) -> None:
    by_key = {proposal.key: proposal for proposal in session.proposals}
    for line in lines:
        if proposal := by_key.get(_candidate_key(string(line.get("externalId")))):
            proposal.withheld |= line.get("op") == "quarantined"
            for name in ("title", "body"):
                whole = string(as_object(line.get("candidate")).get(name))
                if whole and string(proposal.fields.get(name)).endswith("…[truncated]"):
                    proposal.fields[name] = whole


def _folders(entry: Json) -> list[str]:
    return [folder for name in ("projectDir", "cwd") if (folder := string(entry.get(name)))]


def _message_text(line: bytes) -> str:
    entry = decode(line)
    content = as_object(entry.get("message")).get("content") if entry.get("type") in ("user", "assistant") else ""
    if isinstance(content, list):
        texts = (block.get("text") for block in map(as_object, content) if block.get("type") == "text")
        content = "\n".join(one for one in texts if isinstance(one, str))
    return content.strip() if isinstance(content, str) else ""


def _lost_records(runtime: Runtime, workspace: Workspace) -> Iterator[str]:
    stored = [(one, dispositions.in_effect(runtime.queue, one.id)[0]) for one in candidates.stored(runtime.queue)]
    if not stored:
        return
    own = runtime.store(workspace)
    if own.name == "vectros":  # One request lists a hundred records, but gets only one by id.
        present = {record.id for record in all_records(own)}
    else:
        present = set(own.get_all([last.target for _, last in stored]))
    for candidate, last in stored:
        if last.target in present:
            continue
        store = runtime.store(workspace.at(last.folder)) if last.folder else own
        if not store.get(last.target):
            elsewhere = f" It was written to {last.store}." if last.store not in ("", store.identity) else ""
            yield f"{_describe(candidate)} is stored as {last.target}, which {store.name} does not have.{elsewhere}"


def _remote_differences(queue: Queue, store: VectrosStore) -> Iterator[str]:
    rows = {row["id"]: row for row in candidate_records(store)}
    for candidate in candidates.with_remote(queue):
        if (row := rows.pop(candidate.remote, None)) is None:
            if candidate.status == "pending":
                yield f"{_describe(candidate)} is pending here, but its record in Vectros is gone."
            continue
        theirs = from_remote(row).status
        if theirs != candidate.status and (candidate.status, theirs) != ("replaced", "ignored"):
            step = "memdesk has yet to write that." if is_unsent(queue, candidate.id) else "It was changed there."
            yield f"{_describe(candidate)} is {candidate.status} here, but {theirs} in Vectros. {step}"
    for row in rows.values():
        if from_remote(row).status == "pending":
            title = one_line(string(as_object(row.get("payload")).get("title")), 60)
            yield f'"{title}" is open in Vectros, but not on the queue. Import the Node package\'s folder to add it.'


def _describe(candidate: Candidate) -> str:
    return f'{candidate.label} of session {short_id(candidate.session)}, "{one_line(candidate.draft.title, 60)}",'
