"""Weighing evidence. `benchmarks/quality/fit_recall.py` fits the weights and writes `weights.json`."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import pairwise

import numpy as np

from memdesk.model.records import Hit, Record
from memdesk.search.cache import View
from memdesk.search.features import Evidence
from memdesk.search.index import STORE
from memdesk.search.query import Probe
from memdesk.text.words import stems

_KINDS = {
    "looks": """align alignment animation arrow avatar background badge banner bigger blue blurry bold border
    brighter capitalize caption center centre centred chevron clash clipped color colour contrast corner cramped
    crooked css cursor dark darken darker dim divider ellipsis emoji fade faint favicon font footer fuzzy gap
    gradient gray green grey header heading height highlight hover icon illustration italic label layout legend
    lighten lighter logo margin misaligned narrow narrower opacity orange outline overflow overlap padding pixel
    pixelated placeholder purple px red retina rounded scrollbar shade shadow shrink sidebar smaller spacing spinner
    squashed squished sticky stretched stripe svg tab tall taller thicker thinner thumbnail tint title tooltip
    transparent ugly underline whitespace wide wider width wrap yellow""",
    "placing": """above below beneath beside bit bottom left little middle next position reorder right sit slightly
    swap too top touch under underneath""",
    "tidying": """alias alphabetical alphabetize annotation clippy comment completion cosmetic debugger doc docs
    docstring documentation editor editorconfig eslint fixme fmt format formatter formatting gitignore godoc gofmt
    grammar hints indent indentation intellij javadoc jsdoc kdoc lint linter markdown md noisy prettier proofread
    punctuation readable readme reflow reformat rename repr reword rubocop ruff rustdoc semicolon spelling story
    storybook syntax syntaxerror tidy todo trailing typo unused var variable verbose vscode zsh""",
    "prose": """agenda announce announcement blog blurb brainstorm catchier catchy changelog codename diagram draft
    draw flowchart friendly haiku idea joke mermaid newsletter note paragraph pitch poem sketch slack slide slogan
    standup suggest summarize summary tagline tweet wiki""",
    "asking": """author blame commit committed contributor directory file folder grep largest line list longest many
    module overview repo touched tree version which who wrote""",
    "learning": """algorithm awk bash between briefly complexity concept cons difference eli5 example explain
    general git implement jq learn learning liner mean pros recursion regex sed shell shortcut simply tmux versus
    vim vs worth""",
    "people": """anyone buyer client customer everybody everyone guest guy he her his member nobody people ppl
    seller she somebody someone staff their them they user visitor""",
    "trouble": """after again broke broken cant crash didnt doesnt fail hang isnt keep lost missing never randomly
    slow sometimes still stop stuck twice why wont wrong""",
}
_STEMS = {kind: frozenset(stems(words)) for kind, words in _KINDS.items()}
_SHAPES = {
    "code": re.compile(r"\w\(|=|@|::"),
    "identifier": re.compile(r"\w_\w|[a-z][A-Z]"),
    "file": re.compile(r"\w\.[a-z]{2,4}\b"),
    "number": re.compile(r"\d"),
    "failure": re.compile(r"Error|Exception|\n"),
}

_ROUTINE = (-3.0, 5.0)
"""Bounds on the prior, so that it neither serves a record by itself nor silences a plain match."""
_PER_PASSAGE = 1.0
"""A record of many passages has as many chances to match by accident, so each counts for less than the one before."""


def signs(text: str) -> dict[str, float]:
    """The sizes set how readily the fitting trusts each sort of sign: a kind of word more than a single word."""
    said = stems(text)
    distinct = set(said)
    each = 1 / math.sqrt(len(distinct) + 1)
    found = dict.fromkeys([*said, *map(" ".join, pairwise(["^", *said]))], each)
    found |= {f"#{kind}": 2 * each * len(distinct & own) for kind, own in _STEMS.items()}
    found |= {f"#{name}": 0.5 for name, shape in _SHAPES.items() if shape.search(text)}
    return found | {"#length": math.log(len(distinct) + 1) / 2, "#constant": 1.0}


@dataclass(frozen=True)
class Scorer:
    order: dict[str, float]
    """What each measure adds to a passage's strength. Differences of strength are log odds between rivals."""
    scale: tuple[float, float]
    """The slope and intercept from strength to the log odds of being relevant."""
    gate: dict[str, float]
    """From the best passage's measures to the log odds that the store has something for the prompt."""
    opens_at: float
    """The chance that the store has something, below which nothing is served."""
    serves_at: float
    """The chance that a record is that something, below which it is not served."""

    def strength(self, evidence: Evidence) -> float:
        return weigh(self.order, evidence.measures) - _PER_PASSAGE * math.log1p(evidence.passage.position)

    def odds(self, strength: float) -> float:
        return self.scale[0] * strength + self.scale[1]


