"""A tool call that failed, and what made it work."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

from rapidfuzz.distance import OSA

from memdesk.capture.distillers.rules import cues
from memdesk.capture.distillers.rules.wording import REACH, compose, headline, is_edit
from memdesk.model.conversation import Lesson, Turn
from memdesk.text.strings import one_line, shorten

_LOOKING = re.compile(
    r"(?:cat|ls|grep|rg|find|head|tail|wc|which|echo|printf|pwd|tree|stat|file|diff|du|ps|lsof|env|test|\[|cd|sleep|jq"
    r"|awk|sed -n|xxd|\S+(?: \w+)? (?:status|logs?|diff|show|ps|get|describe|list|ls|view|checks|info|branch))(?: |$)"
    r"|.* (?:--help|--version)$"
)
_CHORE = re.compile(
    r"(?:git (?:add|pull|fetch|stash|rebase|merge|checkout|switch|restore|reset|commit)|mkdir|touch|mv|p?kill|sed"
    r"|python3? -c?|\w+ (?:install|ci|i)$|pip3? install -r|go mod tidy)(?: |$)|.*(?:--fix|--write|\bfmt\b|\bformat\b)"
)
_DECORATION = re.compile(
    r"^cd \S+ && |\s2>(?:&1|/dev/null)|\s\|\| true"
    r"""|\s\|\s?(?:head|tail|grep|tee|cat)\b(?:\s*(?:"[^"]*"|'[^']*'|[^\s|&;]))*"""
    r'|(?<=git commit) -a?m "(?s:.*)"'
)
_NOISE = re.compile(r"-[qvxskf]+|--(?:verbose|quiet|silent|debug|no-color|tb\S*|no-verify|force)|&&|;|--")
_MAX_COMMAND = 240

_BLOCKED = re.compile(
    r"(?i)^\w+:\S+ hook (?:\w+ )?error: ?(?:\[.*?\]: ?)?|^(?!<)(?=.{0,80}\b(?:blocked|not allowed)\b.*\buse\b)"
)
"""A hook's refusal. One that rewrites the command only prints its refusal, and the call succeeds."""
_PROGRAM = re.compile(r"(?:^|[\n|;&(])\s*([a-z][\w-]+(?: [a-z]+(?= |$))?)")
_CANNOT_START = re.compile(r"command not found|ModuleNotFoundError|No rule to make target|Missing script")
_CANNOT_LOOK = re.compile(r"(?i)command not found|cannot connect|refused|unauthori[sz]ed|log(?:ged )?in|credentials")
_NAMED_ERROR = re.compile(r"(?m)^(?:E +)?([\w.]{0,80}(?:Error|Exception): .+)")
_ERROR_LINE = re.compile(
    r"(?i)err(?:or|\b|_)|fatal|fail|panic|exception|denied|cannot|can't|could not|unable|not found|no such|refused"
    r"|unsupported|missing|out of date|stale"
)
_SUMMARY_LINE = re.compile(
    r"(?i)^(?:exit code|traceback)|^\S* ?[$>] |exit(?:ed with)? (?:code|status)|(?:task|command) failed"
    r"|failed to push"
)
_EVERYDAY = re.compile(
    r"(?i)assert|expected\b.*\b(?:received|got|but|to)|\bExpected:|\d+ (?:failed|fail|failing)|--- FAIL|syntax ?error"
    r"|error TS\d|error\[E\d|\.\w+:\d+:\d+|CONFLICT|\[rejected\]|no upstream branch|did not match|no tests? (?:found"
    r"|ran)"
)
"""Failing tests, faults in the code being written, and git's daily complaints."""
_VARYING = re.compile(r"\b(?:\d[\w.:-]*|[a-f]+\d[\da-f]{5,})|(?<![\w.])/[\w./-]+|\[REDACTED\]|…")
_MIN_ERROR = 16
"""A shorter message is printed by too many failures to be a trigger."""


@dataclass(frozen=True, slots=True)
class Recovery:
    lesson: Lesson
    first: int
    last: int
    """The places of the call that failed and of the one that worked."""
    identity: str
    """What the same failure has in common in any session."""
    telling: bool
    """It is worth proposing the first time. Any other is, once it has been met in several sessions."""


