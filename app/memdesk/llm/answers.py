"""Finds the answer in what a model gave, since not every endpoint holds a model to the schema."""

import json
import re
from collections.abc import Iterator

from memdesk.text.json_values import Json

_THINKING = re.compile(r"\A.*</(?:think|thinking|reasoning)>(?=\s*(?:\n|[`{\[]|\Z))", re.DOTALL)
_STRING_OR_LAST_COMMA = re.compile(r'("(?:\\.|[^"\\\n])*")|,(?=\s*[}\]])')
_FENCE = re.compile(r"^\s*```\w*|```\s*$")
_OPENING = re.compile(r"[{\[]")
_MAX_CHARS = 200_000
_MAX_TRIES = 500


def read_answer(given: object, properties: Json) -> Json | None:
    """Return the fields that `properties` names, each of its type, or None. `given` is a JSON value or a text."""
    if not isinstance(given, str):
        return _conform(given, properties)
    text = _STRING_OR_LAST_COMMA.sub(r"\1", given[-_MAX_CHARS:])
    if not text.lstrip().startswith("{"):
        text = _THINKING.sub("", text)
    text = _FENCE.sub("", text).strip()
    values = list(_json_values(text))[::-1]  # Drafts come before the answer.
    if any(f'"{name}"' in text for name in properties):
        # If the object is broken, a piece of it must not pass for the whole.
        values = [value for value in values if any(f'"{name}"' in json.dumps(value) for name in properties)]
    elif text != "[]":
        # Prose has brackets too, so there only a list of objects counts.
        values = [value for value in values if text.startswith('["') or "{" in json.dumps(value)]
    return next((answer for value in values if (answer := _conform(value, properties)) is not None), None)


def as_list(given: object) -> list[object]:
    """Return the list that a model meant by a list, null, a lone item, or a list written into a string."""
    if isinstance(given, str) and given.lstrip().startswith("["):
        given = next(_json_values(given), given)
    if isinstance(given, list):
        return given
    return [given] if given else []


def _json_values(text: str) -> Iterator[object]:
    decoder, at = json.JSONDecoder(strict=False), 0
    for _ in range(_MAX_TRIES):
        if not (opening := _OPENING.search(text, at)):
            return
        try:
            value, at = decoder.raw_decode(text, opening.start())
        except json.JSONDecodeError as error:
            at = max(error.pos, opening.end())
        except (ValueError, RecursionError):
            return
        else:
            yield value


def _conform(value: object, properties: Json) -> Json | None:
    if isinstance(value, dict) and properties.keys() <= value.keys():
        answer: Json = {}
        for name, schema in properties.items():
            field = value[name]
            if schema["type"] == "array" and not isinstance(field, int | float):
                answer[name] = as_list(field)
            elif schema["type"] == "string" and isinstance(field, str | None):
                answer[name] = field or ""
            else:
                return None
        return answer
    if len(properties) != 1:
        return None
    [(name, schema)] = properties.items()
    is_item = isinstance(value, dict) and bool(value.keys() & schema.get("items", {}).get("properties", {}).keys())
    if isinstance(value, list) or is_item:
        return _conform({name: value}, properties)
    if isinstance(value, dict) and len(value) == 1:  # The answer under a name of the model's own.
        return _conform(next(iter(value.values())), properties)
    return None
