"""Text between `<private>` tags, which is never kept."""

import re
from collections.abc import Iterator

_TAG = re.compile(r"<(/?)private(?:\s[^<>]{0,80})?>", re.IGNORECASE)


def private_spans(text: str) -> Iterator[tuple[int, int]]:
    """The outermost spans, with their tags. One that is never closed runs to the end."""
    depth = start = 0
    for tag in _TAG.finditer(text):
        if not tag[1]:
            start = start if depth else tag.start()
            depth += 1
        elif depth:
            depth -= 1
            if not depth:
                yield start, tag.end()
    if depth:
        yield start, len(text)


def drop_private(text: str) -> str:
    """A space stands in for each span, so that its neighbours cannot join into a new tag or token."""
    kept, position = [], 0
    for start, end in private_spans(text):
        kept.append(text[position:start])
        position = end
    if not kept:
        return text
    kept.append(text[position:])
    joined = " ".join(kept)
    # `<private<private>x</private>>` still leaves a tag behind.
    return joined[: next(private_spans(joined), (None,))[0]]


def private_texts(text: str) -> list[str]:
    return [_TAG.sub("", text[start:end]).strip() for start, end in private_spans(text)]
