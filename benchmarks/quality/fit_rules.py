#!/usr/bin/env python3
"""Fits the weights of the `rules` distiller to the model-labelled remarks in capture-sets/remarks/.

Prints the accuracy of each model in ten-fold cross-validation, and writes weights.json into the package.
"""

import json
import os
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from memdesk.capture.distillers.rules import classifier
from memdesk.search.embeddings import Embedder, fetch_model, model_folder

MODEL = "Xenova/all-MiniLM-L6-v2"
REMARKS = Path(__file__).parent / "capture-sets" / "remarks"
PENALTY = 1.0
VECTOR_SCALE = 3.0
FOLDS = 10


def load_embedder() -> Embedder:
    with tempfile.TemporaryDirectory() as scratch:
        fetch_model(MODEL, Path(scratch), os.environ)
        return Embedder(model_folder(MODEL, Path(scratch)))


def fit(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Ridge logistic regression by Newton's method, in the dual form as there are fewer rows than columns."""
    kernel, dual = rows @ rows.T, np.zeros(len(rows))
    for _ in range(8):
        chance = 1 / (1 + np.exp(-kernel @ dual))
        curve = (chance * (1 - chance))[:, None] * kernel + PENALTY * np.eye(len(rows))
        dual -= np.linalg.solve(curve, chance - labels + PENALTY * dual)
    return rows.T @ dual


def accuracy(rows: np.ndarray, labels: np.ndarray) -> float:
    """Each fold takes one unbroken run of each file, because neighbouring lines are alike."""
    folds = np.concatenate([np.arange(size) * FOLDS // size for size in (int(labels.sum()), int((1 - labels).sum()))])
    right = 0
    for fold in range(FOLDS):
        held = folds == fold
        right += ((rows[held] @ fit(rows[~held], labels[~held]) > 0) == labels[held]).sum()
    return round(float(right / len(rows)), 3)


def models(speaker: str, embedder: Embedder) -> dict[str, object]:
    lessons, others = (
        (REMARKS / f"{speaker}-{name}.txt").read_text("utf-8").splitlines() for name in ("lessons", "others")
    )
    texts, labels = lessons + others, np.array([1.0] * len(lessons) + [0.0] * len(others))
    found = [classifier.features(text) for text in texts]
    names = sorted(name for name, count in Counter(name for row in found for name in row).items() if count >= 3)
    wording = np.array([[row.get(name, 0.0) for name in names] for row in found])
    both = np.hstack([wording, embedder.embed(texts) * VECTOR_SCALE])
    print(speaker, len(texts), "remarks; wording alone", accuracy(wording, labels), "joint", accuracy(both, labels))
    alone, joint = fit(wording, labels), fit(both, labels)
    return {
        "alone": dict(zip(names, alone.round(2).tolist(), strict=True)),
        "joint": dict(zip(names, joint.round(2).tolist(), strict=False)),
        "vector": (joint[len(names) :] * VECTOR_SCALE).round(2).tolist(),
    }


if __name__ == "__main__":
    embedder = load_embedder()
    weights = {speaker: models(speaker, embedder) for speaker in ("user", "agent")}
    probe = embedder.embed([classifier.PROBE])[0].astype(float).round(3).tolist()
    text = json.dumps(weights | {"probe": probe}, separators=(",", ":"))
    Path(classifier.__file__).with_name("weights.json").write_text(text + "\n", "utf-8")
