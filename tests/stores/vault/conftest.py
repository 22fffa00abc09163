import shutil
from contextlib import closing
from pathlib import Path

import pytest

from memdesk.stores.vault import open_vault

SAMPLES = Path(__file__).parents[2] / "samples" / "vaults"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "notes").mkdir()
    return tmp_path / "notes"


@pytest.fixture
def store(folder, tmp_path):
    with closing(open_vault(folder, tmp_path / "home")) as store:
        yield store


@pytest.fixture
def samples(folder):
    """Cortex's and Basic Memory's notes in one folder, as their shared default gives."""
    for name in ("cortex", "basic-memory"):
        shutil.copytree(SAMPLES / name, folder, dirs_exist_ok=True)
    return folder
