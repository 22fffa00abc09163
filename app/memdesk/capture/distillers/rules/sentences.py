"""Cutting a message into what its author said, one topic at a time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

MAX_REMARK = 400

_FENCE = re.compile(r"\s*(?:```|~~~)")
_BULLET = re.compile(r"\s{0,8}(?:[-*•]|\(?\d{1,2}[.)])\s+")
_PASTED = re.compile(
    r"\s{4}|\t|\s*(?:[>|$#@+<{}\[]|//|/\*|--|\d+[:\t→ ]\s|\d{4}-\d\d-\d\d|\d\d:\d\d|at \S+[(:]|File \"|Traceback"
    r"|npm (?:ERR|WARN)|(?:ERROR|WARN(?:ING)?|INFO|DEBUG|FATAL|FAIL(?:ED)?|E)\b[: ]|[\w.]*(?:Error|Exception|Warning):"
    r"|(?:error|warning|hint|fatal|panic)[:\[]|[\w./-]+\.\w+:\d+|(?:def|func|fn|const|import|from|class) \S+"
    r"(?: import | from | =|[(:{]))"
)
_BREAK = re.compile(
    r"""`[^`\n]{1,200}`|"[^"\n]{1,400}"|\b(?:e\.g|i\.e|vs|etc|approx)\.|(?P<end>(?:(?<![.\s])(?<!\s\d)\.{1,3}"""
    r"""|[!?]{1,4})[)*]{0,2}\s+|[。！？])"""
)
_NEW_TOPIC = re.compile(
    r"(?i)(?:(?:oh|ah|ok|and|but),? )*(?:also|btw|by the way|separately|unrelated|another thing|one more thing"
    r"|other thing|second(?:ly)?[,:]|third(?:ly)?[,:]|two[,:]|three[,:]|finally|lastly|plus|fyi|p\.?s\b|while (?:you"
    r"|we)|\(?[2-9b-d]\))|(?:oh,? )?and (?!then|it|that|so|they)"
)
_QUOTED = re.compile(r'"[^"\n]{25,400}"|“[^”\n]{25,400}”')


@dataclass(frozen=True, slots=True)
class Remark:
    """Neighbouring sentences on one topic, as spans of the message."""

    message: str
    spans: tuple[tuple[int, int], ...]

    @property
    def text(self) -> str:
        return self.message[self.spans[0][0] : self.spans[-1][1]]

    @property
    def sentences(self) -> list[str]:
        return [self.message[start:end] for start, end in self.spans]

    def part(self, first: int, last: int) -> "Remark":
        return Remark(self.message, self.spans[first : last + 1])


def remarks(message: str, *, by_topic: bool) -> list[Remark]:
    """A remark ends with its line, at `MAX_REMARK` characters, and with `by_topic` at words like "also"."""
    found = []
    for start, end in _prose_lines(message):
        spans: list[tuple[int, int]] = []
        for first, last in _sentences(message, start, end):
            if spans and (last - spans[0][0] > MAX_REMARK or (by_topic and _NEW_TOPIC.match(message, first))):
                found.append(Remark(message, tuple(spans)))
                spans = []
            if last - first <= MAX_REMARK:
                spans.append((first, last))
        if spans:
            found.append(Remark(message, tuple(spans)))
    return found


def heading_of(remark: Remark) -> str | None:
    """The line above the list that a remark is an item of. None if it is in no list."""
    start = remark.spans[0][0]
    *above, own = remark.message[max(start - 2000, 0) : start].split("\n")
    if not _BULLET.match(own):
        return None
    return next((line[-200:] for line in reversed(above) if line.strip() and not _BULLET.match(line)), "")


def own_words(text: str) -> str:
    """Without long quotations, which are someone else's."""
    return _QUOTED.sub("this", text)


def _prose_lines(message: str) -> Iterator[tuple[int, int]]:
    fenced = False
    for found in re.finditer(r"[^\n]+", message):
        line = found[0].rstrip()
        if _FENCE.match(line):
            fenced ^= line.count("```") != 2
        elif not fenced:
            bullet = _BULLET.match(line)
            if (bullet or not _PASTED.match(line)) and _is_prose(line):
                yield (
                    found.start() + (bullet.end() if bullet else len(line) - len(line.lstrip())),
                    found.start() + len(line),
                )


def _is_prose(line: str) -> bool:
    bare = re.sub(r"`[^`]{1,200}`", "code", line)
    return (
        bool(bare) and not bare.endswith(("{", "}", ");")) and sum(map(bare.count, "{}()[]=<>;|\\")) < 0.1 * len(bare)
    )


def _sentences(message: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    for found in _BREAK.finditer(message, start, end):
        if found["end"]:
            yield start, found.start() + len(found["end"].rstrip())
            start = found.end()
    if start < end:
        yield start, end
