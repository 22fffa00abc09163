"""Reading the Node package's runtime folder: each session's queue, state and spool."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from memdesk.claude.transcript_lines import decode
from memdesk.model.candidates import Standing
from memdesk.model.text import storable
from memdesk.stores.vectros.mapping import mapping, moment, text
from memdesk.transfer.receipt import Receipt

Json = dict[str, Any]

_SETTLED: tuple[Standing, ...] = ("stored", "documented", "ignored")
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
    status: Standing = "pending"
    ref: str = ""
    resolved: str = ""
    settled_at: float = 0.0
    withheld: bool = False
    """Its content gate refused to upload it."""
    twin: Json | None = None

    def decide(self, verdict: Json, at: float) -> None:
        """From a `dispose` line or a record's payload. Nothing undoes a revision."""
        if self.status != "replaced":
            self.status = next((name for name in _SETTLED if name == verdict.get("disposition")), "pending")
            self.ref, self.resolved, self.settled_at = text(verdict.get("ref")), text(verdict.get("resolved")), at


@dataclass(slots=True, kw_only=True)
class OldSession:
    id: str
    folders: list[str] = field(default_factory=list)
    """Where it may have run, the likeliest first."""
    transcript: str = ""
    watermark: int = 0
    """How much message text was distilled."""
    seen_at: float = 0.0
    proposals: list[Proposal] = field(default_factory=list)


def recognises(path: Path) -> bool:
    return path.is_dir() and (
        path.name == "vectros-memory"
        or any(any(path.glob(pattern)) for pattern in _OWN_FILES)
        or any(_mentions(file, keys) for pattern, keys in _OWN_KEYS.items() for file in path.glob(pattern))
    )


def _mentions(path: Path, keys: tuple[bytes, ...]) -> bool:
    """Near its start, since another tool's file of that name may be of any size."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(2**20)
    return any(key in head for key in keys)


def key_of(external_id: str) -> str:
    return f"vectros:{external_id}"


def read_sessions(folder: Path, receipt: Receipt) -> dict[str, OldSession]:
    """Sessions that were opened and never used are left out."""
    found = {}
    for name in sorted({path.stem for pattern in ("queue/*.jsonl", "state/*.json") for path in folder.glob(pattern)}):
        session = OldSession(id=storable(name))
        _fold_queue(session, _lines(folder / "queue" / f"{name}.jsonl", receipt))
        _apply_spool(session, _lines(folder / "spool" / f"{name}.jsonl", receipt))
        if (path := folder / "state" / f"{name}.json").is_file():
            if not (state := decode(path.read_bytes())):
                receipt.skip("a session's state that is empty or not readable", str(path))
            _apply_state(session, state)
        if session.proposals or session.watermark or session.transcript or session.folders:
            found[session.id] = session
    return found


def _lines(path: Path, receipt: Receipt) -> Iterator[Json]:
    if path.is_file():
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if entry := decode(line):
                    yield entry
                elif line.strip():
                    receipt.skip("a line that is not readable", f"{path}, line {number}")


def _fold_queue(session: OldSession, lines: Iterator[Json]) -> None:
    labelled: dict[str, Proposal] = {}
    for line in lines:
        at = moment(line.get("at"))
        match line.get("op"):
            case "propose" | "revise":
                if revised := labelled.get(text(line.get("revises"))):
                    revised.status = "replaced"
                label = f"c{len(labelled) + 1}"
                key = key_of(text(line.get("externalId")) or f"{session.id}#{label}")
                labelled[label] = Proposal(key=key, fields=line, at=at)
                session.seen_at = max(session.seen_at, at)
            case "dispose" | "reopen" if proposal := labelled.get(text(line.get("id"))):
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
        if proposal := by_key.get(key_of(text(line.get("externalId")))):
            proposal.withheld |= line.get("op") == "quarantined"
            for name in ("title", "body"):
                whole = text(mapping(line.get("candidate")).get(name))
                if whole and text(proposal.fields.get(name)).endswith("…[truncated]"):
                    proposal.fields[name] = whole


def _apply_state(session: OldSession, state: Json) -> None:
    session.folders += _folders(state)
    session.transcript = text(state.get("transcriptPath"))
    if isinstance(stopped := state.get("lastStopAt"), int | float) and 0 < stopped < 1e14:
        session.seen_at = max(session.seen_at, stopped / 1000)


def _folders(entry: Json) -> list[str]:
    return [folder for name in ("projectDir", "cwd") if (folder := text(entry.get(name)))]
