"""Secrets that a name gives away: assignments, fields, long options and headers."""

import re
from collections.abc import Iterator

from memdesk.redact import values
from memdesk.redact.spans import Span, pattern

SECRET_KEY = (
    r"secret|(?:api|access|private|encryption|master|licen[sc]e|account|app|auth|client|hmac|wifi|wpa2?).?key"
    r"|(?:api|access|auth|refresh|bearer|bot|session|private|[a-z]_).?token"
)
PUBLIC_KEY = (
    r"(?:pub(?:lic\w{0,4}|lishable)?|(?<!web)site|host|kms|verify|cache|foreign|sort|partition|idempotency|object|file"
    r"|flag|issue|\block|shard|dedup\w*)[ _-]?key|(?:next.?page|continuation).?token|(?:existing|pull).?secret"
)
"""Keys and tokens that open nothing."""

_SECRET_NAME = rf"{SECRET_KEY}|pass(?:wo?r?d|phrase|code)|(?<!by)pass$|(?:\b|_|root|bind)pwd?$|psk|master.?auth"
_ASSIGNMENT = r"""(?x)
    (?P<name>(?:pass(?:word|wd|phrase|code)?|pwd?|secret(?<!\d:secret)|token|key|auth|cred(?:ential)?s?|salt|pepper|psk
        |pin|pat|t?otp|sig(?:nature)?|sessionid)(?:[_-]?(?:base|value|prod|dev|test|staging|live|old|new|\d\d?))?)
    (?:\\?["'`]\]?\]?|\*\*)?
    (?P<sign>[ \t]{0,20}(?:(?::\ ?str(?:ing)?\ )?=>?|[:?]=|<-|:\*\*|[:：])(?![=:]|(?<=:)//)
        [ \t]{0,20}(?:[|>]-?\r?\n\ {1,40})?
        | \r?\n\ {1,40}value:\  | (?<=")\ value= | >(?=[^<\n]{1,200}</)           # a field of its own in YAML or XML
        | (?:["']\)?)?,\ ?(?=["']) | (?:\)\.\w{3,9})?\((?=["']) | [ \t]{1,12})  # an argument
"""
_VALUE = r"""[b\\]?"((?:[^"\\\n]|\\[^"\n]){1,500})\\?"|[bN]?'([^'\n]{1,500})'|["'`]?(?P<bare>[^\s"'`\\]+)"""
_NEEDS_NO_SIGN = r"--?\w|requirepass|masterauth|.*[_.-](?i:pass|pw|secret|token|key|auth|psk)|PASSWORD|(?:root|bind)pw"
_GETTER = r"(?i)(?:get(?!by)|read|load|fetch|find|has(?!h)|delete|remove|require|prompt|ask|input|\bsecret\b)[\w.]*\($"
"""A function with such a name is given the name of a secret, or a prompt, and not the secret."""
_EXPRESSION = r"[A-Za-z_][\w.:]*(?:[(\[<].*|!|\?)$|[A-Za-z_]\w*(?:\??\.[A-Za-z_]+)+$|&?[a-z]+(?:_[a-z]+)+$"
_MESSAGE = r"(?i)password|passphrase|passwort|mot de passe|\b(?:must|enter|your|required|invalid|characters|see)\b"
_HEADERS = {
    "authorization": r"""authorization\\?["']?\]?\s?[:=,] ?\\?["']?(?:(?:bearer|basic|token|digest|apikey|key|bot) )?"""
    r"(?![a-z]{1,15}\b(?![-\w]))([\w+/=.~:-]{6,})",
    "bearer ": r"\bbearer ((?=[\w.~+/-]{0,60}\d)[\w.~+/-]{7,}[\w=]=?)",
    "cookie": r"""(?:cookie["']?: ?|--cookie )["']?([\w.-]{1,80}=[^\s;"'\\]+(?:; ?[\w.-]{1,80}=[^\s;"'\\]+)*)""",
}


