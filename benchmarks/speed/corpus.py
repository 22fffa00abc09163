"""Made-up records and prompts in any number. Word frequencies follow Zipf's law, as real notes' do."""

import itertools
import random
from collections.abc import Iterator

_THINGS = """
invoice webhook migration cache worker queue session token schema index deploy pipeline container cluster tenant
ledger report export upload thumbnail router gateway scheduler retry timeout cursor snapshot replica shard bundle
manifest fixture coverage linter release rollback feature flag locale currency timezone template mailer dashboard
metric alert backup certificate proxy socket buffer parser compiler driver adapter registry
""".split()
_VERBS = [
    "validates",
    "drops",
    "rebuilds",
    "locks",
    "retries",
    "caches",
    "signs",
    "streams",
    "batches",
    "expires",
    "mounts",
    "encodes",
    "rotates",
    "skips",
]
_KINDS = ("fact", "decision", "convention", "gotcha", "fix", "constraint")
_SYLLABLES = """
ka lo mi ra ven tor si bel du nax pol fi gre sto ul zen
""".split()
_RARE = ["".join(parts) for parts in itertools.product(_SYLLABLES, repeat=4)]
random.Random(0).shuffle(_RARE)
_WORDS = _THINGS + _RARE[:30_000]
_WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(8, len(_WORDS) + 8)))


def _words(chance: random.Random, number: int) -> list[str]:
    return chance.choices(_WORDS, cum_weights=_WEIGHTS, k=number)


def records(size: int) -> Iterator[dict[str, object]]:
    chance = random.Random(1)
    for _ in range(size):
        a, b, c, d, e, f, g, h = _words(chance, 8)
        verb, other = chance.sample(_VERBS, 2)
        yield {
            "title": f"The {a} {b} {verb} every {c}",
            "body": (
                f"In src/{a}/{b}.py, `{b}_{c}` {verb} the {d} before the {e} is ready, so the {f} {other} twice. "
                f"Call it after the {g} has started, and never from the {h}. It once took {chance.randrange(2, 90)} "
                "minutes to find that out."
            ),
            "kind": chance.choice(_KINDS),
            "tags": [chance.choice(_THINGS)],
            "files": [f"src/{a}/{b}.py"],
        }


def prompts(size: int) -> Iterator[str]:
    """Endless, and no two alike. Every other one is about a record."""
    chance = random.Random(2)
    titles = [str(record["title"]).lower() for record in records(min(size, 500))] or ["the build"]
    for number in itertools.count():
        a, b, c = _words(chance, 3)
        if number % 2:
            yield f"it looks like {chance.choice(titles)}, can you work out why and fix it before the {a} runs"
        else:
            yield f"add a test for the {a} {b}, and rename the helper next to the {c} while you are there"
