"""Weighs the signs that a remark is a lesson. `benchmarks/quality/fit_rules.py` fits the weights."""

import json
import math
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

Signals = Mapping[str, float]
"""Each is above zero where it speaks for a lesson, and below where it speaks against one."""
Weights = Mapping[str, float]
"""One for each signal, and the `threshold`."""


@cache
def fitted() -> Mapping[str, Weights]:
    """The weights for the `user` and for the `agent`."""
    weights: dict[str, Weights] = json.loads(files(__package__).joinpath("weights.json").read_text("utf-8"))
    return weights


def margin(signals: Signals, weights: Weights) -> float:
    """Log odds over the threshold: a remark is proposed from zero up."""
    return sum(value * weights[name] for name, value in signals.items()) - weights["threshold"]


def length(text: str) -> float:
    """A lesson takes some words to state, but past two lines more words say nothing."""
    return math.log(min(max(len(text), 30), 180) / 100)
