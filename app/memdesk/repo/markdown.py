"""A repository's Markdown files and their sections."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from memdesk.config.caller import Caller
from memdesk.repo.checkout import Checkout
from memdesk.repo.git import git

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

SUFFIXES = (".md", ".markdown", ".mdx")
MAX_FILES = 2000
MAX_SIZE = 2_000_000

_FRONT_MATTER = re.compile(r"\A---\r?\n.*?\n---\r?\n", re.S)
_NOT_OURS = {"node_modules", "vendor", "third_party", ".venv", "site-packages"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Section:
    """A heading and its own text, up to the next heading. Text before the first has an empty title and anchor."""

    title: str
    anchor: str
    text: str
    end: int
    """The offset in the document at which it ends."""


def anchor_of(title: str) -> str:
    """As GitHub makes them."""
    words = re.sub(r"!?\[([^\[\]]*)\]\([^()]*\)", r"\1", title)
    return re.sub(r"[^\w\- ]", "", words.strip().lower()).replace(" ", "-")


def sections(document: str) -> list[Section]:
    starts = [0, *(found.end() for found in re.finditer(r"\r\n|\r|\n", document)), len(document)]
    blanked = _FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), document.removeprefix("\ufeff"))
    tokens = _parser().parse(blanked)
    found = []
    seen: Counter[str] = Counter()
    title, anchor, start = "", "", 0
    for token, following in pairwise(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map:
            end = starts[token.map[0]]
            found.append(Section(title=title, anchor=anchor, text=document[start:end].strip(), end=end))
            title, start = following.content, starts[token.map[1]]
            plain = anchor_of(title)
            anchor = f"{plain}-{seen[plain]}" if seen[plain] else plain
            seen[plain] += 1
    found.append(Section(title=title, anchor=anchor, text=document[start:].strip(), end=len(document)))
    return [section for section in found if section.title or section.text]


def markdown_files(caller: Caller, checkout: Checkout) -> list[str]:
    """Paths from the root, shallowest first, of those that git does not ignore. Outside git: the top and docs/."""
    root = checkout.root
    if checkout.is_git:
        patterns = [f"*{suffix}" for suffix in SUFFIXES]
        listed = git(caller, root, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *patterns)
        names = set(filter(None, (listed or "").split("\0")))
    else:
        names = {path.relative_to(root).as_posix() for glob in ("*.md", "docs/*.md") for path in root.glob(glob)}
    ours = sorted((n for n in names if _NOT_OURS.isdisjoint(n.split("/"))), key=lambda name: (name.count("/"), name))
    return [name for name in ours[:MAX_FILES] if _is_readable(root, root / name)]


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").disable("inline")


def _is_readable(root: Path, path: Path) -> bool:
    return path.is_file() and path.resolve().is_relative_to(root) and path.stat().st_size <= MAX_SIZE
