"""The files and folders that a tool call names, for the folder rules.

A shell command cannot be understood without running it. So any word may be a path, and doubt counts as a match.
"""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.config.folders import WILDCARD
from memdesk.model.conversation import Turn

_QUOTED = r"""'[^']*'|"(?:[^"\\]|\\.)*\""""
_WORD_OR_BREAK = re.compile(rf"""(?:{_QUOTED}|\\.|[^\s;&|()`<>])+|[;&|()`<>\n]""", re.DOTALL)
_BREAKS = frozenset(";&|()`\n")
_QUOTING = re.compile(r"""['"]|\\(?=[^\w.])""")
_PIECE = re.compile(r"""[^\s=:,;@<>|&`'"()\[\]{}]+""")
_SHORT_OPTION = re.compile(r"^-[A-Za-z]+(?=[/~.])")
_VARIABLE = re.compile(r"\$(?:env:)?(\w+)|\$\{(\w+)[^{}]{0,200}\}")
_BRACES = re.compile(r"\{[^{}]*,[^{}]*\}")
_HOME = re.compile(r"^~[\w.-]*(?=[/\\]|$)")
_HOST = re.compile(r"//[^/]")
"""What follows a URL's scheme. Windows would look for it on the network."""
_MAX_PATH = 4096
_MAX_MATCHES = 2000
_MAX_FOLDERS = 8

_SEARCHES = re.compile(r"\b(?:rg|ag|ack|rgrep|ugrep|fd|fdfind|git (?:\S+ ){0,4}grep)(?: |$)")
_WALKS = re.compile(
    r"\b(?:find|tree|du|tar|rsync|git (?:-\S+ (?:\S+ )?)*(?:diff|show|stash show|log (?:\S+ )*(?:-p|--patch)))(?: |$)"
    r"|\b(?:[efz]?grep|diff|zip|s?cp) (?:\S+ )*(?:-[a-zA-Z]*[rR]|--[a-z=-]*recurs|-d recurse)"
    r"|\bls (?:\S+ )*(?:-[a-zA-Z]*R|--recursive)| -Recurse\b"
)
_TAKES_VALUE = re.compile(r"[<>]|-[egmtTABC]|--(?:glob|type|include|exclude|exclude-dir)|-(?:i?name|i?path|not)")


class ToolPaths:
    """The paths of one tool call and its output. `start` is the folder in which its session began."""

    def __init__(self, turn: Turn, start: Path, caller: Caller) -> None:
        self.named: set[Path] = set()
        self.searched: set[Path] = set()
        """The folders that it may have read with everything below them."""
        self._variables = {**caller.env, "HOME": str(caller.user_home)}
        self._folders = [os.path.join(start, turn.called_in or turn.cwd)]
        """Each folder that the command has been in. A subshell's `cd` ends, so a relative path may be from any."""
        self.named |= _with_targets([self._folders[0], *filter(None, [turn.file])], self._folders[0])
        for argument in turn.arguments or [turn.command]:
            if turn.tool_kind == "shell":
                self._read_command(argument)
            else:
                self.searched |= self._find(argument)
                self._read_text(argument)
        if turn.tool_kind != "edit" and not turn.file:
            self._read_text(turn.text)

    def _read_command(self, command: str) -> None:
        words: list[str] = []
        for token in (*_WORD_OR_BREAK.findall(command.replace("\\\n", " ")), "\n"):
            if token in _BREAKS:
                self._read_step(words)
                words = []
            else:
                words.append(_QUOTING.sub("", token))
                if re.search(r"[\s(]", token) and (quoted := re.search(_QUOTED, token, re.DOTALL)):
                    self._read_command(quoted[0][1:-1])  # As in `sh -c "…"`.

    def _read_step(self, words: Sequence[str]) -> None:
        """Read one simple command."""
        for word in words:
            name, equals, value = word.partition("=")
            if equals and name.isidentifier():
                self._variables[name] = self._expand(value)[:_MAX_PATH]
            self.named |= self._find(word) | self._find(value)
            self._read_text(word)
        operands = [word for word in words if not word.startswith("-") or word == "-C"]
        for before, word in pairwise([*operands, "~"]):
            if before in ("cd", "pushd", "Set-Location") or (before == "-C" and not word.isdecimal()):
                self._folders.append(os.path.normpath(os.path.join(self._folders[-1], self._expand(word)))[:_MAX_PATH])
                del self._folders[1:-_MAX_FOLDERS]
        step = " ".join(words[:50])
        if _SEARCHES.search(step) or _WALKS.search(step):
            self._read_search(words, has_pattern=bool(_SEARCHES.search(step)) or "grep " in step)

    def _read_search(self, words: Sequence[str], *, has_pattern: bool) -> None:
        """Note the folders of a command that descends. If it names no path, it reads the current folder."""
        operands = [word for before, word in pairwise(words) if word[:1] != "-" and not _TAKES_VALUE.fullmatch(before)]
        if has_pattern and "-e" not in words:
            operands = operands[1:]
        found = {path for word in operands for path in self._find(word)}
        self.searched |= found
        if not any(map(os.path.lexists, found)):
            self.searched |= _with_targets(["."], self._folders[-1])

    def _read_text(self, text: str) -> None:
        """Note the paths inside a text, such as `--file=a/b`, a line of code or a line of output."""
        for piece in set(_PIECE.findall(text)):
            if "/" in piece or os.sep in piece:
                self.named |= self._find(_SHORT_OPTION.sub("", piece), wildcards=False)

    def _find(self, word: str, *, wildcards: bool = True) -> set[Path]:
        """Return the paths that a word may stand for. One with no slash must exist, as most words are not paths."""
        if not word or len(word) > _MAX_PATH or "\n" in word or _HOST.match(word):
            return set()
        name, found = self._expand(word), set()
        pattern = _BRACES.sub("*", name)
        for folder in set(self._folders):
            if "/" in name or os.sep in name or os.path.lexists(os.path.join(folder, name)):
                found |= _with_targets([name], folder)
            if wildcards and WILDCARD.search(pattern):
                if "**/" in pattern:
                    self.searched |= _with_targets(_matches(pattern.partition("**/")[0] or ".", folder), folder)
                found |= _with_targets(_matches(pattern, folder), folder)
        return found

    def _expand(self, word: str) -> str:
        known = self._variables
        known["PWD"] = self._folders[-1]
        word = _VARIABLE.sub(lambda found: known.get(found[1] or found[2], found[0]), word)
        return _HOME.sub(lambda _: known["HOME"], word)


def _matches(pattern: str, folder: str) -> Iterator[str]:
    with suppress(RecursionError):  # It has hundreds of parts, so it is no path.
        yield from islice(glob.iglob(pattern, root_dir=folder), _MAX_MATCHES)


def _with_targets(names: Iterable[str], folder: str) -> set[Path]:
    """Return each path as it is written, and with its links followed."""
    paths = [os.path.join(folder, name) for name in names]
    return {Path(form(path)) for path in paths for form in (os.path.normpath, os.path.realpath)}
