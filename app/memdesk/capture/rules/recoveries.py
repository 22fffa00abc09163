"""A command that failed, and what made it work."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from memdesk.capture.rules import cues
from memdesk.capture.rules.commands import Command
from memdesk.capture.rules.drafts import REACH, Draft, is_edit
from memdesk.capture.rules.sentences import remarks
from memdesk.capture.rules.wording import compose, terms
from memdesk.model.talk import Turn
from memdesk.model.text import one_line, shorten

_MAX_COMMAND = 240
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


def recoveries(turns: Sequence[Turn]) -> Iterator[Draft]:
    commands = {
        index: Command.read(turn.command)
        for index, turn in enumerate(turns)
        if turn.tool == "Bash" and not turn.interrupted and len(turn.command) <= 2 * _MAX_COMMAND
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
