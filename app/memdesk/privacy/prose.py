"""Secrets given in a sentence. Any word that could be one goes when credentials are spoken of nearby."""

import re
from collections.abc import Iterator

from memdesk.privacy.looks import is_made_up, is_name, is_random, noise
from memdesk.privacy.spans import Span, pattern

REACH = 160
"""How many characters away a word about credentials still counts."""

_PASSWORD = (
    r"pass(?:word|wd|phrase|code|wort)s?|pass phrase|pwd?|mot de passe|contraseña|senha|kennwort|wachtwoord|пароль"
)
_CUE = re.compile(
    rf"\b(?:(?P<password>{_PASSWORD}|cred(?:ential)?s?|log(?:g?ing|ged|s)?[ -]?(?:in(?:to)?|on)s?|sign(?:ing|ed|s)?[ -]?in(?:to)?"
    r"|unlock(?:s|ed)?|(?:the|my|its|and|with|db|admin|root|user|wifi) pass|user(?:name)?(?= \S+ (?:/|and|with) )"
    r"|(?:gets?|lets?) (?:you|me|us) in(?:to)?|authenticates?|decrypts?|magic word)"
    r"|(?P<key>secrets?|tokens?|(?:api)?keys?|bearer|auth|pat)|(?P<pin>pin|otp|(?:access|door|recovery|backup|2fa) code))\b"
)
_WIDE_PASSWORD = re.compile("(?:密码|密碼|口令|パスワード|비밀번호)[^!-~\n]{0,6}[:=]? ?([!-~]{4,})")
_WORD = re.compile(r"[!-~]{4,}")
_EDGES = "\"'`()[]{}<>,.;:?*"
_GIVEN = (
    r"(?: (?:for|on|of|to|at)(?: [\w.@'-]{1,40}){1,4}?)?(?:'s| is| was| will be| should be| to| as| ist| est| es| [-–—=]|:)"
    r"(?: (?:now|still|just|simply|literally|actually|currently|always|set to|changed to|reset to))*:? "
    r"""(?:["'`“](?P<quoted>[^"'`”\n]{3,100})["'`”]|(?P<bare>[^\s,;]{3,100}?(?: [a-z]{3,12}){0,5}?)"""
    r"(?=[.!?)]*(?:\s*\n|$)|[.,;!?)]\s| (?:and|but|so|if|for|on|btw|by the way|until|in case|[-–—(])))"
)
_BEFORE = r"""(?:use|try|type|enter|with) ["'`]?([^\s"'`]{4,100})["'`]? (?:as|for) (?:the|its|your|a) (?:\w+ )?$"""
_ORDINARY = frozenset(
    """the not now still too also same wrong right correct incorrect invalid valid empty blank null none weak strong long
    short fine okay good bad old new stale set unset sent kept read reset shown hidden known unknown gone lost there here
    this that these those what whatever where something anything nothing mine yours ours theirs his her its their our your
    secret private public safe secure insecure unsafe plain plaintext optional mandatory necessary different unique random
    default case-sensitive visible only never always just out over via from with without inside under above below about
    elsewhere somewhere part one all any some them each every both either done due broken written given taken left put
    held built made true false fresh simple easy hard present absent current temporary and but for you use get log sign
    login connect access work match change unlock run see ask check enter type keep make have disk logs stdout stdin git
    vault env keychain bitwarden lastpass 1password bcrypt argon2 argon2id scrypt anyone everyone someone users user
    again first last next enough ready ok down back off obsolete read-only write-only per more less very""".split()  # noqa: SIM905
)