def recoveries(turns: Sequence[Turn]) -> Iterator[Recovery]:
    settled = -1
    for first, turn in enumerate(turns):
        if first <= settled or turn.role != "tool" or turn.interrupted:
            continue
        if _is_blocked(turn):
            found = _unblocked(turns, first)
        else:
            found = _recovered(turns, first) if _is_work(turn) and _failed(turn) else None
        if found:
            settled = found.last
            yield found


def lasting_failure(turn: Turn) -> Lesson | None:
    """Describe a command's failure, solved or not, unless it is an everyday one."""
    named = _NAMED_ERROR.search(turn.text)  # The lines around it, such as a stack, would look like an everyday one.
    error = one_line(named[1], 140) if named else _BLOCKED.sub("", _error(turn.text))
    cannot_look = turn.failed and _LOOKING.match(turn.command) and _CANNOT_LOOK.search(error)
    is_work = _is_blocked(turn) or cannot_look or (_is_work(turn) and not turn.text.startswith("<tool_use_error>"))
    is_setup = cues.TRANSIENT.search(error) or _CANNOT_START.search(error)
    is_everyday = _EVERYDAY.search(error if named else turn.text) or error.startswith("===")
    if not (is_work and _trigger(error)) or (is_everyday and not is_setup):
        return None
    command = shorten(_plain(turn), _MAX_COMMAND // 2) or turn.tool
    title, body = f"`{shorten(command, 30)}` fails: {error}", f'`{command}` fails with "{error}".'
    return replace(compose(title, body, (), quote=error, kind="gotcha"), errors=_trigger(error))


def _is_blocked(turn: Turn) -> bool:
    short_refusal = turn.tool_kind == "shell" and "\n" not in turn.text.strip() and not _LOOKING.match(turn.command)
    return bool(_BLOCKED.match(turn.text)) and (turn.failed or short_refusal)


def _unblocked(turns: Sequence[Turn], first: int) -> Recovery | None:
    """A hook's refusal states its own rule, so any later call that goes through has solved it."""
    turn, later = turns[first], range(first + 1, min(first + REACH, len(turns)))
    last = next(
        (at for at in later if turns[at].role == "tool" and not (turns[at].failed or _is_blocked(turns[at]))), 0
    )
    line = turn.text.strip().partition("\n")[0]
    error = one_line(_BLOCKED.sub("", line), 300)
    if not last or len(error.split()) < 4 or "memdesk" in turn.text:  # A guard holds back with a stored lesson.
        return None
    named = [word for word in _PROGRAM.findall(turn.command) if word.split()[0] in re.findall(r"[\w-]+", error)]
    call = f"`{named[0]}`" if named else f"a {turn.tool} call"
    claim = re.split(r"(?<=\w)\. ", error)[0]
    lesson = compose(headline(claim), f"A hook blocks {call}: {error}", (), quote=line, kind="gotcha")
    lesson = replace(lesson, commands=tuple(named[:1]), errors=_trigger(claim))
    return Recovery(lesson, first, last, _VARYING.sub("", claim), telling=True)


def _recovered(turns: Sequence[Turn], first: int) -> Recovery | None:
    failed, output = _plain(turns[first]), turns[first].text
    runs = {at: _plain(turns[at]) for at in range(first + 1, min(first + REACH, len(turns))) if _is_work(turns[at])}
    passed = {at: run for at, run in runs.items() if not _failed(turns[at])}
    last = next((at for at, run in passed.items() if _words(failed) <= _words(run)), None)
    last = last or next((at for at, run in passed.items() if _has_same_goal(failed, run)), None)
    error = _error(output)
    if last is None or not error or cues.TRANSIENT.search(error) or output.startswith("<tool_use_error>"):
        return None
    worked, changed = runs[last], _words(runs[last]) != _words(failed)
    # A changed command that met another error had got past this one, so later edits are not the cure.
    further = next(at for at, run in runs.items() if at == last or (changed and run == worked))
    between = turns[first + 1 : further]
    edited = list(dict.fromkeys(turn.file for turn in between if is_edit(turn)))
    steps = [run for at, run in passed.items() if at < last and not _CHORE.match(run)][-2:]
    if worked.endswith(f" && {failed}"):
        steps, changed = [step for step in [worked.removesuffix(f" && {failed}")] if not _CHORE.match(step)], False
    if any(turn.role != "tool" and cues.OWN_SLIP.search(turn.text[:400]) for turn in between):
        return None
    old, everyday = shorten(failed, _MAX_COMMAND // 2), _EVERYDAY.search(output)
    if changed and not edited and _is_other_way(failed, worked, output):
        title, remedy, telling = f"Use `{shorten(worked, 50)}`, not `{shorten(old, 26)}`", f"`{worked}` works.", True
    elif steps and not changed and not (edited and everyday):
        step = shorten(" && ".join(steps), _MAX_COMMAND)
        title, remedy = f"Run `{shorten(step, 45)}` before `{shorten(old, 30)}`", f"It works after `{step}`."
        telling = not edited and step not in output  # An error that says what to run will say so again.
    elif edited and not changed and not everyday:
        names = ", ".join(PurePath(file).name for file in edited[:3])
        title, remedy, telling = f"`{shorten(old, 30)}` fails: {error}", f"It works after a change to {names}.", False
    else:
        return None
    body = f'`{old}` fails with "{error}". {remedy}'
    lesson = compose(title, body, (), quote=turns[last].command, kind="fix")
    lesson = replace(lesson, commands=(old.removesuffix("…"),), errors=_trigger(error))
    return Recovery(lesson, first, last, _VARYING.sub("", error), telling)


def _trigger(error: str) -> tuple[str, ...]:
    """Return the longest part that the message will have the next time too."""
    part = max(_VARYING.split(error), key=len).strip(" ()[],:")
    return (part,) if len(part) >= _MIN_ERROR else ()


def _plain(turn: Turn) -> str:
    """Return the command without what differs each time: the trimming of its output, and a commit's message."""
    return " ".join(_DECORATION.sub("", turn.command).split())


def _words(command: str) -> set[str]:
    return {word for word in command.split() if not _NOISE.fullmatch(word)}


def _is_work(turn: Turn) -> bool:
    """Say whether it is a command that does more than look, and no script written for the moment."""
    command = _DECORATION.sub("", turn.command).strip()
    if turn.tool_kind != "shell" or turn.interrupted or "\n" in command or len(command) > _MAX_COMMAND:
        return False
    return not all(_LOOKING.match(part.strip()) for part in re.split(r"&&|;", command) if part.strip())


def _failed(turn: Turn) -> bool:
    """A pipe into `tail` hides the exit status, but not the message."""
    return turn.failed or ("|" in turn.command and bool(_CANNOT_START.search(turn.text)))


def _has_same_goal(failed: str, other: str) -> bool:
    """Say whether it keeps most of the words, or gives the same arguments to another program."""
    return (
        len(_words(failed) & _words(other)) > len(_words(failed)) / 2 or other.split()[1:] == failed.split()[1:] != []
    )


def _is_other_way(failed: str, worked: str, output: str) -> bool:
    """Say whether it has another program, option or variable. Other arguments alone do something else."""
    added, dropped = _words(worked) - _words(failed), _words(failed) - _words(worked)
    if failed.split()[0] != worked.split()[0]:
        old, new = failed.split()[0], worked.split()[0]
        misspelt = sorted(old) == sorted(new) and OSA.distance(old, new) == 1
        return not misspelt and not _CHORE.match(worked) and ("=" in new or not _EVERYDAY.search(output))
    options = any(word.startswith("-") for word in added)
    return options and all(word.startswith("-") for word in dropped) and not _EVERYDAY.search(output)


def _error(output: str) -> str:
    lines = [line for line in output.split("\n") if line.strip() and not _SUMMARY_LINE.search(line)]
    return one_line(next(filter(_ERROR_LINE.search, lines), lines[-1] if lines else ""), 140)
