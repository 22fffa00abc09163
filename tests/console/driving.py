"""Driving the console as a user does, and reading its screen. Nothing here sleeps for a fixed time."""

import time
from contextlib import asynccontextmanager

from textual import events
from textual.keys import key_to_character

from memdesk.api.client import Client
from memdesk.console import worth
from memdesk.console.app import Console
from memdesk.console.workers import Backend
from memdesk.model.activity import Recall, Serving
from memdesk.model.records import Scope
from memdesk.state import candidates, servings, sessions
from memdesk.state.first_page import read_first_page

PATIENCE = 60


class Driver:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def lines(self):
        return [strip.text for strip in self.app.screen._compositor.render_strips()]

    @property
    def screen(self):
        return "\n".join(self.lines)

    @property
    def panes(self):
        """The screen without the footer, which names the last action whatever is listed."""
        return "\n".join(line for line in self.lines if not line.startswith(" u undoes"))

    @property
    def cursor(self):
        """The row that the cursor is on."""
        return next((line.partition("▌")[2].partition("│")[0].strip() for line in self.lines if "▌" in line), "")

    @property
    def picked_out(self):
        """What stands out without colour."""
        strips = self.app.screen._compositor.render_strips()
        return "".join(
            part.text
            for strip in strips
            for part in strip
            if part.style and (part.style.reverse or part.style.underline)
        )

    def type_ahead(self, *keys):
        """All at once, as a terminal sends keys that were typed faster than they are handled."""
        for key in keys:
            self.app.post_message(events.Key(key, key_to_character(key)))

    async def press(self, *keys):
        """Each key waits for what the one before began."""
        for key in keys:
            await self.pilot.press(key)
            await self.rests()

    async def write(self, text):
        await self.pilot.press(*text)
        await self.rests()

    async def until(self, probe):
        deadline = time.monotonic() + PATIENCE
        while not probe():
            assert time.monotonic() < deadline, f"it never happened:\n{self.screen}"
            await self.pilot.pause(0.01)

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.screen for text in texts))

    async def stops_seeing(self, text):
        await self.until(lambda: text not in self.screen)

    async def rests(self):
        """A job's result may begin another, so the backend has to be idle on both sides of taking results in."""
        while True:
            await self.until(lambda: self.app.backend.idle)
            await self.pilot.pause(0)
            await self.pilot.pause(0)
            if self.app.backend.idle:
                return


@asynccontextmanager
async def console(user, *, size=(150, 40), theme="dark", cwd=None, **env):
    caller, worth.REST_SECONDS = user.caller(cwd, **env), 0
    async with Console(
        Backend(Client(caller, user.runtime), user.runtime.now), read_first_page(caller), theme
    ).run_test(size=size) as pilot:
        driver = Driver(pilot)
        await driver.until(lambda: driver.app.main_screen.last_change)
        await driver.rests()
        yield driver
        await driver.until(lambda: driver.app.backend.idle)


def statuses(user):
    with user.queue.read() as db:
        return [candidate.status for candidate in candidates.get_all(db, range(1000))]


def stored(user, status="active"):
    """Oldest first."""
    return user.indexed().current().records(Scope(owner=True, statuses=frozenset({status})))[::-1]


def change(user, candidate, **fields):
    with user.queue.write() as db:
        candidates.change(db, candidate.id, **fields)


def recall(user, prompt, *served, session="s1", missed=()):
    workspace = user.workspace()
    known = workspace.new_session(session, user.runtime.now())
    given = tuple(
        Serving(record=one.id, title=one.title, score=0.8, words=("cron",), reason="search (0.80)", tokens=20)
        for one in served
    )
    silence = "" if served else "nothing was close"
    with user.queue.write() as db:
        sessions.add(db, known)
        servings.add(
            db,
            Recall(
                session=session,
                context="0",
                trigger="prompt",
                excerpt=prompt,
                served=given,
                missed=missed,
                silence=silence,
                at=user.runtime.now(),
            ),
        )
