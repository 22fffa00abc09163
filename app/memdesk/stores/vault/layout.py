"""The parts of a note's file: front matter, heading, text and Cortex's footer."""

import re
from dataclasses import dataclass

from memdesk.model.errors import MemdeskError
from memdesk.stores.vault.front_matter import FrontMatter, read_front_matter

_NEWLINE = re.compile(r"\r\n|\r|\n")
_OPENING = re.compile(r"\s*+---[ \t]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.M)
_KEY = re.compile(r"\s*+[\w-]++:(?!//)")
_HEADING = re.compile(r"\s*+#[^\S\n]++(?P<title>[^\n]++)(?P<labels>\s*+tags:[ \t]*+#[^\n]*+)?")
_FOOTER = re.compile(r"\n---[ \t]*+(?:\n\s*+(?:tags|captured|updated):[^\n]*+){1,5}+\s*+\Z")
_LABEL = re.compile(r"^[ \t]*+(tags|captured|updated):(.*)", re.M)
_CONFLICT = re.compile(r"^(?:<{7}|>{7}) ", re.M)


@dataclass(frozen=True, slots=True, kw_only=True)
class Layout:
    newline: str
    front: FrontMatter
    heading: str
    """The title's line, with Cortex's line of tags if that follows it."""
    text: str
    footer: str
    title: str
    """The heading's."""
    labels: dict[str, str]
    """Cortex's `tags`, `captured` and `updated`."""

    @property
    def content(self) -> str:
        return self.heading + self.text + self.footer


def split(data: bytes) -> Layout:
    """The first line's ending is taken for the file's, so a stray carriage return in a record's text survives."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise MemdeskError("It is not UTF-8 text. Save it as UTF-8.") from None
    if "\0" in text:
        raise MemdeskError("It holds a NUL character. Remove that, or save it as UTF-8 if it is UTF-16.")
    newline = found[0] if (found := _NEWLINE.search(text)) else "\n"
    text = text.replace(newline, "\n")
    try:
        front, content = _front_matter(text)
    except MemdeskError:
        _refuse_conflict(text, FrontMatter())
        raise
    _refuse_conflict(text, front)
    verbatim = front.values.get("memdesk_verbatim") == "true"
    heading = None if verbatim else _HEADING.match(content)
    start = heading.end() if heading else 0
    footer = None if verbatim else _FOOTER.match(content, max(content.rfind("\n---"), start))
    end = footer.start() if footer else len(content)
    labels: dict[str, str] = {}
    for name, value in _LABEL.findall(content[:start] + content[end:]):
        labels[name] = f"{labels.get(name, '')} {value}".strip()
    return Layout(
        newline=newline,
        front=front,
        heading=content[:start],
        text=content[start:end],
        footer=content[end:],
        title=heading["title"].strip() if heading else "",
        labels=labels,
    )


def conflict_markers(text: str) -> int:
    return len(_CONFLICT.findall(text))


def _refuse_conflict(text: str, front: FrontMatter) -> None:
    """A record may be about such markers. Its note then says how many it has."""
    found = conflict_markers(text)
    if found > 1 and str(found) != front.values.get("memdesk_conflict_markers"):
        raise MemdeskError(
            "It has git's conflict markers. Resolve the conflict, or indent them if they are an example."
        )


def _front_matter(text: str) -> tuple[FrontMatter, str]:
    if opening := _OPENING.match(text):
        closing = _CLOSING.search(text, opening.end())
        if closing and (front := read_front_matter(text[opening.end() : closing.start()])):
            return front, text[closing.end() :]
        if _KEY.match(text, opening.end()):
            raise MemdeskError(
                "Its front matter is not a list of keys. Put a plain space after each key's colon."
                if closing
                else "Its front matter has no end. Close it with a line of `---`."
            )
    return FrontMatter(), text
