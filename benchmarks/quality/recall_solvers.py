"""The regressions that `fit_recall.py` needs."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def choose(groups: Sequence[tuple[Array, Array, float]], ridge: float) -> Array:
    """Weights under which a softmax over each group's rows falls on those marked right. Newton's method."""
    rows, right = (np.concatenate([group[part] for group in groups]) for part in (0, 1))
    sizes, counts = np.array([len(group[0]) for group in groups]), np.array([group[2] for group in groups])
    starts, owner = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(groups)), sizes)
    found, brake = np.zeros(rows.shape[1]), np.eye(rows.shape[1]) * ridge

    def shares(mass: Array) -> Array:
        return np.asarray(mass / np.add.reduceat(mass, starts)[owner])

    for _ in range(30):
        strength = rows @ found
        guess = shares(np.exp(strength - np.maximum.reduceat(strength, starts)[owner]))
        apart = rows - np.add.reduceat(rows * guess[:, None], starts)[owner]
        slope = rows.T @ ((guess - shares(guess * right)) * counts[owner]) + brake @ found
        step = np.linalg.solve((apart.T * guess * counts[owner]) @ apart + brake, slope)
        moved = np.abs(apart @ step).max()
        found -= step / max(moved / 6, 1)  # A full step from far away overshoots.
        if moved < 1e-3:
            break
    return found


def logistic(cases: Sequence[tuple[Sequence[float], bool, float]], ridge: float) -> Array:
    """A choice between a row and nothing."""
    return choose([(np.array([row, [0] * len(row)]), np.array([yes, not yes]), n) for row, yes, n in cases], ridge)


def wide_logistic(rows: Array, right: Array, ridge: float) -> Array:
    """For rows with more columns than there are rows, where the dual is the smaller problem."""
    alike, pull = rows @ rows.T, np.zeros(len(rows))
    for _ in range(6):
        odds = alike @ pull
        guess = 1 / (1 + np.exp(-odds))
        doubt = guess * (1 - guess) + 1e-6
        pull = np.linalg.solve(alike + np.diag(ridge / doubt), odds + (right - guess) / doubt)
    return rows.T @ pull
