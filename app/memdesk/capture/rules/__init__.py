"""The `rules` distiller: finds lessons in a conversation without calling a model."""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from memdesk.model.talk import Lesson, Turn
from memdesk.model.text import shorten, title_of

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_STANDING = re.compile(
    r"(?i)\b(?:always|never(?! mind)|from now on|we (?:use|don't|decided)|instead of)\b|^no\b.*, not "
)


def distill(turns: Sequence[Turn], embed: "Callable[[Sequence[str]], NDArray[np.float32]] | None") -> list[Lesson]:
    """The lessons in turns that are already redacted."""
    said = (turn.text for turn in turns if turn.role == "user" and "?" not in turn.text and len(turn.text) < 2000)
    return [
        Lesson(title=title_of(text), body=shorten(text, 480), quote=text[:480], kind="convention")
        for text in said
        if _STANDING.search(text)
    ]
