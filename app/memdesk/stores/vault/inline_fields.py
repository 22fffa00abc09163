"""What Cortex and Basic Memory say in the text of a note."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_FILLERS = re.compile(
    r"^## [^\n]*+\n\s*+(?:No description provided|Session captured via CLI|Issue documented via CLI"
    r"|To be determined|Fix documented via CLI)\s*?(?=^## |\Z)",
    re.M,
)
_FENCE = re.compile(r"`{3,}+(?!.*`)|~{3,}")
_CODE = re.compile(r"`[^`]*+`")
_WIKI_LINK = re.compile(r"(?<!!)\[\[([^\[\]]++)\]\]")
_LINK = re.compile(r"\[([^\[\]]++)\]\([^()\[\]]*+\)")
_CATEGORY = re.compile(r"\[([^\[\]]{2,}+)\](?!\()")
_TAG = re.compile(r"(?<!\S)#(?!\d+\b)(\w[\w/-]*)")


@dataclass(slots=True)
class Mentions:
    tags: list[str] = field(default_factory=list)
    categories: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)


def mentions(text: str) -> Mentions:
    """Observations' categories and tags, relations' targets, and Cortex's Related and Files Changed."""
    found, section = Mentions(), ""
    for line in _outside_code(text):
        prose = _CODE.sub("", line)
        found.links += [re.split(r"\\?[|#]", target)[0].strip() for target in _WIKI_LINK.findall(prose)]
        if line.startswith("## "):
            section = line[3:].strip().lower()
        elif line[0] in "-*+" and line[1:2].isspace():
            found.tags += _TAG.findall(prose)
            if category := _CATEGORY.match(line[2:].lstrip()):
                found.categories.append(category[1])
            if section in ("related", "related projects"):
                found.links += _LINK.findall(line)
            elif section in ("files changed", "key files") and (path := _CODE.search(line)):
                found.files.append(path[0].strip("`"))
    return found


def without_fillers(text: str) -> str:
    """Cortex fills a section that it was told nothing about with a stock phrase, which would match any search."""
    return _FILLERS.sub("", text)


def hash_tags(line: str) -> list[str]:
    """Cortex's tags may hold spaces: `#fix #Gull Notifier`."""
    return [tag.strip(" \t,") for tag in re.split(r"(?<![^\s,])#", line)]


def _outside_code(text: str) -> Iterator[str]:
    fence = ""
    for line in filter(None, map(str.strip, text.split("\n"))):
        if fence:
            fence = "" if line.startswith(fence) and not line.strip(fence[0]) else fence
        elif opening := _FENCE.match(line):
            fence = opening[0]
        else:
            yield line
