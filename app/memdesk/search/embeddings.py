"""Text to vectors, with a local ONNX model."""

import importlib.util
import math
import os
import re
import shutil
import tempfile
import unicodedata
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from memdesk.db.files import make_private_folder, write_atomically
from memdesk.model.errors import MemdeskError, UnavailableError
from memdesk.text.strings import one_line, storable
from memdesk.text.words import STOP_WORDS, is_foreign

Floats = NDArray[np.float32]
Bytes = NDArray[np.int8]
Bits = NDArray[np.uint64]
Packed = tuple[bytes, bytes]
"""A passage's vector, and the signs of the vectors of its words."""

MAX_TOKENS = 256
WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
TOKENIZER = "tokenizer.json"

_FIRST_WORD = 1900
"""Below this id, BERT's vocabulary has only marks and single characters."""
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_HUB_TIMEOUT = 5
_REVISIONS = {"Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9"}
"""Recall and the rules were fitted to the vectors of this commit of the default model."""
_ONE_THREAD = 250_000
"""OpenBLAS does a product of up to this many multiplications on the calling thread."""


@dataclass(frozen=True, slots=True)
class Encoding:
    vector: Floats
    words: tuple[str, ...]
    """The words that carry meaning. There is at least one."""
    word_vectors: Floats
    """A unit row for each word, as it is meant in this text."""


