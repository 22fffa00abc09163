"""The model-labelled recall sets, and scoring them in process as `recall.py` does through the hooks."""

import json
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

from memdesk.model.records import Changes, Record
from memdesk.search.embeddings import Embedder, fetch_model, model_folder
from memdesk.search.index import STORE, Index
from memdesk.search.query import Query

SETS = Path(__file__).parent / "recall_sets"
MODEL = "Xenova/all-MiniLM-L6-v2"


@dataclass(frozen=True)
class Case:
    type: str
    queries: tuple[Query, ...]
    """One for each prompt of the conversation. The last is scored."""
    relevant: frozenset[str]


def lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]


def records_of(name: str) -> list[Record]:
    found = (Record(**line) for line in lines(SETS / name / "memories.jsonl"))
    return [replace(record, id=f"{name}-{record.id}") for record in found]


def cases_of(name: str) -> list[Case]:
    cases = []
    for line in lines(SETS / name / "prompts.jsonl"):
        said = [turn["text"] for turn in line["previous"]] + [line["prompt"]]
        queries = tuple(Query(said[at], "\n".join(said[max(at - 2, 0) : at])) for at in range(0, len(said), 2))
        cases.append(Case(line["type"], queries, frozenset(f"{name}-{one}" for one in line["relevant"])))
    return cases


def remembering_embedder(env: dict[str, str]) -> Embedder:
    """The default model, which runs once for each text however many stores hold it."""
    with tempfile.TemporaryDirectory() as models:
        fetch_model(MODEL, Path(models), env)
        embedder = Embedder(model_folder(MODEL, Path(models)) or Path(models))
    embedder.encode = cache(embedder.encode)  # type: ignore[method-assign]
    return embedder


@contextmanager
def indexed(records: Iterable[Record], embedder: Embedder | None) -> Iterator[Index]:
    with tempfile.TemporaryDirectory() as folder:
        index = Index(Path(folder, "index.db"), embedder)
        index.apply(STORE, Changes(records=tuple(records)))
        index.embed_pending(index.waiting())
        yield index
        index.close()


def score(cases: Iterable[Case], serve: Callable[[Query], set[str]]) -> dict[str, float]:
    outcomes: dict[str, list[bool]] = defaultdict(list)
    for case in cases:
        *before, last = map(serve, case.queries)
        earlier = set[str]().union(*before)
        injected = last - earlier
        right = bool(case.relevant & (earlier | injected)) if case.relevant else not injected
        outcomes["hit" if case.relevant else "quiet"].append(right)
        outcomes[f"type.{case.type}"].append(right)
        outcomes["precision"] += [name in case.relevant for name in injected]
    return {"precision": 0.0} | {name: round(fmean(rights), 3) for name, rights in sorted(outcomes.items()) if rights}
