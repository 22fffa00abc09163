"""Signs in the wording of a prompt that it is a cosmetic edit, a look-up or trivia, or else real work.

The kinds of word carry what the fitting learns over to words that it never saw. It decides which way each sign points.
"""

import math
import re
from itertools import pairwise

from memdesk.recall.engine.words import stems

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


def signs(text: str) -> dict[str, float]:
    """The sizes set how readily the fitting trusts each sort of sign: a kind of word more than a single word."""
    said = stems(text)
    distinct = set(said)
    each = 1 / math.sqrt(len(distinct) + 1)
    found = dict.fromkeys([*said, *map(" ".join, pairwise(["^", *said]))], each)
    found |= {f"#{kind}": 2 * each * len(distinct & own) for kind, own in _STEMS.items()}
    found |= {f"#{name}": 0.5 for name, shape in _SHAPES.items() if shape.search(text)}
    return found | {"#length": math.log(len(distinct) + 1) / 2, "#constant": 1.0}
