#!/usr/bin/env python3
"""Counts the secrets that leak and the harmless lessons that change in each set of redaction-sets/.

A set has one model-labelled text a line, with ⏎ for a line break and ⇥ for a tab. Each secret stands «between these
marks», and a text without them is harmless. Every value is invented. `‹h32›` is filled with 32 random characters of the
alphabet `h` when the set is read, so that no file holds a token that a scanner would report.
"""

import argparse
import random
import re
import string
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from memdesk.redact.redaction import redact

SETS = Path(__file__).parent / "redaction-sets"
ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "b": string.ascii_letters + string.digits + "+/",
    "w": string.ascii_letters + string.digits + "-_",
    "s": string.ascii_letters + string.digits + "!@#%^&*",
    "l": string.ascii_lowercase + string.digits,
    "U": string.ascii_uppercase + string.digits,
    "B": string.ascii_uppercase + "234567",
    "h": "0123456789abcdef",
    "H": "0123456789ABCDEF",
    "d": string.digits,
    "p": "abcdefghijklmnop",
}
LEAK_LENGTH = 5


class Case(NamedTuple):
    text: str
    secrets: list[str]

    def fails(self, redacted: str) -> bool:
        """A secret leaks when any five characters of it in a row are left. A harmless text must not change at all."""
        if not self.secrets:
            return redacted != self.text
        rest = self.text
        for secret in self.secrets:
            rest = rest.replace(secret, "\0")
        pieces = (
            secret[start : start + LEAK_LENGTH]
            for secret in self.secrets
            for start in range(max(len(secret) - LEAK_LENGTH, 0) + 1)
        )
        return any(redacted.count(piece) > rest.count(piece) for piece in pieces)


def read_cases(path: Path, seed: int = 0) -> Iterator[Case]:
    for line in path.read_text("utf-8").splitlines():
        text = fill(line, seed).replace("⏎", "\n").replace("⇥", "\t")
        yield Case(re.sub("[«»]", "", text), re.findall("«([^»]+)»", text))


def fill(line: str, seed: int) -> str:
    generator = random.Random(f"{seed}{line}")
    line = line.replace("‹uuid›", "‹h8›-‹h4›-4‹h3›-a‹h3›-‹h12›")
    return re.sub(r"‹(\w)(\d+)›", lambda slot: "".join(generator.choices(ALPHABETS[slot[1]], k=int(slot[2]))), line)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", type=Path, nargs="*", default=sorted(SETS.glob("*.txt")))
    parser.add_argument("--seed", type=int, default=0, help="fill in other random values")
    parser.add_argument("--show", action="store_true", help="print each failure as it was redacted")
    options = parser.parse_args()
    for file in options.files:
        cases = list(read_cases(file, options.seed))
        failed = [case for case in cases if case.fails(redact(case.text))]
        secrets, leaks = (sum(bool(case.secrets) for case in group) for group in (cases, failed))
        print(f"{file.stem}: {leaks} of {secrets} leak, {len(failed) - leaks} of {len(cases) - secrets} change")
        if options.show:
            for case in failed:
                print("  leaks  " if case.secrets else "  changes", repr(redact(case.text)))
