"""Reads a transcript as redacted excerpts, without the turns that were paused, withheld, rewound or copied."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from memdesk.hosts import get_host, transcript_size
from memdesk.hosts.protocol import Host, Stretch
from memdesk.hosts.turns import tool_kind
from memdesk.llm.protocol import format_turns, formatted_length
from memdesk.model.activity import Session
from memdesk.model.conversation import Excerpt, Turn, without_rewound
from memdesk.redact.redaction import redact_turns
from memdesk.state import capture_progress, sessions
from memdesk.state.database import Queue
from memdesk.workspace import Workspace

MAX_READ_CHARS = 1_000_000
"""Characters read at once, which bounds memory."""
CALL_CHARS = 48_000
"""About the most that a model is sent at once."""
_EARLIER_TURNS = 48
_EARLIER_BYTES = 2**20
_EARLIER_CHARS = 3000
"""How much of the earlier turns a model is sent. The rules get all of them."""


def read_to_end(host: Host, transcript: Path, offset: int = 0) -> Iterator[Sequence[Turn]]:
    """Yield the unredacted turns from the offset on, a stretch at a time."""
    while (stretch := host.read_turns(transcript, offset, MAX_READ_CHARS)).end != offset:
        yield stretch.turns
        offset = stretch.end


@dataclass(frozen=True, slots=True)
class Reading:
    excerpt: Excerpt
    skipped: Sequence[str]
    """The uuids of turns that a folder rule excludes, or that finish an exchange begun during a pause."""
    end: int
    rewound: Sequence[Turn] = ()
    """Turns that were distilled earlier, and that the user has now rewound. They are redacted."""


class TranscriptReader:
    """Reads one session's transcript. Its `workspace` is at the session's folder."""

    def __init__(self, queue: Queue, workspace: Workspace, session: Session) -> None:
        self._queue, self._workspace, self._session = queue, workspace, session
        self._host, self._path = get_host(session.host), Path(session.transcript)

    def begin(self) -> int:
        """Return the offset to read from: zero if the transcript was rewritten, since handled lines are known by id."""
        id, size = self._session.id, transcript_size(self._session.host, self._session.transcript)
        state, ending = capture_progress.get(self._queue, id), self._host.ending(self._path, size)
        if size and (size, ending) != (state.size, state.ending):
            with self._queue.transaction() as transaction:
                if state.size and state.ending != self._host.ending(self._path, state.size):
                    sessions.start_over(transaction, id, size)
                    capture_progress.change(transaction, id, scanned=0, gathered=0)
                    self._session = replace(self._session, offset=0)
                capture_progress.change(transaction, id, size=size, ending=ending)
        if not self._session.offset:
            self._mark_pauses_of_parents()
        self.mark_pauses()
        return self._session.offset

    def read(self, offset: int, *, for_model: bool) -> Reading | None:
        """Read the next excerpt. Returns None when no whole line follows `offset`."""
        stretch = self._read_for_model(offset) if for_model else self._read(offset)
        if stretch.end == offset:
            return None
        before = []
        if stretch.turns and offset < stretch.end:
            before = self._host.tail_turns(self._path, _EARLIER_BYTES, offset)
        turns = [*before, *stretch.turns]
        known, excluded = self._known(turns), self._workspace.withheld(turns)
        standing = {turn.uuid for turn in without_rewound(turns)}
        usable = standing - excluded
        earlier = [turn for turn in before if known.get(turn.uuid) is False and turn.uuid in usable]
        rewound = [turn for turn in before if known.get(turn.uuid) is False and turn.uuid not in standing]
        paused = bool(before and known.get(before[-1].uuid) and before[-1].uuid not in excluded)
        new: list[Turn] = []
        skipped = []
        for turn in stretch.turns:
            if turn.uuid in known:
                paused = known[turn.uuid] and turn.uuid not in excluded
                if not paused and not new and turn.uuid in usable:
                    earlier.append(turn)
            elif (paused := paused and turn.role != "user") or turn.uuid in excluded:
                skipped.append(turn.uuid)
            elif turn.uuid in standing:
                new.append(turn)
            known.setdefault(turn.uuid, paused or turn.uuid in excluded)
        from_start, earlier = offset <= _EARLIER_BYTES and len(earlier) <= _EARLIER_TURNS, earlier[-_EARLIER_TURNS:]
        clean = redact_turns([*earlier, *new]) if new else []
        earlier, new = clean[: len(earlier)], clean[len(earlier) :]
        if for_model:
            earlier = _last_characters(earlier, _EARLIER_CHARS)
        excerpt = Excerpt(earlier=earlier, from_start=from_start, turns=new)
        return Reading(excerpt, skipped, stretch.end, redact_turns(rewound))

    def oldest_kept(self) -> Excerpt | None:
        """Return the oldest excerpt that was read earlier and still waits for a model, under today's folder rules."""

        def with_kinds(turns: Sequence[Turn]) -> list[Turn]:
            turns = [replace(turn, tool_kind=tool_kind(turn.tool)) for turn in turns]
            return self._workspace.allowed(turns)

        kept = capture_progress.oldest_excerpt(self._queue, self._session.id)
        return kept and replace(kept, earlier=with_kinds(kept.earlier), turns=with_kinds(kept.turns))

    def recent(self, characters: int) -> list[Turn]:
        """Return the end of the conversation, whether it has been captured or not."""
        if not self._session.offset:
            self._mark_pauses_of_parents()
        turns = without_rewound(self._host.tail_turns(self._path, _EARLIER_BYTES))
        turns = self._workspace.allowed(turns)[-_EARLIER_TURNS:]
        known = self._known(turns)
        return _last_characters(redact_turns([turn for turn in turns if not known.get(turn.uuid)]), characters)

    def unread_characters(self) -> int:
        """Estimate how much a model would be sent if the session were captured now. Each line is read only once.

        Withheld turns are marked as skipped here, because their rule may be lifted before enough has been said.
        """
        id = self._session.id
        state = capture_progress.get(self._queue, id)
        offset, gathered = max(state.scanned, self._session.offset), state.gathered
        while (stretch := self._read(offset)).end != offset:
            capture_progress.add_lines(self._queue, id, self._workspace.withheld(stretch.turns), skipped=True)
            known = self._known(stretch.turns)
            gathered += formatted_length(turn for turn in stretch.turns if turn.uuid not in known)
            offset = stretch.end
            capture_progress.change(self._queue, id, scanned=offset, gathered=gathered)
        return gathered

    def mark_pauses(self) -> None:
        """Mark the lines of each pause as skipped. They are marked by uuid, so that a fork's copies are skipped too."""
        self._mark_pauses_in(self._path, self._session.id)

    def _mark_pauses_of_parents(self) -> None:
        """A fork does not name its parent, whose pauses may be unmarked. So mark those of every session beside it."""
        beside = {self._host.session_of(path): path for path in self._host.beside(self._path)}
        for id in sessions.paused_among(self._queue, beside.keys() - {self._session.id}):
            self._mark_pauses_in(beside[id], id)

    def _mark_pauses_in(self, path: Path, id: str) -> None:
        for start, end in sessions.unmarked_pauses(self._queue, id, self._host.size(path)):
            offset, known_id = start, id if sessions.get(self._queue, id) else None
            while offset < end and (stretch := self._host.read_turns(path, offset, MAX_READ_CHARS)).end > offset:
                if stretch.end > end:
                    stretch = Stretch(tuple(self._host.tail_turns(path, end - offset, end)), end)
                capture_progress.add_lines(self._queue, known_id, (turn.uuid for turn in stretch.turns), skipped=True)
                offset = stretch.end
            sessions.pause_marked(self._queue, id, start, offset)

    def _known(self, turns: Sequence[Turn]) -> dict[str, bool]:
        """Return the uuids of the turns that have been dealt with, each with whether it was skipped."""
        self.mark_pauses()  # A pause may have begun since the turns were read.
        return capture_progress.known_lines(self._queue, [turn.uuid for turn in turns])

    def _read(self, offset: int, limit: int = MAX_READ_CHARS) -> Stretch:
        return self._host.read_turns(self._path, offset, limit)

    def _read_for_model(self, offset: int) -> Stretch:
        """Read about as much as one model call takes. Most tool output is not sent, so that can be a long stretch."""
        limit = 8 * CALL_CHARS
        while True:
            stretch = self._read(offset, limit)
            if (found := formatted_length(stretch.turns)) <= CALL_CHARS or limit <= CALL_CHARS * 0.8:
                return stretch
            limit = int(max(min(limit * CALL_CHARS / found, limit) * 0.9, CALL_CHARS * 0.8))


def _last_characters(turns: Sequence[Turn], characters: int) -> list[Turn]:
    kept = []
    for turn in reversed(turns):
        if characters <= 0:
            break
        kept.append(replace(turn, text=turn.text[-characters:]))
        characters -= len(format_turns(kept[-1:]))
    return kept[::-1]
