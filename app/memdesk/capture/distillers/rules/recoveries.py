"""A command that failed, and what made it work."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from rapidfuzz.distance import OSA

from memdesk.capture.distillers.rules import cues
from memdesk.capture.distillers.rules.sentences import remarks
from memdesk.capture.distillers.rules.wording import REACH, Draft, compose, is_edit, terms
from memdesk.model.conversation import Turn
from memdesk.text.strings import one_line, shorten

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

_MAX_COMMAND = 240
_MIN_ERROR = 16
"""A shorter message, such as "1 failed", is printed by too many failures to be a trigger."""
_ERROR_LINE = re.compile(
    r"(?i)err(?:or|\b|_)|fatal|fail|panic|exception|denied|cannot|can't|could not|unable|not found|no such|refused"
    r"|unsupported|missing|killed"
)
_RED = re.compile(
    r"(?i)assert|expected\b.*\b(?:received|got|but|to)|\bExpected:|\d+ (?:failed|failing)|SyntaxError|syntax error"
    r"|error TS\d|error\[E\d"
)
_CANNOT_START = re.compile(r"command not found|ModuleNotFoundError|No rule to make target|Missing script")
_BAD_PATH = re.compile(
    r"(?i)no such file|not found:|does not exist|did not match|no tests? (?:found|ran)|can't open file|404"
)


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


def recoveries(turns: Sequence[Turn]) -> Iterator[Draft]:
    commands = {
        index: Command.read(turn.command)
        for index, turn in enumerate(turns)
        if turn.tool_kind == "shell" and not turn.interrupted and len(turn.command) <= 2 * _MAX_COMMAND
    }
    settled = -1
    for first, failed in commands.items():
        if first <= settled or not _failed(turns[first]) or failed.only_looks or "<<" in failed.text:
            continue
        later = [index for index in range(first + 1, first + REACH) if index in commands and not _failed(turns[index])]
        later = [index for index in later if not commands[index].only_looks]
        last = _success(turns, commands, first, later)
        if last is None:
            continue
        steps = [index for index in later if index < last and not commands[index].is_chore]
        if draft := _draft(turns, commands, first, last, steps):
            settled = last
            yield draft


def _success(turns: Sequence[Turn], commands: dict[int, Command], first: int, later: list[int]) -> int | None:
    """The run that reached the failed command's goal. A rerun of the same words wins over a command that is like it."""
    failed = commands[first]
    prompts = [index for index in range(first, min(first + REACH, len(turns))) if turns[index].role == "user"]
    later = [index for index in later if len(prompts) < 2 or index < prompts[1]]
    rerun = next((index for index in later if failed.words <= commands[index].words), None)
    return rerun or next((index for index in later if commands[index].has_goal_of(failed)), None)


def _draft(
    turns: Sequence[Turn], commands: dict[int, Command], first: int, last: int, steps: list[int]
) -> Draft | None:
    failed, worked, output = commands[first], commands[last], turns[first].text
    error = _error(output)
    between = turns[first + 1 : _got_further(turns, commands, first, last)]
    edited = any(map(is_edit, between))
    if any(turn.role != "tool" and cues.OWN_SLIP.search(turn.text[:400]) for turn in between):
        return None
    old, new = shorten(failed.text, _MAX_COMMAND // 2), shorten(worked.text, _MAX_COMMAND)
    prefix = worked.text.removesuffix(" && " + failed.text)
    if failed.words == worked.words or prefix != worked.text:
        inline = prefix != worked.text and not Command.read(prefix).is_chore
        if edited or not (steps or inline) or cues.TRANSIENT.search(error):
            return None
        step = shorten(prefix if inline else " && ".join(commands[index].text for index in steps[-2:]), _MAX_COMMAND)
        if step in output:
            return None  # The error says what to run, and will say so again.
        title, remedy = f"Run `{shorten(step, 45)}` before `{shorten(old, 30)}`", f"It works after `{step}`."
        quote = turns[last if inline else steps[-1]].command
    elif _teaches(failed, worked, output, edited=edited):
        title, remedy, quote = _title(failed, worked), f"`{new}` works.", turns[last].command
    else:
        return None
    body = f"`{old}` fails" + (f' with "{error}". ' if error else ". ") + remedy
    lesson = compose(title, body, _explanation(turns[first + 1 : last + 2], terms(body)), quote=quote, kind="fix")
    errors = (error.removesuffix("…"),) if len(error) >= _MIN_ERROR else ()
    lesson = replace(lesson, commands=(old.removesuffix("…"),), errors=errors)
    return Draft(lesson, first, first + len(between) + 1, terms(body))


def _got_further(turns: Sequence[Turn], commands: dict[int, Command], first: int, last: int) -> int:
    """The first run of the changed command that got past the error, though it may have met another."""
    changed = commands[last].words != commands[first].words
    runs = (
        index for index in range(first + 1, last) if index in commands and commands[index].words == commands[last].words
    )
    return next((index for index in runs if changed and _error(turns[index].text) != _error(turns[first].text)), last)


def _title(failed: Command, worked: Command) -> str:
    """Long commands are cut down to what differs."""
    old, new = failed.text.split(), worked.text.split()
    if len(failed.text) + len(worked.text) > 70:
        if failed.words < worked.words:
            added = " ".join(word for word in new if word not in failed.words)
            name = failed.text if len(failed.text) <= 36 else " ".join(takewhile(lambda word: word[0] != "-", old))
            return f"`{shorten(name or failed.text, 36)}` needs `{shorten(added, 42)}`"
        while min(len(old), len(new)) > 2 and old[-1] == new[-1]:
            del old[-1], new[-1]
    return f"Use `{shorten(' '.join(new), 50)}`, not `{shorten(' '.join(old), 26)}`"


def _failed(turn: Turn) -> bool:
    """A pipe into `tail` hides the exit status, but not the message."""
    return turn.failed or ("|" in turn.command and bool(_CANNOT_START.search(turn.text)))


def _teaches(failed: Command, worked: Command, output: str, *, edited: bool) -> bool:
    """Whether the change of words is what cured it, and would be needed again."""
    added, dropped = worked.words - failed.words, failed.words - worked.words
    if (
        worked.respells(failed)
        or (worked.is_chore and not added - {"git"})
        or re.search(r"EADDRINUSE|already in use|no upstream branch", output)
    ):
        return False
    sets_variable = any(re.match(r"[A-Z][A-Z_\d]+=", word) for word in added)
    same_program = failed.text.split()[0] == worked.text.split()[0]
    only_arguments = same_program and not any(word.startswith("-") for word in added | dropped)
    if edited:
        return sets_variable and not _RED.search(output)
    if only_arguments and _BAD_PATH.search(output) and any("/" in word or "." in word for word in dropped):
        return False
    return not (only_arguments and not sets_variable and _RED.search(output))


def _error(output: str) -> str:
    lines = [line for line in output.split("\n") if line.strip() and not line.startswith(("Exit code", "Traceback"))]
    return one_line(next(filter(_ERROR_LINE.search, lines), lines[-1] if lines else ""), 140)


def _explanation(turns: Sequence[Turn], subject: frozenset[str]) -> list[tuple[str, str]]:
    """What the agent said about it, if it said more than that it would try again."""
    said = [
        remark.text for turn in turns if turn.role == "assistant" for remark in remarks(turn.text, by_topic=False)[:2]
    ]
    best = max(said, key=lambda text: len(terms(text) & subject) + len(terms(text)) / 4, default="")
    return [("Why", best)] if len(terms(best)) > 5 and terms(best) & subject else []
