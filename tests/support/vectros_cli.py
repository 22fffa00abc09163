"""A stand-in for the keyring commands of the `vectros` program."""

import os
import shlex


def install_cli(folder, active, keys, *, before=""):
    """Returns a PATH that has it. `before` is shell code that runs first. Calls are logged in `calls`."""
    folder.mkdir(exist_ok=True)
    cases = [f'"keyring show --format raw --alias {alias}") echo {key};;' for alias, key in keys.items()]
    if active:
        cases += [f'"keyring show --format raw") echo {keys[active]};;']
        cases += [f""""keyring list --json") echo '{{"active": "{active}"}}';;"""]
    log = shlex.quote(str(folder / "calls"))
    script = ["#!/bin/sh", f'echo "$*" >> {log}', before, 'case "$*" in', *cases, "*) exit 2;;", "esac"]
    (folder / "vectros").write_text("\n".join(script) + "\n")
    (folder / "vectros").chmod(0o755)
    return f"{folder}{os.pathsep}{os.defpath}"
