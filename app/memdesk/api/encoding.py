"""Converting requests and their results to and from the plain values that cross the service's socket."""

from pathlib import Path
from typing import Any

import msgspec


def encode(value: object) -> Any:
    """Reduce a value to the built-in types that `marshal` takes. JSON would refuse a lone surrogate in a path."""
    return msgspec.to_builtins(value, builtin_types=(bytes,), enc_hook=_encode_other)


def decode(value: object, kind: Any) -> Any:
    return msgspec.convert(value, kind, builtin_types=(bytes,), dec_hook=lambda path_type, text: path_type(text))


def _encode_other(value: Any) -> object:
    """Encode a path or a numpy number."""
    return str(value) if isinstance(value, Path) else value.item()
