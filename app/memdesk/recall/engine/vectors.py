"""Vectors as the index keeps them: a byte for each dimension, and a bit for a first, rough pass.

Products use `einsum`, which runs on the calling thread. BLAS would wake a pool of threads that then spin.
"""

import numpy as np
from numpy.typing import NDArray

from memdesk.recall.engine.embeddings import Floats, unit

Bytes = NDArray[np.int8]
Bits = NDArray[np.uint64]


def quantize(rows: Floats) -> Bytes:
    peak = np.maximum(np.abs(rows).max(axis=-1, keepdims=True), 1e-9)
    scaled: Bytes = np.rint(rows * (127 / peak)).astype(np.int8)
    return scaled


def restore(rows: Bytes) -> Floats:
    return unit(rows.astype(np.float32))


def cosines(left: Floats, right: Floats) -> Floats:
    """Every unit row of `left` against every one of `right`."""
    found: Floats = np.einsum("ik,jk->ij", left, right)
    return found


def signs(rows: Bytes | Floats) -> Bits:
    """A column for each row, because the search runs along one word of all the rows at a time."""
    packed = np.packbits(rows > 0, axis=1)
    words = np.zeros((len(rows), -(-packed.shape[1] // 8) * 8), np.uint8)
    words[:, : packed.shape[1]] = packed
    return words.view(np.uint64).T


def distances(columns: Bits, vector: Floats) -> NDArray[np.uint16]:
    """In how many signs each column differs from `vector`."""
    total = np.zeros(columns.shape[1], np.uint16)
    for words, word in zip(columns, signs(vector[None])[:, 0], strict=True):
        total += np.bitwise_count(words ^ word)
    return total