class Embedder:
    """Safe to share between threads. It runs on the caller's thread alone, so nothing spins while it is idle."""

    def __init__(self, folder: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Or the runtime makes a device id and reports its use to Microsoft.
        try:
            import onnxruntime
        except ImportError as error:
            raise UnavailableError(
                f"Cannot load onnxruntime, so recall uses keywords alone: {one_line(str(error))}. Reinstall memdesk."
            ) from error
        import tokenizers

        self.vector = lru_cache(1024)(lambda text: self.encode(text).vector)
        """Cached, because review compares the same lessons again and again."""
        tokenizers.set_max_threads(1)
        weights = next((folder / name for name in WEIGHTS if (folder / name).is_file()), folder / WEIGHTS[-1])
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = options.enable_cpu_mem_arena = False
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
        """Return a unit vector for each text."""
        return np.array(list(map(self.vector, texts)), np.float32).reshape(len(texts), self.size)

    def encode(self, text: str, limit: int = MAX_TOKENS) -> Encoding:
        """Encode one text. There are no batches, because a quantized model's vectors would depend on the batch."""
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
        """Say whether the model knows the text's language. To an English model, all other texts look alike."""
        return self._multilingual or not is_foreign(text)

    def rarity(self, word: str) -> float:
        """Rate a word from 0.1 (everyday) to 1. A vocabulary lists words by frequency, and splits those it lacks."""
        ids = self._ids(word)[1:-1]
        if len(ids) != 1:
            return 1.0
        return min(max(math.log(max(ids[0] - _FIRST_WORD, 1) / 50) / math.log(600), 0.1), 1.0)

    def _ids(self, text: str) -> list[int]:
        normalized = unicodedata.normalize("NFKC", storable(text))
        return list(self._tokenizer.encode(normalized, padding=None, truncation=None).ids)


def unit(rows: Floats | Bytes) -> Floats:
    rows = rows.astype(np.float32, copy=False)
    return np.asarray(rows / np.sqrt(np.einsum("...k,...k->...", rows, rows) + np.float32(1e-12))[..., None])


def has_runtime() -> bool:
    """Say whether onnxruntime is installed. It has no build for some systems, and there no model is used."""
    with suppress(ImportError):
        return importlib.util.find_spec("onnxruntime") is not None
    return False


def model_folder(name: str, models: Path) -> Path | None:
    """Return the folder of a model, if it is ready to load. `name` is a Hugging Face `owner/model`, or a folder."""
    folder = models / name.replace("/", "--") if _HUB_NAME.fullmatch(name) else Path(name).expanduser()
    return folder if (folder / TOKENIZER).is_file() and has_runtime() else None


def fetch_model(name: str, models: Path, env: Mapping[str, str]) -> None:
    """Copy a model from the hub's local cache, or else from the hub, to `models`. It arrives whole or not at all."""
    if model_folder(name, models) or not has_runtime():
        return
    if not _HUB_NAME.fullmatch(name):
        raise MemdeskError(f"The model folder {name} has no {TOKENIZER}. Name a folder that has one, or owner/model.")
    target = models / name.replace("/", "--")
    try:
        with tempfile.TemporaryDirectory(dir=make_private_folder(models), prefix=".fetch-") as scratch:
            draft = Path(scratch, "model")
            write_atomically(draft / "model.onnx", _hub_file(name, WEIGHTS[:2], env).read_bytes())
            write_atomically(draft / TOKENIZER, _hub_file(name, (TOKENIZER,), env).read_bytes())
            if not model_folder(name, models):
                shutil.rmtree(target, ignore_errors=True)
                os.rename(draft, target)
    except OSError as error:
        if not model_folder(name, models):
            raise MemdeskError(f"Cannot save the model {name}: {error}. Check the disk, then try again.") from error


def pack(encoding: Encoding) -> Packed:
    whole = np.rint(encoding.vector * (127 / max(np.abs(encoding.vector).max(), 1e-9))).astype(np.int8)
    return whole.tobytes(), np.packbits(encoding.word_vectors > 0, axis=1).tobytes()


def word_cosines(packed: bytes, words: Floats) -> Floats:
    """Estimate the cosine of each word whose signs are in `packed` with each row of `words`."""
    size = words.shape[1]
    rows = np.frombuffer(packed, np.uint8).reshape(-1, -(-size // 8))
    step = max(_ONE_THREAD // words.size, 1)
    blocks = (np.unpackbits(rows[at : at + step], axis=1, count=size) for at in range(0, len(rows), step))
    across = np.ascontiguousarray(words.T)
    ones = np.concatenate([block.astype(np.float32) @ across for block in blocks])
    # Signs keep sqrt(2 / pi) of a cosine.
    return np.asarray((2 * ones - words.sum(axis=1)) / np.float32((size * 2 / np.pi) ** 0.5))


def cosines(rows: Floats, vector: Floats) -> Floats:
    return np.asarray(np.einsum("ik,k->i", rows, vector))


def byte_cosines(rows: Bytes, vector: Floats) -> Floats:
    wide = rows.astype(np.float32)
    return np.asarray(cosines(wide, vector) / np.sqrt(np.einsum("ik,ik->i", wide, wide) + 1))


def signs(rows: Bytes | Floats) -> Bits:
    """Pack the signs of each row into a column, because the search compares one 64-bit word of all rows at once."""
    packed = np.packbits(rows > 0, axis=1)
    words = np.zeros((len(rows), -(-packed.shape[1] // 8) * 8), np.uint8)
    words[:, : packed.shape[1]] = packed
    return words.view(np.uint64).T


def distances(columns: Bits, vector: Floats) -> NDArray[np.uint16]:
    """Count the signs in which each column differs from `vector`."""
    total = np.zeros(columns.shape[1], np.uint16)
    for words, word in zip(columns, signs(vector[None])[:, 0], strict=True):
        total += np.bitwise_count(words ^ word)
    return total


def _checksum(path: Path) -> int:
    value = 0
    with path.open("rb") as file:
        while block := file.read(1 << 16):
            value = zlib.crc32(block, value)
    return value


def _hub_file(name: str, choices: tuple[str, ...], env: Mapping[str, str]) -> Path:
    """Fetch the first of `choices` that the model has."""
    import huggingface_hub as hub
    from huggingface_hub.errors import EntryNotFoundError

    cache, revision = _hub_cache(env), _REVISIONS.get(name)
    for file in choices:
        if isinstance(found := hub.try_to_load_from_cache(name, file, cache_dir=cache, revision=revision), str):
            return Path(found)
    if env.get("HF_HUB_OFFLINE", "").lower() in ("1", "on", "yes", "true"):
        raise UnavailableError(f"The model {name} is not in {cache} and HF_HUB_OFFLINE is set. Unset it to fetch it.")
    endpoint, token = env.get("HF_ENDPOINT") or "https://huggingface.co", env.get("HF_TOKEN") or False
    for file in choices:
        try:
            # A download retries a dead connection for a long time; this one request fails at once.
            url = hub.hf_hub_url(name, file, revision=revision, endpoint=endpoint)
            hub.get_hf_file_metadata(url, token=token, timeout=_HUB_TIMEOUT)
            return Path(
                hub.hf_hub_download(name, file, revision=revision, cache_dir=cache, endpoint=endpoint, token=token)
            )
        except EntryNotFoundError:
            continue
        except Exception as error:  # The hub passes on the errors of whichever HTTP library its version uses.
            raise UnavailableError(
                f"Cannot fetch the model {name}: {one_line(str(error) or type(error).__name__).rstrip('.')}. "
                "Check the name and the network, then run `memdesk index`."
            ) from error
    raise MemdeskError(f"The model {name} has no {choices[0]}. Name a model that is published in ONNX form.")


def _hub_cache(env: Mapping[str, str]) -> Path:
    caches = env.get("XDG_CACHE_HOME") or Path(env.get("HOME") or Path.home(), ".cache")
    home = env.get("HF_HOME") or Path(caches, "huggingface")
    return Path(env.get("HF_HUB_CACHE") or Path(home, "hub")).expanduser()
