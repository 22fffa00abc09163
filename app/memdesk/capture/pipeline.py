"""Captures one session: read, redact, distil, deduplicate, enqueue.

An excerpt's candidates and the session's new offset are written together, under the session's lock, so a killed process
loses and repeats nothing. An excerpt that a model cannot take now is kept for later.
"""

from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from memdesk.capture.dedupe import Deduplicator
from memdesk.capture.distillers.llm import ModelDistiller
from memdesk.capture.distillers.protocol import Distiller
from memdesk.capture.distillers.rules.distiller import RulesDistiller
from memdesk.capture.enqueue import enqueue, withdraw_rewound
from memdesk.capture.excerpts import Reading, TranscriptReader
from memdesk.db.files import hold_lock
from memdesk.llm.backends import choose_model
from memdesk.llm.client import DeferredError, OverBudgetError, client_for
from memdesk.llm.protocol import Model, ModelError
from memdesk.model.activity import Capture, Session
from memdesk.model.conversation import Excerpt
from memdesk.model.errors import MemdeskError
from memdesk.model.records import digest
from memdesk.runtime.runtime import Runtime
from memdesk.search.sync import Progress
from memdesk.state import capture_progress, sessions
from memdesk.state.database import Transaction
from memdesk.workspace import Workspace

_MAX_ATTEMPTS = 5
"""After this many unusable answers from a model, an excerpt goes to the rules."""
_MIN_CHARS = 200
"""A shorter excerpt is not worth a model call, unless the user speaks in it."""


def capture(runtime: Runtime, workspace: Workspace, session: str, progress: Progress = bool) -> list[Capture]:
    """Capture a session because the user asked: retry whatever failed before, and raise what fails now.

    `progress` is told each new offset in the transcript.
    """
    id = sessions.resolve(runtime.queue, session).id
    with session_lock(runtime.home, id, 3600):
        known = sessions.resolve(runtime.queue, id)  # Another capture may have moved its offset meanwhile.
        own = runtime.for_session(workspace, known, asker="user")
        if not own.rule.capture:
            return []
        run = CaptureRun(runtime, own, known, by_hand=True)
        run.capture(progress=progress)
    if run.failure:
        raise run.failure
    return run.captures


def session_lock(home: Path, session: str, wait: float) -> AbstractContextManager[None]:
    """Let one capture of a session run at a time. Sessions share 4,096 lock files, so those need no clearing up."""
    path = home / "run" / "capture" / f"{digest(session, 3)}.lock"
    return hold_lock(path, wait, "That session is still being captured. Try again.")


class CaptureRun:
    """One pass over a session's unread text. Make it under the session's lock, with a workspace at its folder."""

    def __init__(self, runtime: Runtime, workspace: Workspace, session: Session, *, by_hand: bool = False) -> None:
        self.workspace = workspace
        self._runtime, self._queue, self._session, self._by_hand = runtime, runtime.queue, session, by_hand
        self._reader = TranscriptReader(self._queue, workspace, session)
        self.captures: list[Capture] = []
        self.failure: MemdeskError | None = None
        self._was_flagged = False
        self.model: Model | None = None
        try:
            self.model = choose_model(workspace, session) if workspace.rule.capture else None
        except MemdeskError as error:
            self._fail(error)

    @property
    def needs_model(self) -> bool:
        return bool(self.model or self.failure)

    def capture(self, *, only_if_enough: bool = False, progress: Progress = bool) -> None:
        """Distil the excerpts that were kept earlier, then the unread text."""
        offset = self._reader.begin()
        if not self.workspace.rule.capture:
            return
        enough = self.workspace.settings.capture_after_chars
        if only_if_enough and self.needs_model and self._reader.unread_characters() < enough:
            return
        while not self.failure and (kept := self._reader.oldest_kept()):
            if not self._distill(kept, None) and self._got_unusable_answer():
                capture_progress.count_attempt(self._queue, kept.id)
        while reading := self._reader.read(offset, for_model=self.needs_model):
            withdraw_rewound(self._runtime, self.workspace, self._session.id, reading.rewound, reading.excerpt)
            if not self._distill(reading.excerpt, reading):
                self._keep(reading)
            progress(offset := reading.end)
        went_well = self.captures and not self.failure and not self._was_flagged
        if went_well and (self.model or not capture_progress.waiting_characters(self._queue)):
            self._runtime.clear_faults("capture")

    def _distill(self, excerpt: Excerpt, reading: Reading | None) -> bool:
        """Return whether the excerpt was dealt with. After one failure, no more model calls are tried."""
        too_short = excerpt.characters < _MIN_CHARS and all(turn.role != "user" for turn in excerpt.turns)
        if not excerpt.turns or (too_short and self.needs_model):
            with self._queue.transaction() as transaction:
                self._mark_done(transaction, excerpt, reading)
            return True
        if self.failure:
            return False
        distilled = None
        if self.model and (excerpt.attempts < _MAX_ATTEMPTS or self._by_hand):
            try:
                distilled = self._model_distiller(self.model).distill(excerpt)
            except (ModelError, DeferredError) as error:
                if not (isinstance(error, ModelError) and error.cause == "flagged"):
                    self._fail(error)
                    return False
                self._was_flagged = True
                self._runtime.report("capture", error, quiet=True)
        if distilled is None:
            # For a model, the earlier turns were cut short.
            cut = replace(excerpt, from_start=False) if self.model else excerpt
            distilled = RulesDistiller(self._queue, self.workspace, self._session.id).distill(cut)
        with enqueue(self._runtime, self.workspace, self._session.id, distilled, excerpt) as (db, done):
            self._mark_done(db, excerpt, reading)
        self.captures.append(done)
        return True

    def _model_distiller(self, model: Model) -> Distiller:
        queue, workspace, indexed = self._queue, self.workspace, self._runtime.indexed(self.workspace)
        client = client_for(model, workspace, self._session.id, queue, self._runtime.now)
        similar = Deduplicator(queue, indexed, workspace, self._session.id).candidates_like
        return ModelDistiller(client, queue, indexed, workspace, similar, self._by_hand)

    def _keep(self, reading: Reading) -> None:
        """Keep an excerpt that no model can take now, and move on in the transcript."""
        id = self._session.id
        with self._queue.transaction() as transaction:
            attempted = self._got_unusable_answer() and not capture_progress.oldest_excerpt(transaction, id)
            capture_progress.keep_excerpt(transaction, id, replace(reading.excerpt, attempts=1 if attempted else 0))
            self._mark_done(transaction, reading.excerpt, reading)

    def _mark_done(self, transaction: Transaction, excerpt: Excerpt, reading: Reading | None) -> None:
        """Advance past a new reading or, without one, remove the kept excerpt."""
        if reading is None:
            capture_progress.remove_excerpt(transaction, excerpt.id)
            return
        id = self._session.id
        capture_progress.add_lines(transaction, id, reading.skipped, skipped=True)
        capture_progress.add_lines(transaction, id, (turn.uuid for turn in excerpt.turns), skipped=False)
        capture_progress.change(transaction, id, scanned=reading.end, gathered=0)
        sessions.change(transaction, id, offset=reading.end)

    def _got_unusable_answer(self) -> bool:
        return isinstance(self.failure, ModelError) and self.failure.cause == "answer"

    def _fail(self, error: MemdeskError) -> None:
        self.failure = error
        if isinstance(error, OverBudgetError):
            self._runtime.report("capture", error, quiet=True)
        elif not isinstance(error, DeferredError):
            self._runtime.report("capture", error, quiet=isinstance(error, ModelError) and error.cause == "offline")
