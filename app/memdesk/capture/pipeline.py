"""Capturing one session: read, redact, distil, sift, file.

A stretch's candidates and the session's new offset are written together, under the session's lock, so a kill loses and
doubles nothing. A stretch that a model cannot take now is kept instead.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import partial

from sqlalchemy import Connection

from memdesk.capture.account import model_for
from memdesk.capture.by_model import by_model
from memdesk.capture.by_rules import by_rules
from memdesk.capture.models.calls import DeferredError, OverBudgetError
from memdesk.capture.models.protocol import Model, ModelError
from memdesk.capture.owners import as_session
from memdesk.capture.pausing import mark_pauses
from memdesk.capture.reading import Reading, gather, read
from memdesk.db.locks import hold
from memdesk.desk import Desk
from memdesk.model.activity import Capture, Session
from memdesk.model.codec import digest
from memdesk.model.errors import MemdeskError
from memdesk.queue import excerpts, progress, sessions
from memdesk.queue.excerpts import Excerpt

_ATTEMPTS = 5
"""An excerpt on which a model has failed so often goes to the rules."""
_TRIFLE = 200
"""Fewer characters than this, none of them the user's, are not worth a call."""


def capture(desk: Desk, session: str, advanced: Callable[[int], object] = bool) -> list[Capture]:
    """By hand: waits for a capture in progress, retries whatever failed before, and raises what fails now.

    `advanced` is told each new offset.
    """
    with locked(desk, session, 3600):
        with desk.queue.read() as db:
            known = sessions.resolve(db, session)
        own = as_session(desk, known, by_hand=True)
        if not own.rule.capture:
            return []
        run = Run(own, known, by_hand=True, advanced=advanced)
        run.take()
    if run.failure:
        raise run.failure
    return run.captures


def locked(desk: Desk, session: str, wait: float) -> AbstractContextManager[None]:
    """Sessions share 4,096 lock files, so that those need no clearing up."""
    path = desk.home / "run" / "capture" / f"{digest(session, 3)}.lock"
    return hold(path, wait, "That session is still being captured. Try again.")


@dataclass
class Run:
    """Made under the session's lock, with a desk at the session's folder."""

    desk: Desk
    session: Session
    by_hand: bool = False
    advanced: Callable[[int], object] = bool
    captures: list[Capture] = field(default_factory=list)
    failure: MemdeskError | None = None
    model: Model | None = None

    def __post_init__(self) -> None:
        try:
            self.model = model_for(self.desk) if self.desk.rule.capture else None
        except MemdeskError as error:
            self._fail(error)

    @property
    def needs_model(self) -> bool:
        return bool(self.model or self.failure)

    def take(self, *, only_if_enough: bool = False) -> None:
        mark_pauses(self.desk, self.session)
        if not self.desk.rule.capture:
            return
        if (
            only_if_enough
            and self.needs_model
            and gather(self.desk, self.session) < self.desk.settings.capture_after_chars
        ):
            return
        self._take_kept()
        offset = self.session.offset
        while reading := read(self.desk, self.session, offset, for_model=self.needs_model):
            done = partial(self._advance, reading)
            if not self._distil(reading.excerpt, done, whole=reading.whole):
                with self.desk.queue.write() as db:
                    paid = self._went_unanswered() and not excerpts.oldest(db, self.session.id)
                    excerpts.keep(db, self.session.id, replace(reading.excerpt, attempts=int(paid)))
                    done(db)
            self.advanced(offset := reading.end)
        if self.captures and not self.failure:
            with self.desk.queue.read() as db:
                stuck = not self.model and excerpts.waiting(db)
            if not stuck:
                self.desk.all_clear("capture")

    def _take_kept(self) -> None:
        while not self.failure:
            with self.desk.queue.read() as db:
                kept = excerpts.oldest(db, self.session.id)
            if kept is None:
                return
            if (
                not self._distil(kept, partial(excerpts.remove, excerpt=kept.id), whole=False)
                and self._went_unanswered()
            ):
                with self.desk.queue.write() as db:
                    excerpts.count_attempt(db, kept.id)

    def _distil(self, excerpt: Excerpt, done: Callable[[Connection], object], *, whole: bool) -> bool:
        """Whether it was dealt with. After one failure, no more calls are tried."""
        desk, id = self.desk, self.session.id
        trifle = excerpt.characters < _TRIFLE and all(turn.role != "user" for turn in excerpt.turns)
        if not excerpt.turns or (trifle and self.needs_model):
            with desk.queue.write() as db:
                done(db)
        elif self.failure:
            return False
        elif self.model is None or (excerpt.attempts >= _ATTEMPTS and not self.by_hand):
            self.captures.append(by_rules(desk, id, excerpt, done, whole=whole))
        else:
            try:
                answered = by_model(desk, self.model, id, excerpt, done, insist=self.by_hand)
            except (ModelError, DeferredError) as error:
                self._fail(error)
                return False
            self.captures.append(answered or by_rules(desk, id, excerpt, done, whole=False))
        return True

    def _went_unanswered(self) -> bool:
        return isinstance(self.failure, ModelError) and self.failure.cause == "answer"

    def _fail(self, error: MemdeskError) -> None:
        self.failure = error
        if isinstance(error, OverBudgetError) or not isinstance(error, DeferredError):
            quiet = isinstance(error, OverBudgetError) or (isinstance(error, ModelError) and error.cause == "offline")
            self.desk.report("capture", error, quiet=quiet)

    def _advance(self, reading: Reading, db: Connection) -> None:
        id = self.session.id
        progress.add_lines(db, id, reading.skipped, skipped=True)
        progress.add_lines(db, id, (turn.uuid for turn in reading.excerpt.turns), skipped=False)
        progress.change(db, id, scanned=reading.end, gathered=0)
        sessions.change(db, id, offset=reading.end)
