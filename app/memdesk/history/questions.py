"""Reading a query: its terms, its quoted phrases, and the days that a plain question names."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

from memdesk.text.words import NUMBERS, terms

Days = tuple[date, date]
"""The first day, and the day after the last."""

_MAX_TERMS = 24
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_MONTHS = "january february march april may june july august september october november december".split()
_LENGTHS = {"day": 1, "week": 7, "month": 30}
_MONTH = "|".join(f"{name}|{name[:3]}" for name in _MONTHS)
_COUNT = rf"\d{{1,3}}|an?|{'|'.join(NUMBERS)}"
_WHEN = re.compile(
    rf"""(?ix)(?<!\S)(?:(?P<since>since)\ )?(?:
        (?P<today>today|tonight|this\ (?:morning|afternoon|evening)) | (?P<yesterday>yesterday|last\ night)
        | (?:(?:last|on|this)\ )?(?P<weekday>{"|".join(_WEEKDAYS)})
        | (?:last|past)\ (?P<back>{_COUNT})\ (?P<back_unit>day|week|month)s
        | (?P<which>this|last)\ (?P<period>week|month)
        | (?P<ago>{_COUNT})\ (?P<ago_unit>day|week|month)s?\ ago
        | (?P<iso>\d{{4}}-\d\d-\d\d)
        | (?: (?P<day>\d\d?)(?:st|nd|rd|th)?\ (?:of\ )?(?P<month>{_MONTH})
            | (?P<month_first>{_MONTH})\ (?P<day_last>\d\d?)(?:st|nd|rd|th)?
            | (?:in\ |last\ |(?<=since\ ))(?P<whole_month>{_MONTH})
          )(?:,?\ (?P<year>20\d\d))?
    )(?:['’]s)?(?=[?!.,;:]*(?:\s|$))"""
)
_ASKS_FOR_COMMAND = re.compile(r"(?i)\b(?:which|what)(?: was| is)?(?: the| that)? commands?\b")
_ASKING = re.compile(
    r"(?i)\b(?:(?:which|what) (?:session|conversation|chat)s?|remind me|do you remember"
    r"|last(?= \w+day| week| month| night| time)"
    r"|(?<=\bwe )(?:talk|discuss|decide|say|said|work)(?:e?d)?)\b"
)
"""Words about the search and not about its subject."""
_WITH_SIGNS = re.compile(r"[-+#$=<>|&*~%@/\\]|^\.")
_QUOTED = re.compile(r'["“]([^"“”]+)["”]')


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    terms: tuple[str, ...]
    phrases: tuple[str, ...]
    """Terms that must stand together, each joined by spaces."""
    literals: tuple[str, ...]
    """Words such as `-f` and `C++`, whose terms lose their signs. An identifier or a path is a term of its own."""
    wants_command: bool


def read_question(text: str) -> Question:
    subject = terms(_ASKING.sub(" ", _ASKS_FOR_COMMAND.sub(" ", text)))
    phrases = filter(None, (" ".join(terms(quoted)[:_MAX_TERMS]) for quoted in _QUOTED.findall(text)))
    literals = [word.strip("?!,;`'\"()").lower() for word in text.split() if _WITH_SIGNS.search(word)]
    return Question(
        text=text.strip(),
        terms=tuple(dict.fromkeys(subject))[:_MAX_TERMS],
        phrases=tuple(dict.fromkeys(phrases))[:_MAX_TERMS],
        literals=tuple(word for word in literals if len(terms(word)) < 2)[:3],
        wants_command=bool(_ASKS_FOR_COMMAND.search(text)),
    )


def read_days(text: str, today: date) -> tuple[str, list[Days]]:
    """Return the text without its date, and the days that the date may mean, likeliest first."""
    if found := _WHEN.search(_QUOTED.sub(lambda quoted: '"' * len(quoted[0]), text)):
        with suppress(ValueError, OverflowError, KeyError):  # No such day.
            meanings = _meanings({name: part.lower() for name, part in found.groupdict().items() if part}, today)
            rest = f"{text[: found.start()]} {text[found.end() :]}"
            return rest, [(meanings[0][0], today + timedelta(1))] if found["since"] else meanings
    return text, []


def _meanings(parts: dict[str, str], today: date) -> list[Days]:
    def days(back: int, length: int = 1) -> Days:
        return today - timedelta(back), today - timedelta(back - length)

    if "today" in parts or "yesterday" in parts:
        return [days(1 if "yesterday" in parts else 0)]
    if "weekday" in parts:  # On a Thursday, "last Tuesday" is two days ago to some and nine to others.
        back = (today.weekday() - _WEEKDAYS.index(parts["weekday"])) % 7 or 7
        return [days(back), days(back + 7)]
    if "back" in parts:
        back = _number(parts["back"]) * _LENGTHS[parts["back_unit"]]
        return [days(back, back + 1)]
    if "ago" in parts:
        unit = _LENGTHS[parts["ago_unit"]]
        back = _number(parts["ago"]) * unit
        return [days(back + unit // 2, unit), days(back + unit, 2 * unit + 1)]
    if parts.get("period") == "week":
        return [days(today.weekday() + (7 if parts["which"] == "last" else 0), 7)]
    if "period" in parts:
        return [_month_of(today.replace(day=1) - timedelta(1 if parts["which"] == "last" else 0))]
    if "iso" in parts:
        return [days((today - date.fromisoformat(parts["iso"])).days)]
    written = parts.get("month") or parts.get("month_first") or parts["whole_month"]
    month = [name[:3] for name in _MONTHS].index(written[:3]) + 1
    day = int(parts.get("day") or parts.get("day_last") or 1)
    year = today.year - 1 if (month, day) > (today.month, today.day) else today.year
    named = [date(one, month, day) for one in ([int(parts["year"])] if "year" in parts else [year, year - 1])]
    return [_month_of(one) if "whole_month" in parts else days((today - one).days) for one in named]


def _month_of(day: date) -> Days:
    return day.replace(day=1), (day.replace(day=28) + timedelta(4)).replace(day=1)


def _number(word: str) -> int:
    return 1 if word in ("a", "an") else int(NUMBERS.get(word, word))