def spoken(text: str, folded: str) -> Iterator[Span]:
    if not text.isascii():
        yield from (
            found.span(1) for found in _WIDE_PASSWORD.finditer(text) if is_made_up(found[1]) or found[1].isdigit()
        )
    read = {"password": 0, "key": 0, "pin": 0}
    for cue in _CUE.finditer(folded):
        kind = cue.lastgroup or ""
        if pattern(_PASSWORD + "|secret|magic word|.* pass").fullmatch(cue[0]):
            yield from _given(text, folded, cue)
        reach = REACH if kind == "password" else REACH // 2
        start, end = max(cue.start() - reach, read[kind]), cue.end() + reach
        for found in _WORD.finditer(text, start, end + 200):
            if found.start() > end:
                break
            read[kind] = found.end()
            if not found[0].islower() or not found[0].isalpha() or len(found[0]) > 11:
                yield from _suspects(text, found, kind, cue)


def _given(text: str, folded: str, cue: re.Match[str]) -> Iterator[Span]:
    """A password of plain words shows only by its place in the sentence."""
    before = pattern(_BEFORE).search(folded, max(cue.start() - 130, 0), cue.start())
    if before and _is_odd(text[slice(*before.span(1))]):
        yield before.span(1)
    found = pattern(_GIVEN).match(folded, cue.end(), cue.end() + 300)
    if not found or not found.lastgroup:
        return
    start, end = found.span(found.lastgroup)
    words = text[start:end].split()
    if found.lastgroup == "quoted":
        if words and not is_name(words[0]) and (len(words) > 1 or _is_odd(words[0])):
            yield start, end
    elif len(words) == 1 or "phrase" in cue[0] or len(words) > 3:
        if all(map(_is_odd, words[:1] if "phrase" in cue[0] else words)):
            yield start, end


def _is_odd(word: str) -> bool:
    """Not what an ordinary sentence says about a password."""
    return not (
        word.lower() in _ORDINARY
        or is_name(word)
        or pattern(r"[a-z-]+(?:ed|ing|ly|[ai]ble|ive)|[a-z]+(?:_[a-z]+)+|\d{1,3}|\W+").fullmatch(word)
    )


def _suspects(text: str, found: re.Match[str], kind: str, cue: re.Match[str]) -> Iterator[Span]:
    whole = found[0].strip(_EDGES)
    pair = pattern(r"[A-Za-z][\w.@-]{0,40}[:/]([^:/]+)").fullmatch(whole) if kind == "password" else None
    word = pair[1] if pair else whole
    start = found.start() + found[0].rfind(word)
    gap = text[cue.end() : start] if start >= cue.end() else text[start + len(word) : cue.start()]
    if kind == "pin":
        secret = word.isdigit() and len(gap) < 30 and (cue[0] != "pin" or bool(pattern(r"(?:is|:|'s) $").search(gap)))
    elif pattern(r"[0-9a-fA-F]{16,}|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4,12}){4}").fullmatch(word):
        lead = text[max(start - 25, 0) : start].lower()
        secret = not pattern(r"\n|[a-z]\. ").search(gap) and not pattern(
            r"(?:commit|sha\d*|hash|digest|rev|id|uuid|merged?|revert|fixed|introduced|added|leaked|since| in| at)\W+(?:is )?$"
        ).search(lead)
    elif kind == "password":
        chain = pattern(r"[A-Za-z]{3,}(?:-[A-Za-z]{3,}){3,}").fullmatch(word) and len(gap) < 50
        secret = is_made_up(word) or _is_noise(word) or bool(chain)
    else:
        given = (
            start > cue.start() and bool(pattern(r"(?:^| is| was|'s|:| to|=) [\"'`]?$").search(gap)) and len(gap) < 50
        )
        secret = _is_noise(word) or (
            given
            and len(word) > 7
            and is_made_up(word)
            and not pattern(r"(?:primary|foreign|cache|sort) $").search(text, max(cue.start() - 9, 0), cue.start())
        )
    if secret:
        yield start, start + len(word)


def _is_noise(word: str) -> bool:
    if len(word) < 12 or is_name(word):
        return False
    return is_random(word) or (word.isalnum() and (word.islower() or any(map(str.isdigit, word))) and noise(word) > 0.4)
