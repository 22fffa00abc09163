"""Changing config.toml, and keeping its owner's comments and order."""

from collections.abc import Mapping

import tomlkit
from tomlkit.exceptions import TOMLKitError

from memdesk.config.caller import Caller
from memdesk.config.loading import config_path, field_of, parse_saved, read_config
from memdesk.db.files import write_atomically
from memdesk.db.locks import hold
from memdesk.model.errors import MemdeskError

_REFUSED = "Nothing was saved"


def save_settings(caller: Caller, changes: Mapping[str, object]) -> None:
    """None takes a setting out, back to its default. Nothing is written unless every value is valid."""
    path = config_path(caller)
    with hold(caller.home / "run" / "config.lock", 10):
        try:
            document = tomlkit.parse(read_config(caller))
        except TOMLKitError as error:
            raise MemdeskError(f"{path} is not valid TOML: {error}. Mend that line.") from None
        for key, raw in changes.items():
            if raw is not None:
                value = parse_saved(key, raw, _REFUSED)
                document[key] = list(value) if isinstance(value, tuple) else value
            elif document.pop(key, None) is None:
                field_of(key, _REFUSED)
        write_atomically(path, tomlkit.dumps(document).encode())