@dataclass(frozen=True)
class Weights:
    meaning: Scorer
    words: Scorer
    """For a passage without a vector, or a prompt that the model cannot read."""
    search: Scorer
    """Takes the place of `meaning` where a person reads down a list, and the first hit need not stand alone."""
    routine: list[float]
    """From a prompt's vector to the log odds that it is small talk, trivia or a cosmetic edit."""
    wording: dict[str, float]
    """What each sign in its wording adds to those odds."""
    model: str
    """The model whose vectors `routine` takes."""

    def scorer(self, evidence: Evidence) -> Scorer:
        return self.meaning if evidence.by_meaning else self.words

    def odds(self, evidence: Evidence) -> float:
        scorer = self.scorer(evidence)
        return scorer.odds(scorer.strength(evidence))

    def routineness(self, model: str, probe: Probe) -> float:
        if probe.encoding is None or self.model not in model or len(probe.encoding.vector) != len(self.routine):
            return 0.0
        worded = sum(self.wording.get(sign, 0) * size for sign, size in signs(probe.text).items())
        return min(max(float(probe.encoding.vector @ np.array(self.routine)) + worded, _ROUTINE[0]), _ROUTINE[1])


@cache
def fitted() -> Weights:
    found = json.loads(files(__package__).joinpath("weights.json").read_text("utf-8"))
    meaning, words, search = (Scorer(**found[name]) for name in ("meaning", "words", "search"))
    return Weights(meaning, words, search, found["routine"], found["wording"], found["model"])


def weigh(weights: Mapping[str, float], measures: Mapping[str, float]) -> float:
    return sum(weight * measures[name] for name, weight in weights.items())


def chance(odds: float) -> float:
    return 1 / (1 + math.exp(min(-odds, 500)))


def best_of_each(found: Iterable[Evidence], weights: Weights) -> list[Evidence]:
    """Each record's best passage, best first."""
    best: dict[int | Record, Evidence] = {}
    for evidence in sorted(found, key=weights.odds, reverse=True):
        best.setdefault(evidence.passage.owner, evidence)
    return list(best.values())


def hit(view: View, probe: Probe, evidence: Evidence, score: float) -> Hit:
    owner = evidence.passage.owner
    record, source = view.record(owner) if isinstance(owner, int) else (owner, STORE)
    similarity = evidence.measures.get("cosine", evidence.measures.get("share", 0.0))
    words = tuple(dict.fromkeys(probe.said[term] for term in evidence.shared))
    similarity, position = min(max(similarity, 0), 1), evidence.passage.position
    return Hit(record=record, score=score, similarity=similarity, words=words, passage=position, source=source)


def distinct(hits: Iterable[Hit]) -> list[Hit]:
    """Best first, and each record once, in the latest version seen."""
    best: dict[tuple[str, str], Hit] = {}
    for one in sorted(hits, key=lambda one: (-one.record.version, -one.score)):
        best.setdefault((one.source, one.record.id), one)
    return sorted(best.values(), key=lambda one: -one.score)
