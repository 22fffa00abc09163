import shutil
import socket
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement

from memdesk.config.settings import Settings
from memdesk.model.errors import MemdeskError
from memdesk.search.embeddings import Embedder, fetch_model, model_folder

NAME = "someone/tiny"


def test_a_model_is_copied_from_the_local_cache_for_its_owner_alone(tmp_path):
    cached, commit = tmp_path / "hub" / "models--someone--tiny", "a" * 40
    files = {"tokenizer.json": "{}", "onnx/model_quantized.onnx": "weights"}
    for name, text in {"refs/main": commit, **{f"snapshots/{commit}/{k}": v for k, v in files.items()}}.items():
        (cached / name).parent.mkdir(parents=True, exist_ok=True)
        (cached / name).write_text(text)
    models = tmp_path / "models"
    assert model_folder(NAME, models) is None
    fetch_model(NAME, models, {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"})
    assert (model_folder(NAME, models) / "model.onnx").read_text() == "weights"
    assert {path.stat().st_mode & 0o077 for path in models.rglob("*")} == {0}


def test_the_default_model_is_not_taken_from_a_later_commit(tmp_path):
    name, commit = Settings().embedding_model, "a" * 40
    cached = tmp_path / "hub" / f"models--{name.replace('/', '--')}"
    for file in ("refs/main", f"snapshots/{commit}/tokenizer.json", f"snapshots/{commit}/onnx/model_quantized.onnx"):
        (cached / file).parent.mkdir(parents=True, exist_ok=True)
        (cached / file).write_text(commit)
    with pytest.raises(MemdeskError, match="HF_HUB_OFFLINE"):
        fetch_model(name, tmp_path / "models", {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"})


@pytest.mark.parametrize(
    ("system", "machine", "release", "python", "required"),
    [
        ("linux", "x86_64", "6.8.0-22.generic", "3.14", True),
        ("linux", "armv7l", "6.1.0", "3.12", False),
        ("win32", "AMD64", "11", "3.14", True),
        ("darwin", "arm64", "23.1.0", "3.14", True),
        ("darwin", "arm64", "22.6.0", "3.14", False),
        ("darwin", "arm64", "22.6.0", "3.13", True),
        ("darwin", "x86_64", "24.0.0", "3.14", False),
        ("darwin", "x86_64", "24.0.0", "3.13", True),
        ("darwin", "x86_64", "21.6.0", "3.13", False),
    ],
)
def test_onnxruntime_is_required_only_where_it_has_a_build(system, machine, release, python, required):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    there = {"sys_platform": system, "platform_machine": machine, "platform_release": release, "python_version": python}
    wanted = [one for one in map(Requirement, project["dependencies"]) if one.name == "onnxruntime"]
    assert any(one.marker.evaluate(there) for one in wanted) == required


def test_without_onnxruntime_everything_works_by_keywords(user, monkeypatch, play_session):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    user.run("remember", "Helm upgrades in staging need --atomic.")
    assert user.json("index") == {"records": 1, "embeddings": False}
    assert "--atomic" in user.run("search", "helm").out
    play_session("Add lodash", "Always use pnpm in this repo, never npm.")
    assert (len(user.pending()), user.faults()) == (1, [])
    [check] = [one for one in user.json("doctor", check=False)["checks"] if one["check"] == "model"]
    assert (check["state"], "onnxruntime" in check["detail"]) == ("warning", True)


def test_a_model_that_cannot_be_had_says_why_and_leaves_nothing(tmp_path):
    models, env = tmp_path / "models", {"HF_HOME": str(tmp_path)}
    with pytest.raises(MemdeskError, match="HF_HUB_OFFLINE"):
        fetch_model(NAME, models, env | {"HF_HUB_OFFLINE": "1"})
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(MemdeskError, match="Cannot fetch"):
            fetch_model(NAME, models, env | {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"})
    with pytest.raises(MemdeskError, match="has no tokenizer"):
        fetch_model(str(tmp_path), models, env)
    assert list(models.iterdir()) == []


@pytest.mark.parametrize("name", ["model.onnx", "tokenizer.json"])
def test_a_damaged_model_names_its_folder(model_path, tmp_path, name):
    folder = shutil.copytree(model_path, tmp_path / "broken")
    (folder / name).write_text("cut short")
    with pytest.raises(MemdeskError, match="broken"):
        Embedder(folder)


def test_a_vector_does_not_depend_on_its_batch(embedder):
    rows = embedder.embed(["deploy from main", "", "word " * 9999, "\ud800"])
    assert np.allclose(np.linalg.norm(rows, axis=1), 1)
    assert np.array_equal(rows[0], embedder.embed(["deploy from main"])[0])
    assert embedder.embed([]).shape == (0, rows.shape[1])
