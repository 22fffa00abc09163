"""Splits records into passages of bounded size, so that long ones gain nothing and their ends are still found."""

import re
from collections.abc import Iterator

from memdesk.model.records import Record

MAX_CHARS = 800

_BREAKS = ("\n\n", "\n", ". ", "。", " ")
_PATH = re.compile(r"(?<![\w./@-])[\w./@-]{3,200}")
_FILE_NAME = re.compile(r"(?:\w\w\.[A-Za-z]\w{0,9}|(?:^|/)\.\w[\w.-]+|[a-z]file)$")
_WIKI_LINK = re.compile(r"\[\[([^\[\]|#\n]{1,200})[^\[\]\n]{0,200}\]\]")


def passages(record: Record) -> list[str]:
    """Split a record. Each passage begins with the title, and the last also has the cues, tags and files."""
    title = " ".join(record.title.split())
    labels = "\n".join(filter(None, (*record.cues, " ".join(record.tags), " ".join(record.files))))
    pieces = _split(f"{record.body.strip()}\n{labels}".strip())
    return [piece if piece.startswith(title.rstrip("…")) else f"{title}\n{piece}" for piece in pieces]


def passage_text(record: Record, position: int) -> str:
    """Return the part of a record's body that one of its passages holds."""
    pieces = list(_split(record.body.strip()))
    return pieces[min(position, len(pieces) - 1)]


def mentions(record: Record) -> set[str]:
    """Return the files and names that a record mentions, as keys made by `file_key` and `name_key`."""
    text = f"{record.title}\n{record.body}"
    paths = (word.rstrip(".") for word in _PATH.findall(text) if "." in word or word.endswith("file"))
    files = [*record.files, *(path for path in paths if _FILE_NAME.search(path))]
    return {*map(file_key, files), *map(name_key, (*record.links, *_WIKI_LINK.findall(text)))}


def file_key(path: str) -> str:
    return "file:" + path.replace("\\", "/").removeprefix("./")


def name_key(name: str) -> str:
    return "name:" + " ".join(name.casefold().split())


def _split(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > MAX_CHARS:
        cuts = (text.rfind(mark, start + MAX_CHARS // 3, start + MAX_CHARS) for mark in _BREAKS)
        end = next((cut + 1 for cut in cuts if cut > 0), start + MAX_CHARS)
        yield text[start:end].strip()
        start = end
    yield text[start:].strip()
