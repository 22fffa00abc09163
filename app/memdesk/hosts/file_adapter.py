"""What the adapters share whose transcripts are files of JSON lines that begin with a header."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from memdesk.hosts import json_lines
from memdesk.hosts.adapter import Adapter
from memdesk.hosts.json_lines import timestamp
from memdesk.hosts.protocol import Origin, Stretch
from memdesk.model.conversation import Turn
from memdesk.text.json_values import Json, decode

_BOOKKEEPING_BYTES = 2**16


class EntryReader(ABC):
    """Converts lines to turns, each once, although a host may write a message several times."""

    needs_earlier = True
    marks: tuple[bytes, ...]
    """A line that holds none of these is not decoded."""

    def __init__(self, host: Adapter, origin: Origin | None) -> None:
        self.host, self.cwd = host, origin.folder if origin else ""
        self.prompts: dict[str, str] = {}
        """The `parent` of each prompt that stands, by its id. A prompt takes that of the one that it replaces."""
        self._scripted, self._parent = bool(origin and origin.scripted), ""
        self._seen: set[str] = set()

    @abstractmethod
    def items(self, entry: Json) -> Iterable[tuple[str, list[Turn]]]:
        """Yield the id and the turns of each message or finished call that the line holds."""

    def read(self, line: bytes) -> list[Turn]:
        entry = decode(line) if any(mark in line for mark in self.marks) else {}
        found = []
        for id, turns in self.items(entry):
            id = id[:120] or hashlib.sha256(line).hexdigest()[:32]
            if not turns or id in self._seen:
                continue
            self._seen.add(id)
            for number, turn in enumerate(turns):
                if turn.role == "user":
                    self.prompts[id], self._parent = self._parent or f"before {id}", ""
                    turn = replace(turn, parent=self.prompts[id], scripted=self._scripted)
                found.append(replace(turn, uuid=f"{id}:{number}" if number else id, at=timestamp(entry), cwd=self.cwd))
        return found

    def rewind(self, prompt: str) -> None:
        """Note that the user took back this prompt and all after it."""
        while prompt in self.prompts:
            self._parent = self.prompts.popitem()[1]


class FileAdapter(Adapter):
    reader: type[EntryReader]

    @abstractmethod
    def read_header(self, header: Json, transcript: Path) -> Origin | None: ...

    def origin(self, transcript: Path) -> Origin | None:
        with suppress(*json_lines.ABSENT), transcript.open("rb") as file:
            found = self.read_header(decode(file.readline(json_lines.MAX_LINE)), transcript)
            return found if found and found.session and found.folder else None
        return None

    def session_of(self, transcript: Path) -> str:
        return found.session if (found := self.origin(transcript)) else ""

    def unread(self, transcript: Path, offset: int) -> int:
        """These hosts write some bookkeeping after their last hook, which does not count."""
        size = super().unread(transcript, offset)
        return size if size > _BOOKKEEPING_BYTES or (size and self.tail_turns(transcript, size)) else 0

    def read_turns(self, transcript: Path, offset: int, limit: int) -> Stretch:
        origin = self.origin(transcript)
        return json_lines.read_turns(transcript, offset, limit, lambda: self.reader(self, origin))

    def tail_turns(self, transcript: Path, size: int, end: int | None = None) -> list[Turn]:
        return json_lines.tail_turns(transcript, size, end, self.reader(self, self.origin(transcript)))
