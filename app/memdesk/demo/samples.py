"""The demo's made-up projects, records and conversations."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any


@cache
def samples() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("samples.toml").read_text("utf-8"))
