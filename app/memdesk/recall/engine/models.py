"""Where embedding models are kept, and fetching one. Importing this is cheap."""

import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from memdesk.db.files import private_folder, write_atomically
from memdesk.model.errors import MemdeskError, UnavailableError
from memdesk.model.text import one_line

WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
TOKENIZER = "tokenizer.json"

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_ANSWER_SECONDS = 5


def model_folder(name: str, models: Path) -> Path | None:
    """The folder of a model that is ready to load. `name` is `owner/model` on the Hugging Face hub, or a folder."""
    folder = models / name.replace("/", "--") if _HUB_NAME.fullmatch(name) else Path(name).expanduser()
    return folder if (folder / TOKENIZER).is_file() else None


def fetch_model(name: str, models: Path, env: Mapping[str, str]) -> None:
    """Copy a model from the hub's local cache, or else from the hub, to `models`. It arrives whole or not at all."""
    if model_folder(name, models):
        return
    if not _HUB_NAME.fullmatch(name):
        raise MemdeskError(f"The model folder {name} has no {TOKENIZER}. Name a folder that has one, or owner/model.")
    target = models / name.replace("/", "--")
    try:
        with tempfile.TemporaryDirectory(dir=private_folder(models), prefix=".fetch-") as scratch:
            draft = Path(scratch, "model")
            write_atomically(draft / "model.onnx", _hub_file(name, WEIGHTS[:2], env).read_bytes())
            write_atomically(draft / TOKENIZER, _hub_file(name, (TOKENIZER,), env).read_bytes())
            if not model_folder(name, models):
                shutil.rmtree(target, ignore_errors=True)
                os.rename(draft, target)
    except OSError as error:
        if not model_folder(name, models):
            raise MemdeskError(f"Cannot save the model {name}: {error}. Check the disk, then try again.") from error


def _hub_file(name: str, choices: tuple[str, ...], env: Mapping[str, str]) -> Path:
    """The first of `choices` that the model has."""
    import huggingface_hub as hub
    from huggingface_hub.errors import EntryNotFoundError

    cache = _hub_cache(env)
    for file in choices:
        if isinstance(found := hub.try_to_load_from_cache(name, file, cache_dir=cache), str):
            return Path(found)
    if env.get("HF_HUB_OFFLINE", "").lower() in ("1", "on", "yes", "true"):
        raise UnavailableError(f"The model {name} is not in {cache} and HF_HUB_OFFLINE is set. Unset it to fetch it.")
    endpoint, token = env.get("HF_ENDPOINT") or "https://huggingface.co", env.get("HF_TOKEN") or False
    for file in choices:
        try:
            # A download retries a dead connection for a long time; this one request fails at once.
            url = hub.hf_hub_url(name, file, endpoint=endpoint)
            hub.get_hf_file_metadata(url, token=token, timeout=_ANSWER_SECONDS)
            return Path(hub.hf_hub_download(name, file, cache_dir=cache, endpoint=endpoint, token=token))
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