def find_by_name(text: str, folded: str) -> Iterator[Span]:
    for source in (source for hint, source in _HEADERS.items() if hint in folded):
        spans = (found.span(1) for found in pattern(source).finditer(folded))
        yield from ((start, end) for start, end in spans if values.is_literal(text[start:end]))
    position = 0
    while found := pattern(_ASSIGNMENT).search(folded, position):
        position, sign = found.end(), found["sign"]
        name = re.split(r"[^\w.-]", text[max(found.start() - 40, 0) : found.end("name")])[-1]
        is_public = pattern(f"(?:{PUBLIC_KEY})$").search(folded, max(found.start() - 20, 0), found.end("name"))
        if is_public or (sign.isspace() and not re.match(_NEEDS_NO_SIGN, name)) or re.search(_GETTER, name + sign):
            continue
        (start, end), quoted = read_value(text, position)
        rest = pattern(r"(?: \w{1,20}){1,11}(?=[ \t\r]*(?:\n|$|</| --))").match(text, end, end + 300)
        if rest and (not sign.isspace() or name.startswith("-")) and values.is_phrase(text[start : rest.end()]):
            end, quoted = rest.end(), True
        if _is_secret(name, sign, text[start:end], quoted, text[end : end + 20].lstrip(" \t")):
            yield start, end
            position = end
        elif not quoted and end - start > 200:
            position = end  # Or each name inside a long value would have the rest of it read again.


def read_value(text: str, position: int) -> tuple[Span, bool]:
    """The span of the value that starts here, and whether it is in quotes."""
    found = pattern(_VALUE).match(text, position, position + 4096)
    start, end = found.span(found.lastindex or 0) if found else (position, position)
    if not found or not found["bare"]:
        return (start, end), bool(found)
    value = pattern(r"[&;,](?=[\w .-]{1,30}=)|</|&&|\)[]:]").split(text[start:end], maxsplit=1)[0]
    return (start, start + len(value.rstrip(",;.)}]"))), False


def _is_secret(name: str, sign: str, value: str, quoted: bool, after: str) -> bool:
    if not values.is_literal(value) or re.match(r"--|\w+:$", value):
        return False
    if pattern(r"(?:^|[_.-])(?:pin|t?otp)$").search(lower := name.lower()):
        return (value.isdigit() and len(value) > 3) or values.could_be_password(value)
    generated, names_secret = " " not in value and values.is_generated(value), re.search(_SECRET_NAME, lower)
    if not quoted and pattern(_EXPRESSION).match(value) and not values.is_made_up(value):
        return bool(names_secret) and name.isupper() and sign == "=" and not re.search(r"[(\[]", value)
    if names_secret:
        return generated or values.is_made_up(value) or _is_plain_password(name, sign, value, quoted, after)
    if re.search("auth$|cred", lower) and values.looks_like_password(re.sub(r"^[\w.@-]+[/:]", "", value)):
        return True  # user/password
    if name == "--token" or "cred" in lower:
        return generated or values.could_be_password(value)
    is_name = lower == "key" or value.islower() or not values.looks_like_password(value)
    return (generated or not is_name) and not values.is_public(value)


def _is_plain_password(name: str, sign: str, value: str, quoted: bool, after: str) -> bool:
    """Whether plain words after a name like `password` are its value, and not code, a type, a message or a sentence."""
    if " " in value:
        return not pattern(_MESSAGE).search(value) and (":" not in sign or value.islower() or values.is_phrase(value))
    if sign.isspace() and "pass" in name.lower() and (quoted or not re.match(r"\w+[_.-]", name)):
        return quoted or values.is_unusual(value)
    if sign.isspace() or sign.endswith(("(", ",", ", ")) or name.lower() in ("pass", "pwd"):
        return values.could_be_password(value) or (quoted and "password" in name.lower() and values.is_noun(value))
    ends_line = after[:1] in ("", "\n", "\r", "<", "\\", "#")
    if quoted or (name.isupper() and (sign == "=" or (ends_line and "_" in name))):
        return len(value) > 3 or not value.isdigit()
    if pattern(r"(?i)pass|pwd|secret|token|key|str$|^\d{1,3}$").search(value) and not ("-" in value and "pass" in name):
        return False
    if sign == "=":
        return not re.match(r"\)|,(?! [a-z]+ )", after)  # As a keyword argument it is a variable.
    return ends_line and (values.could_be_password(value) or (value.islower() and values.is_unusual(value)))
