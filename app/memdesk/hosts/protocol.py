"""What memdesk needs from a coding agent, in terms that are the same for all of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from memdesk.config.caller import Caller
from memdesk.model.conversation import ToolKind, Turn

FIRST_PROMPTS = 5
LAST_PROMPTS = 3
EventKind = Literal["session_start", "subagent_start", "prompt", "command", "tool", "stop", "compaction", "session_end"]


@dataclass(frozen=True, slots=True)
class Stretch:
    turns: tuple[Turn, ...]
    end: int
    """The byte offset to resume from."""


@dataclass(frozen=True, slots=True)
class Origin:
    session: str
    folder: str
    started_at: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    """What a host tells a hook. A field that does not apply to the kind of event is empty."""

    kind: EventKind
    name: str
    """The host's own name for the event."""
    session: str
    transcript: str = ""
    folder: Path
    """The folder in which the session began."""
    cwd: str = ""
    """The folder that the agent is working in now."""
    attended: bool = True
    """False in a headless session, where nobody reads a message."""
    subagent: str = ""
    start: Literal["new", "resumed", "compacted", "forked"] = "new"
    prompt: str = ""
    automatic: bool = False
    """The host wrote the prompt, not the user."""
    reply: str = ""
    calls: tuple[Turn, ...] = ()
    """The round of tool calls that has ended, or the shell command that is about to run."""


class Host(Protocol):
    """The adapter for one coding agent. It translates formats and holds no logic of memdesk's own.

    Turns come back unredacted: pass them through `redact_turns` before they are kept or sent.
    """

    name: str
    """As in `init --agent NAME`."""
    title: str
    """As its makers write it."""
    events: Mapping[str, EventKind]
    """The events that memdesk has hooks for, by the host's names for them."""
    context_limit: int
    """The most that one hook may inject, in UTF-16 units."""

    def detect(self, caller: Caller) -> bool:
        """Say whether memdesk's hooks are installed in this host."""

    def install(self, caller: Caller, *, dry_run: bool = False) -> list[str]:
        """Add memdesk to the host's settings. Returns a line for the user about each step."""

    def uninstall(self, caller: Caller) -> list[str]: ...

    def check_hooks(self, caller: Caller, root: Path) -> Iterator[tuple[Literal["ok", "warning", "broken"], str]]:
        """For `doctor`: run each hook as it is installed, and yield findings. `root` is the caller's checkout."""

    def problems(self, caller: Caller) -> list[str]:
        """For `doctor`: say what is wrong with the rest of what `install` adds."""

    def parse(self, name: str, payload: bytes, caller: Caller) -> Event:
        """Read a hook's input. Raises `MemdeskError` when it is not an event of this host."""

    def reply(self, event: Event, context: str, message: str) -> str:
        """Return what the hook prints. `context` is for the model, and `message` for the user.

        Before a command, a context holds the command back and is given as the reason.
        """

    def find_in_context(self, transcript: Path, texts: Iterable[str]) -> set[str]:
        """Return those of the texts that the transcript holds after its last compaction."""

    def transcripts(self, caller: Caller) -> Iterable[Path]:
        """List the transcripts on this machine. Each is named for its session."""

    def origin(self, transcript: Path) -> Origin | None: ...

    def size(self, transcript: Path) -> int:
        """Return the offset of the transcript's end, or zero if it is gone. It grows with the conversation."""
        try:
            return transcript.stat().st_size
        except OSError:
            return 0

    def resume_command(self, session: str) -> list[str]:
        """Return the command that continues the session, when it is run in the session's folder."""

    def read_turns(self, transcript: Path, offset: int, limit: int) -> Stretch:
        """Read the turns from a byte offset on, until they hold about `limit` characters."""

    def read_whole_turns(self, transcript: Path, offset: int, limit: int) -> Stretch:
        """As `read_turns`, but the output of a call that succeeded need not be cut. Cutting it safely is slow."""
        return self.read_turns(transcript, offset, limit)

    def tail_turns(self, transcript: Path, size: int, end: int | None = None) -> list[Turn]:
        """Read the turns in the `size` bytes before `end`, which by default is the end of the file."""

    def skim(self, transcript: Path) -> tuple[list[Turn], bool]:
        """Read only the turns that a brief needs. Also says whether the middle of the transcript was left out."""

    def open_tasks(self, turns: Sequence[Turn]) -> list[str]: ...

    def tool_kind(self, tool: str) -> ToolKind: ...
