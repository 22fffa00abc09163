"""How likely a remark is to be a lesson: a logistic model over its wording and, when there is one, its embedding.

`benchmarks/quality/fit_rules.py` fits the weights.
"""

import json
import re
from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal

from memdesk.capture.distillers.rules.cues import FAMILIES
from memdesk.capture.distillers.rules.sentences import own_words
from memdesk.text.words import GRAMMAR_WORDS

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Embed = Callable[[Sequence[str]], "NDArray[np.float32]"]
Speaker = Literal["user", "agent"]

PROBE = "Run the tests before you commit."
"""Its vector is kept with the weights, which mean nothing for another embedding model."""

_TOKEN = re.compile(r"`[^`]{1,200}`|\w[\w'./@-]*\w(?:\(\))?|\w|[,.?:;]")


def features(text: str) -> dict[str, float]:
    """Cue families, words, and pairs of words in which all but the grammar is reduced to its ending."""
    text = own_words(text).replace("’", "'").replace("**", "")
    words = [_plain(token) for token in _TOKEN.findall(text.rstrip(". "))]
    shapes = ["^", *map(_shape, words), "$"]
    found = dict.fromkeys([*words, *map(" ".join, pairwise(shapes)), "^ " + "".join(words[:1])], 0.4)
    found |= {f"[{name}]": 1.0 for name, cue in FAMILIES.items() if cue.search(text)}
    return found | {"[bias]": 1.0}


def _plain(token: str) -> str:
    return "CODE" if re.search(r"[`_/@(]|\w\.\w|[a-z][A-Z]", token) else token.lower().replace("'", "")


def _shape(word: str) -> str:
    if word in GRAMMAR_WORDS:
        return word
    return "X" + next((ending for ending in ("ing", "ed", "ss", "s", "ly") if word.endswith(ending)), "").replace(
        "ss", ""
    )


@cache
def _weights() -> dict[str, Any]:
    loaded: dict[str, Any] = json.loads(files(__package__).joinpath("weights.json").read_text("utf-8"))
    return loaded


class Classifier:
    def __init__(self, embed: Embed | None) -> None:
        self._embed = embed
        self._checked = False

    def odds(self, speaker: Speaker, text: str) -> float:
        """Log odds: above zero is more likely a lesson than not."""
        found, models = features(text), _weights()[speaker]
        odds = _weigh(found, models["alone"])
        # An embedding costs milliseconds and never overturns so clear a verdict.
        if abs(odds) > 4.5 or (embed := self._fitting_embed()) is None:
            return odds
        return _weigh(found, models["joint"]) + float(embed([own_words(text)])[0] @ models["vector"])

    def _fitting_embed(self) -> Embed | None:
        if self._embed and not self._checked:
            self._checked, vector, probe = True, self._embed([PROBE])[0], _weights()["probe"]
            if len(vector) != len(probe) or vector @ probe < 0.9:
                self._embed = None
        return self._embed


def _weigh(found: dict[str, float], weights: dict[str, float]) -> float:
    return sum(value * weights.get(name, 0.0) for name, value in found.items())
