"""Reading shell commands well enough to compare two of them."""

import re
from dataclasses import dataclass

from rapidfuzz.distance import OSA

_LOOKING = re.compile(
    r"(?:cat|ls|ll|grep|rg|ag|find|fd|head|tail|less|wc|which|whereis|type|echo|printf|pwd|tree|stat|file|diff|du|df"
    r"|ps|lsof|env|printenv|test|\[|cd|sleep|true|jq|awk|sed -n|sort|xxd|whoami|id|uname|man|date|command -v|(?:git"
    r"|docker(?: compose)?|kubectl|gh \w+|brew|npm|pip3?|nvm|systemctl) (?:status|log|logs|diff|show|ps|get|describe"
    r"|list|ls|view|info|branch|blame|grep))(?: |$)|.* (?:--help|--version|-V|version|status)$"
)
_CHORE = re.compile(
    r"(?:git (?:add|pull|fetch|stash|rebase|merge|checkout|switch|restore|reset|commit)|mkdir|touch|mv|p?kill|killall"
    r"|sed|tee|python3? -c?|(?:npm|pnpm|yarn|bun|bundle|composer|poetry) (?:install|ci|i)$|pip3? install -r"
    r"|go mod tidy)(?: |$)|.*(?:--fix|--write|\bfmt\b|\bformat\b|<<)"
)
_DECORATION = re.compile(r"\s2>(?:&1|/dev/null)|\s\|\s?(?:head|tail|grep|tee|cat)\b[^|&;]*|\s\|\| true")
_NOISE = re.compile(r"-[qvxsk]+|--(?:verbose|quiet|silent|debug|no-color|tb\S*|lf|no-verify|force)|-f|&&|;|--")
_GOALS = re.compile(r"test|spec|build|compile|lint|migrat|deploy|install|seed|format|fmt|generate|codegen|serve|start")


@dataclass(frozen=True, slots=True)
class Command:
    text: str
    """Without the pipes and redirections that only trim its output."""
    words: frozenset[str]

    @classmethod
    def read(cls, line: str) -> "Command":
        text = " ".join(_DECORATION.sub("", line).split())
        return cls(text, frozenset(word for word in text.split() if not _NOISE.fullmatch(word)))

    @property
    def names(self) -> set[str]:
        """The parts of its program and arguments, without options."""
        return {part for word in self.words if word[0] != "-" for part in re.findall(r"\w+", word)}

    @property
    def only_looks(self) -> bool:
        return not self.words or all(_LOOKING.match(part.strip()) for part in re.split(r"&&|;", self.text))

    @property
    def is_chore(self) -> bool:
        """A step of everyday work, which explains a later success without teaching anything."""
        return bool(_CHORE.match(self.text))

    def has_goal_of(self, failed: "Command") -> bool:
        named = failed.names
        if len(named & self.names) > len(named) / 2:
            return True
        goals = set(_GOALS.findall(failed.text))
        return (
            bool(goals and goals == set(_GOALS.findall(self.text)))
            or self.text.split()[1:] == failed.text.split()[1:] != []
        )

    def respells(self, failed: "Command") -> bool:
        """Whether the two differ by a slip of the fingers. `python3` for `python` is no slip."""
        wrong, right = sorted(failed.words - self.words), sorted(self.words - failed.words)
        if len(wrong) != len(right) or not wrong:
            return False
        return all(
            OSA.distance(old, new) <= (1 if len(old) < 8 else 2)
            and re.sub(r"\D", "", old) == re.sub(r"\D", "", new)
            and (old, new) not in (("npm", "pnpm"), ("gradle", "gradlew"))
            and not new.startswith("./" + old)
            for old, new in zip(wrong, right, strict=True)
        )
