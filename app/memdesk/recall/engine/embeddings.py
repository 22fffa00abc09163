"""Text to vectors, with a local ONNX model."""

import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from memdesk.model.errors import MemdeskError
from memdesk.model.text import one_line, storable
from memdesk.recall.engine.models import TOKENIZER, WEIGHTS

Floats = NDArray[np.float32]

MAX_TOKENS = 256


class Embedder:
    """Safe to share between threads. It runs on the caller's thread alone, so nothing spins while it is idle."""

    def __init__(self, folder: Path) -> None:
        import onnxruntime
        import tokenizers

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
            self.size = int(self.tokens("ready").shape[1])
        except Exception as error:  # Both libraries raise plain Exception or its direct children.
            raise MemdeskError(
                f"Cannot load the model in {folder}: {one_line(str(error))} Delete that folder and run `memdesk index`."
            ) from error

    def embed(self, texts: Sequence[str]) -> Floats:
        """A unit row for each text."""
        rows = np.array([self.tokens(text).mean(axis=0) for text in texts], np.float32)
        return unit(rows.reshape(len(texts), self.size))

    def tokens(self, text: str, limit: int = MAX_TOKENS) -> Floats:
        """A row for each token. Texts run singly: a quantized model scales by its batch, which would move vectors."""
        ids = self._tokenizer.encode(storable(text[: limit * 8]), padding=None, truncation=None).ids
        row = np.array([ids[:-1][: limit - 1] + ids[-1:]], np.int64)
        feed = {"input_ids": row, "attention_mask": np.ones_like(row), "token_type_ids": np.zeros_like(row)}
        found: Floats = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        return found


def unit(rows: Floats) -> Floats:
    scaled: Floats = rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), np.float32(1e-9))
    return scaled


def _checksum(path: Path) -> int:
    value = 0
    with path.open("rb") as file:
        while block := file.read(1 << 16):
            value = zlib.crc32(block, value)
    return value
