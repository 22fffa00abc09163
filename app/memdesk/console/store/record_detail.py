"""One record: its text, where it came from, and its earlier versions."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token
from textual.content import Content

from memdesk.api import requests
from memdesk.api.results import RecordDetail
from memdesk.api.worth import RecordWorth
from memdesk.console import triggers, worth
from memdesk.console.bindings import key
from memdesk.console.dialogs import Reader
from memdesk.console.store.editing import read_later
from memdesk.console.styled_text import format_time, joined, line, pane_title, styled
from memdesk.console.theme import ACCENT, CODE, FAINT, MUTED, WARN
from memdesk.console.widgets.text_pane import GAP, Block, clip, facts, para, prefixed, section, word_diff
from memdesk.console.workers import Backend
from memdesk.model.errors import MemdeskError
from memdesk.model.records import TRIGGERS, LaterTriggers, Record
from memdesk.model.worth import Worth
from memdesk.text.strings import age, count

BEHIND = key("H", "behind", "sessions", "List the sessions behind its figures")
_MAX_VERSIONS = 10
_LACKS = {
    "history": "keeps no earlier versions",
    "purge": "cannot erase for good",
    "privacy": "cannot keep a private record from its other readers",
}
_COMPARED = ("title", "kind", "tags", "project", "visibility", "pinned", "guard", "status", *TRIGGERS)

_PARSER = MarkdownIt("commonmark", {"html": False}).disable("reference")
_STYLES = {"strong": "bold", "em": "italic", "link": "underline"}


def title(record: Record) -> Content:
    return pane_title(record.kind, record.id, f"version {record.version}")


def project_name(record: Record, names: Mapping[str, str]) -> str:
    return "everywhere" if record.project is None else names.get(record.project) or record.project.rpartition("/")[2]


def blocks(
    found: RecordDetail,
    later: LaterTriggers | None,
    names: Mapping[str, str],
    now: float,
    limit: int | None,
    observed: Worth | None = None,
) -> Iterator[Block]:
    """A `limit` on the text is for the Store's side pane, where its keys work too."""
    record, served = found.record, found.served
    yield para(line(record.title, "bold"))
    if record.status != "active":
        successor = f" by {record.superseded_by}" if record.superseded_by else ""
        yield para((f"{record.status.capitalize()}{successor}, so it is not recalled.", WARN), lead=("▲ ", WARN))
    if found.gone:
        yield para((f"Stale: the repository no longer has {', '.join(found.gone)}.", WARN), lead=("▲ ", WARN))
    if record.body.removesuffix(".") != record.title:
        yield GAP
        yield from markdown(clip(record.body, limit))
    if record.version:
        yield from triggers.blocks(record, later, keys=limit is not None)
    if observed and (observed.figures or observed.notes):
        yield from section("Observed", "in past sessions")
        yield from worth.blocks(observed)
    yield from section("About")
    usage = served and f"{count(served.servings, 'time')} in {count(served.sessions, 'session')}"
    lacks = "; ".join(lack for ability, lack in _LACKS.items() if ability not in found.abilities)
    yield from facts(
        ("Project", project_name(record, names)),
        ("Visibility", joined([record.visibility, record.agent])),
        ("Tags", (" ".join(f"#{tag}" for tag in record.tags), CODE)),
        ("Links", ", ".join(record.links)),
        ("Stored", joined([record.author and f"by {record.author}", _when(record.created_at, now)])),
        ("Origin", joined([record.origin, (record.session and limit and ("c opens the conversation", FAINT)) or None])),
        ("Workflow", record.workflow),
        ("Served", served and joined([usage, age(now - served.last_at)])),
        ("Store", lacks and (f"{found.store} {lacks}", MUTED)),
    )
    if found.history:
        yield from section("History", "newest first")
    for old, new in reversed(list(pairwise([*found.history, record]))[-_MAX_VERSIONS:]):
        step = f"version {new.version}" if new.id == old.id else f"in place of {old.id}"
        changed = [name for name in _COMPARED if new.id == old.id and getattr(old, name) != getattr(new, name)]
        yield para(joined([step, (_when(new.updated_at, now), MUTED), (", ".join(changed), CODE)]))
        if old.body != new.body:
            yield from word_diff(clip(old.body), clip(new.body))
    if len(found.history) > _MAX_VERSIONS:
        yield para((f"`memdesk show {record.id}` lists the rest.", FAINT))


class _RecordReader(Reader):
    BINDINGS = [BEHIND, *Reader.BINDINGS]

    def __init__(self, backend: Backend, record: str) -> None:
        super().__init__(line(record), [para(("Reading…", FAINT))])
        self._backend, self._record = backend, record

    async def action_behind(self) -> None:
        await list_sessions(self._backend, self._record)


async def list_sessions(backend: Backend, id: str) -> None:
    await worth.Figures(backend, id, behind=True).show(RecordWorth(id))


async def view(backend: Backend, id: str, names: Mapping[str, str]) -> None:
    """Open a dialog with the whole record."""

    async def load() -> None:
        try:
            found = await backend.request(requests.DescribeRecord(id))
            reader.box.border_title = title(found.record)
            later = await backend.run(read_later, backend, found.record)
            show(blocks(found, later, names, backend.now(), None))
            show(blocks(found, later, names, backend.now(), None, await worth.fetch(backend, RecordWorth(id))))
        except MemdeskError as error:
            show([para(str(error))])

    def show(text: Iterable[Block]) -> None:
        if reader.is_attached:
            reader.text.show(id, styled(), text)

    reader = _RecordReader(backend, id)
    await reader.open(backend.app)
    backend.start("view", load)


def markdown(text: str) -> Iterator[Block]:
    indents: list[str] = []
    bullet, style = "", ""
    for number, token in enumerate(_PARSER.parse(text)):
        if number and token.level == 0 and token.nesting >= 0:
            yield GAP
        hang = "".join(indents)
        match token.type:
            case "list_item_open":
                bullet = f"{token.info}. " if token.info else "• "
                indents.append(" " * len(bullet))
            case "blockquote_open":
                indents.append("▏ ")
            case "list_item_close" | "blockquote_close":
                indents.pop()
                bullet = ""
            case "heading_open" | "heading_close":
                style = f"bold {ACCENT}" if token.nesting > 0 else ""
            case "inline":
                lead = hang[: len(hang) - len(bullet)] + bullet
                yield Block(_inline(token.children or (), style), styled((lead, MUTED)), styled((hang, MUTED)))
                bullet = ""
            case "fence" | "code_block":
                yield prefixed(styled((token.content.rstrip("\n"), CODE)), (f"{hang}▏ ", FAINT))
            case "hr":
                yield Block(styled(("────────", FAINT)))


def _when(at: float, now: float) -> str:
    return f"{format_time(at, '%Y-%m-%d')}, {age(now - at)}" if at else ""


def _inline(tokens: Sequence[Token], base: str) -> Content:
    parts, styles, address = [], [base], ""
    for token in tokens:
        style = " ".join(styles).strip()
        if token.nesting > 0:
            styles.append(_STYLES.get(token.type.removesuffix("_open"), ""))
            address = str(token.attrs["href"]) if token.type == "link_open" and token.info != "auto" else address
        elif token.nesting < 0:
            styles.pop()
            if token.type == "link_close" and address:
                parts.append((f" ({address})", MUTED))
                address = ""
        elif token.type.endswith("break"):
            parts.append(("\n", ""))
        elif token.type == "image":
            parts.append((f"{token.content} ({token.attrs['src']})", MUTED))
        else:
            parts.append((token.content, CODE if token.type == "code_inline" else style))
    return styled(*parts)
