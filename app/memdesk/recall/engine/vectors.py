"""Vectors as the index keeps them: a byte for each dimension, and a bit for a first, rough pass.

Products use `einsum` or small blocks, to stay on the calling thread. A large one wakes BLAS's threads, which then spin.
"""

import numpy as np
from numpy.typing import NDArray

from memdesk.recall.engine.embeddings import Encoding, Floats, unit

Bytes = NDArray[np.int8]
Bits = NDArray[np.uint64]
Packed = tuple[bytes, bytes]
"""A passage's vector, and the signs of the vectors of its words."""

_ONE_THREAD = 250_000
"""OpenBLAS does a product of up to this many multiplications on the calling thread."""


def pack(encoding: Encoding) -> Packed:
    whole = np.rint(encoding.vector * (127 / max(np.abs(encoding.vector).max(), 1e-9))).astype(np.int8)
    return whole.tobytes(), np.packbits(encoding.word_vectors > 0, axis=1).tobytes()


def word_cosines(packed: bytes, words: Floats) -> Floats:
    """About the cosines of each word whose signs are in `packed` with each row of `words`."""
    size = words.shape[1]
    rows = np.frombuffer(packed, np.uint8).reshape(-1, -(-size // 8))
    step = max(_ONE_THREAD // words.size, 1)
    blocks = (np.unpackbits(rows[at : at + step], axis=1, count=size) for at in range(0, len(rows), step))
    across = np.ascontiguousarray(words.T)
    ones = np.concatenate([block.astype(np.float32) @ across for block in blocks])
    # Signs keep sqrt(2 / pi) of a cosine.
    found: Floats = (2 * ones - words.sum(axis=1)) / np.float32((size * 2 / np.pi) ** 0.5)
    return found


def restore(rows: Bytes) -> Floats:
    return unit(rows.astype(np.float32))


def cosines(rows: Floats, vector: Floats) -> Floats:
    found: Floats = np.einsum("ik,k->i", rows, vector)
    return found


def byte_cosines(rows: Bytes, vector: Floats) -> Floats:
    wide = rows.astype(np.float32)
    found: Floats = cosines(wide, vector) / np.sqrt(np.einsum("ik,ik->i", wide, wide) + 1)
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
