"""Text to vectors, with a local ONNX model."""

import math
import os
import unicodedata
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from memdesk.model.errors import MemdeskError
from memdesk.model.text import one_line, storable
from memdesk.recall.engine.models import TOKENIZER, WEIGHTS
from memdesk.recall.engine.vocabulary import STOP_WORDS
from memdesk.recall.engine.words import is_foreign

Floats = NDArray[np.float32]

MAX_TOKENS = 256

_FIRST_WORD = 1900
"""Before it, BERT's vocabulary has marks and single characters."""


@dataclass(frozen=True, slots=True)
class Encoding:
    vector: Floats
    words: tuple[str, ...]
    """Those that carry meaning. There is at least one."""
    word_vectors: Floats
    """A unit row for each word, as it is meant in this text."""


class Embedder:
    """Safe to share between threads. It runs on the caller's thread alone, so nothing spins while it is idle."""

    def __init__(self, folder: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Or the runtime makes a device id and reports its use to Microsoft.
        import onnxruntime
        import tokenizers

        self.vector = lru_cache(1024)(lambda text: self.encode(text).vector)
        """Remembered, because review compares the same lessons again and again."""
        tokenizers.set_max_threads(1)
        weights = next((folder / name for name in WEIGHTS if (folder / name).is_file()), folder / WEIGHTS[-1])
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = False
        options.log_severity_level = 4
        try:
            self.name = f"{folder.name}@{_checksum(weights):08x}"
            self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / TOKENIZER)).compile()
            self._session = onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])
            self._inputs = [given.name for given in self._session.get_inputs()]
            self._multilingual = self._tokenizer.get_vocab_size() > 100_000
            self.size = len(self.encode("ready").vector)
        except Exception as error:  # Both libraries raise plain Exception or its direct children.
            raise MemdeskError(
                f"Cannot load the model in {folder}: {one_line(str(error))} Delete that folder and run `memdesk index`."
            ) from error

    def embed(self, texts: Sequence[str]) -> Floats:
        """A unit row for each text."""
        return np.array(list(map(self.vector, texts)), np.float32).reshape(len(texts), self.size)

    def encode(self, text: str, limit: int = MAX_TOKENS) -> Encoding:
        """Texts run singly: a quantized model scales by its whole batch, which would move each text's vector."""
        ids = self._ids(text[: limit * 8])
        ids = ids[:-1][: limit - 1] + ids[-1:]
        row = np.array([ids], np.int64)
        feed = {"input_ids": row, "attention_mask": np.ones_like(row), "token_type_ids": np.zeros_like(row)}
        states = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        words: list[str] = []
        starts = []
        for at, token in enumerate(self._tokenizer.id_to_token(number) or "" for number in ids):
            if words and token.startswith("##"):
                words[-1] += token[2:]
            else:
                words.append(token.lstrip("▁Ġ").lower())
                starts.append(at)
        kept = [at for at, word in enumerate(words) if word.isalnum() and word not in STOP_WORDS] or [0]
        word_vectors = unit(np.add.reduceat(states, starts)[kept])
        return Encoding(unit(states.mean(axis=0)), tuple(words[at] for at in kept), word_vectors)

    def reads(self, text: str) -> bool:
        """Whether its vector means much. To a model of English, all texts in another language look alike."""
        return self._multilingual or not is_foreign(text)

    def rarity(self, word: str) -> float:
        """From 0.1 for an everyday word to 1. A vocabulary lists words by frequency, and splits those it lacks."""
        ids = self._ids(word)[1:-1]
        if len(ids) != 1:
            return 1.0
        return min(max(math.log(max(ids[0] - _FIRST_WORD, 1) / 50) / math.log(600), 0.1), 1.0)

    def _ids(self, text: str) -> list[int]:
        return list(
            self._tokenizer.encode(unicodedata.normalize("NFKC", storable(text)), padding=None, truncation=None).ids
        )


def unit(rows: Floats) -> Floats:
    scaled: Floats = rows / np.sqrt(np.einsum("...k,...k->...", rows, rows) + np.float32(1e-12))[..., None]
    return scaled


def _checksum(path: Path) -> int:
    value = 0
    with path.open("rb") as file:
        while block := file.read(1 << 16):
            value = zlib.crc32(block, value)
    return value
