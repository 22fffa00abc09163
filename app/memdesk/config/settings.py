"""Every setting, with its default and its meaning."""

from dataclasses import dataclass, field
from typing import Literal, TypeVar

T = TypeVar("T")


def _setting(default: T, meaning: str, **bounds: float) -> T:
    return field(default=default, metadata={"meaning": meaning, **bounds})


Folders = tuple[str, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    store: str = _setting("sqlite", "Where records live: `sqlite`, `vectros`, `vault:FOLDER` or `postgresql://…`.")
    team_store: str = _setting("", "A second store, for `team` records alone. `init --team` sets it.")
    team_folders: Folders = _setting((), "Further team vaults, each for the repository that it lies inside.")
    team_everywhere: bool = _setting(False, "Use a `team_store` that lies inside a repository in all others too.")
    team_trust: tuple[str, ...] = _setting((), "Teammates whose records need no review, or `*` for all of them.")
    vectros_alias: str = _setting("", "The Vectros CLI identity to use. `init` pins the active one here.")
    vectros_search: bool = _setting(True, "Also ask Vectros's own search, which it bills for. Off uses the local copy.")
    visibility: Literal["private", "team"] = _setting("private", "The visibility that new candidates and notes get.")
    agent_review: bool = _setting(False, "Let agents store records and dispose of candidates themselves.")

    off_folders: Folders = _setting((), "Folders in which memdesk does nothing.")
    local_folders: Folders = _setting((), "Folders with no model call or remote search; their records stay in SQLite.")
    allow_folders: Folders = _setting((), "When not empty, every folder outside these is off.")
    no_capture_folders: Folders = _setting((), "Folders in which nothing is captured.")
    no_recall_folders: Folders = _setting((), "Folders in which nothing is recalled.")

    recall: bool = _setting(True, "Inject records. Off pauses recall everywhere.")
    recall_limit: int = _setting(5, "The most records that one hook injects.", least=1, most=50)
    recall_documents: bool = _setting(True, "Also recall sections of the repository's Markdown, as pointers.")
    context_cap: int = _setting(9500, "The most that one hook injects, in UTF-16 units.", least=500, most=10_000)
    recall_budget: int = _setting(8000, "The most tokens of records that one context is given. Guards are exempt.")
    index_tokens: int = _setting(1700, "The size of the index of titles at the start of a context. 0 leaves it out.")
    show_recall: bool = _setting(True, "Tell the user in one line when lessons are given during the work.")
    pinned_limit: int = _setting(12, "The most pinned records injected at a session's start.")
    embedding_model: str = _setting(
        "Xenova/all-MiniLM-L6-v2", "A Hugging Face ONNX model, an absolute folder, or `off`."
    )
    second_pass: bool = _setting(True, "Let a small model pick records for new work, and write missing triggers.")
    second_pass_seconds: float = _setting(60.0, "The least time between two of the model's picks in a session.")

    capture: bool = _setting(True, "Propose candidates from transcripts. What is said while it is off is skipped.")
    capture_after_chars: int = _setting(20_000, "New conversation text that starts a model call mid-session.")
    distiller: Literal["auto", "claude", "codex", "gemini", "opencode", "copilot", "openai", "rules"] = _setting(
        "auto", "What finds lessons. `auto` is the agent that held the conversation, where it is found, else `rules`."
    )
    agent_models: tuple[str, ...] = _setting((), "Models for agents other than Claude Code, as in `gemini=flash`.")
    claude_command: str = _setting("claude", "The Claude Code program, by name or absolute path.")
    claude_model: str = _setting("haiku", "The model of the `claude` distiller.")
    claude_account: Literal["auto", "subscription", "api-key"] = _setting(
        "auto", "Who pays for `claude` calls. `auto` prefers a subscription to an inherited API key."
    )
    openai_url: str = _setting("http://127.0.0.1:11434/v1", "The base URL of the `openai` distiller.")
    openai_model: str = _setting("", "The model of the `openai` distiller.")
    openai_input_price: float = _setting(0.0, "Dollars per million input tokens at that endpoint.")
    openai_output_price: float = _setting(0.0, "Dollars per million output tokens at that endpoint.")
    model_timeout_seconds: float = _setting(180.0, "How long one model call may take.", least=1)
    daily_budget: float = _setting(1.0, "Dollars a day for model calls. Text past it waits for the next day.")

    history: bool = _setting(True, "Keep a redacted index of past sessions, for `memdesk history`.")
    history_days: int = _setting(730, "How long that index keeps what was said.", least=1, most=36_500)

    nudges: bool = _setting(True, "Remind the user of pending candidates, in one line.")
    nudge_threshold: int = _setting(5, "A session's own pending candidates that bring a reminder.", least=1)
    orphan_cap: bool = _setting(True, "Ignore candidates that were offered on too many days.")
    orphan_cap_days: int = _setting(7, "The distinct days of offers after which a candidate is ignored.", least=1)
    reap: bool = _setting(True, "Prune old activity and empty sessions, once a day.")
    activity_days: int = _setting(30, "How long single servings, recalls and faults are kept.", least=1)
    sweep_after_seconds: float = _setting(1800.0, "Idle time after which a session with no end event is captured.")

    auto_notes: bool = _setting(False, "Propose a summary note of each working session.")
    auto_note_minutes: float = _setting(5.0, "The shortest session that gets such a note.")
    auto_note_gap_minutes: float = _setting(30.0, "The least time between two such notes.")
    auto_note_excludes: tuple[str, ...] = _setting(
        ("explain", "what is", "how do"), "A session whose first prompt holds one of these gets no note."
    )
    bank_everywhere: bool = _setting(False, "Create `.claude/memory/` in every repository at session start.")
    codegraph: bool = _setting(False, "Start `codegraph`'s index once per repository, where it is on the PATH.")

    service: Literal["on", "off"] = _setting("on", "Keep a background process warm. Off is slower on every hook.")
    idle_exit_seconds: float = _setting(1800.0, "How long the service outlives its last request.")
    theme: str = _setting("dark", "The console's theme: `dark`, `light` or the name of one of Textual's.")


@dataclass(frozen=True, slots=True, kw_only=True)
class Timeouts:
    """How many seconds a hook or a command waits for something before it goes on. Users cannot set these."""

    write: float = 0.1
    """For a write to a busy queue, which is then made after the reply."""
    index_lock: float = 0.05
    session_lock: float = 2
    """For another hook of the same session."""
    spool: float = 1
    remote_store: float = 1.5
