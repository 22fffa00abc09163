"""Secrets given in a sentence. Any word that could be one goes when credentials are spoken of nearby."""

import re
from collections.abc import Iterator

from memdesk.redact.passphrases import PASSWORD, is_noun, is_odd, placed
from memdesk.redact.randomness import is_made_up, is_name, noise
from memdesk.redact.spans import Span, pattern

REACH = 160
"""How many characters away a word about credentials still counts."""

_CUE = re.compile(
    rf"\b(?=[abcdegklmoprstuvwп])(?:(?P<password>{PASSWORD}|cred(?:ential)?s?|log(?:g?ing|ged|s)?[ -]?(?:in(?:to)?"
    rf"|on)s?"
    r"|sign(?:ing|ed|s)?[ -]?in(?:to)?|unlock(?:s|ed)?|(?:the|my|with|and|db|admin|root|user|wifi) pass|pass(?= is "
    r"|: )|(?:gets?|lets?) (?:you |me |us )?in|authenticates?|decrypts?|magic word|basic auth)|(?P<key>secrets?"
    r"|tokens?|(?:api)?keys?|bearer|auth|pat)"
    r"|(?P<pin>pin|otp|(?:access|door|recovery|backup|2fa|mfa|verification|security) codes?)"
    r"|(?P<access>user(?:name)?|account|admin|root|sudo|ssh|sftp|smtp|vpn|wifi|connect|access|prompt(?:s|ed)|asks"
    r"|rotated|keystore|vault)"
    r"|(?P<hint>pass|phrase|mnemonic|seed words|opens|(?:en|de)crypt(?:s|ed)?|authenticated|got in|u(?=: )"
    r"|(?:gets?|lets?) (?:you|me|us) into))\b"
)
_WIDE_PASSWORD = "(?:密码|密碼|口令|パスワード|비밀번호)[^!-~\n]{0,6}[:=]? ?([!-~]{4,})"
_WORD = re.compile(r"[!-~]{4,}")
_EDGES = "\"'`()[]{}<>,.;:?*"
_LINK = (
    r"(?: (?:for|on|of|to|at|i|we|you|there|here)(?: [\w.@'-]{1,40}){0,5}?)??"
    r"(?P<verb>'s| is| was| will be| should be| would be| to| as| ist| est| es| [-–—=]|:)"
    r"(?: (?:now|still|just|simply|literally|actually|currently|always|(?:set|changed|reset) to))*:?\s{1,3}"
)
_CHANGE = r"\b(?:(?:re)?set|chang|updat|rotat|switch)"
_VALUE = (
    r"""["'`“](?P<quoted>[^"'`”\n]{3,100})["'`”]|(?P<mixed>(?=\S{0,40}[a-z])(?=\S{0,40}\d)\S{5,100}[^\s.,;)])"""
    r"|(?P<bare>[^\s,;]{3,100}?(?: [a-z]{3,12}){0,5}?)"
    r"(?=[.!?)]*[ \t\r]{0,20}(?:\n|$)|[.,;!?)]\s| (?:and|but|so|if|for|on|btw|lol|by the way|until|in case)\b| [-–—(])"
    r"|(?P<long>[a-z][a-z-]{9,60})(?<!en)(?<!nt)(?<!ry)(?<!al)(?<!us)(?<!ss)(?<!on) "
)
_BEFORE = (
    r"""(?:use|try|type|enter|with) ["'`]?([^\s"'`]{4,40})["'`]? (?:as|for) (?:the|its|your|a) (?:\w+ )?$"""
    r"""|["'`]([^\s"'`]{4,40})["'`] is the (?:\w+ )?$"""
)
_NAMING = r"""(?:\b(?:as|user(?:name)?|account|host|server|branch|on|in|for|at|of|from)(?: is|:)?(?: the)? |@)[`'"]?$"""
_MEMORABLE = (
    r"[A-Za-z]{5,}\d{2,4}[A-Za-z]*!?"
    r"|[A-Za-z]{3,}[-_.](?:[A-Za-z]{3,}[-_.]?\d{2,4}|\d{2,4}[-_.][A-Za-z]{3,})(?:[-_.][A-Za-z]+)*!?"
)
_HANDING = r"""(?:\b(?:with|use|using|try|enter|type|it'?s|give it|paste)|/) ["'`]?$"""
_OFFER = _HANDING + r"""|(?:\b(?:is|was|to|and|key|token|secret|password)|'s|[:=,-]) ["'`]?$"""
_DIGITS = r"(?: for(?: \w{1,20}){1,4}?)?(?: is| are|:)? (\d{3,8}(?:[ -]\d{3,8}){1,7})\b"
_AFTER_ACCOUNT = r"[/:]([A-Za-z]{4,40}\d{3,8}!?)(?![\w/:-]|\.\w)"
_ACCOUNT_BEFORE = (
    r"\b(?:same (?:user|login|account)|(?:(?:user(?:name)?|login)(?: is|:)|in as) [\w.@-]{2,60}),?(?: and| with)? $"
)
_LAST_WORD = r"([A-Za-z]{4,40})(?=[.!]?[ \t\r]{0,20}(?:\n|$)|[,.;] | \()"
_ACCOUNT_AFTER = r"(?: are| is|:)? [\w.@-]{2,60} ?/ ?"
_HEX = r"[0-9a-fA-F]{12,}|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4,12}){4}"
_NOT_A_KEY = (
    r"(?:\b(?:commit\w*|sha\d*|hash|digest|rev|(?:uu|_)?id|merged?|revert\w*|pick|bisect|git \w+|idempotency.key"
    r"|primary key)\b(?:\W+(?:is|was|to|of|--?[\w-]+))*|\b(?:in|at|since|by|from|before|after))\W+$"
)


def spoken(text: str, folded: str) -> Iterator[Span]:
    if not text.isascii():
        given = pattern(_WIDE_PASSWORD).finditer(text)
        yield from (found.span(1) for found in given if is_made_up(found[1]) or found[1].isdigit())
    read, searched = dict.fromkeys(_JUDGES, 0), 0
    for cue in _CUE.finditer(folded):
        kind = cue.lastgroup or ""
        if pattern(PASSWORD + "|secret|magic word|.* pass").fullmatch(cue[0]):
            yield from _given(text, folded, cue)
        yield from _paired(text, folded, cue)
        if kind == "pin" and (digits := pattern(_DIGITS).match(folded, cue.end())):
            yield digits.span(1)
        yield from placed(text, folded, max(cue.start() - REACH // 2, searched), cue.end() + REACH)
        searched = cue.end() + REACH
        if kind == "hint":
            continue
        # Each word is judged once for each kind of cue, however many cues crowd around it.
        reach = REACH if kind == "password" else REACH // 2
        for found in _WORD.finditer(text, max(cue.start() - reach, read[kind]), cue.end() + reach + 200):
            if found.start() > cue.end() + reach:
                break
            read[kind] = found.end()
            word = found[0].strip(_EDGES)
            if len(word) > 11 or not word.isalpha() or not word[1:].islower():
                yield from _suspect(text, found.start() + found[0].find(word), word, cue)


def _given(text: str, folded: str, cue: re.Match[str]) -> Iterator[Span]:
    """A password of plain words, or one that looks like code, shows only by its place in the sentence."""
    before = pattern(_BEFORE).search(folded, max(cue.start() - 60, 0), cue.start())
    if before and before.lastindex and is_odd(text[slice(*before.span(before.lastindex))]):
        yield before.span(before.lastindex)
    link = pattern(_LINK).match(folded, cue.end(), cue.end() + 200)
    if not link or (
        link["verb"] in (" to", " as") and not pattern(_CHANGE).search(folded, max(cue.start() - 40, 0), cue.start())
    ):
        return
    found = pattern(_VALUE).match(folded, link.end(), link.end() + 200)
    if not found or not found.lastgroup:
        return
    start, end = found.span(found.lastgroup)
    words = text[start:end].split()
    if found.lastgroup == "mixed":
        secret = not pattern(r"[$<{%~/]|\w+://|.*\(\)|[\w.]{3,}\(|.*\.[a-z]{2,4}$").match(words[0]) and is_made_up(
            re.sub(r"\W", "", words[0])
        )
    elif found.lastgroup == "quoted":
        secret = bool(words) and not is_name(words[0]) and (len(words) > 1 or is_odd(words[0]))
    else:
        secret = (
            is_odd(words[0])
            if len(words) == 1
            else len(words) > 2 and all(map(is_odd, words[1:])) and ("phrase" in cue[0] or is_odd(words[0]))
        )
    if secret:
        yield start, end


def _paired(text: str, folded: str, cue: re.Match[str]) -> Iterator[Span]:
    """Beside an account's name, even a weak password needs no verb to introduce it."""
    start, end = cue.span()
    if cue[0] in ("admin", "root"):
        if folded[start - 1 : start] in " \n`\"'(" and (found := pattern(_AFTER_ACCOUNT).match(text, end)):
            yield found.span(1)
        return
    if cue[0] == "creds":
        between = _ACCOUNT_AFTER
    elif pattern(PASSWORD).fullmatch(cue[0]) and pattern(_ACCOUNT_BEFORE).search(folded, max(start - 80, 0), start):
        between = " "
    else:
        return
    if (found := pattern(between + _LAST_WORD).match(text, end)) and is_noun(found[1]):
        yield found.span(1)


def _suspect(text: str, start: int, word: str, cue: re.Match[str]) -> Iterator[Span]:
    kind, end = cue.lastgroup or "", start + len(word)
    if kind in ("password", "access") and (pair := pattern(r"[A-Za-z][\w.@-]{0,40}[:/]([^:/]+)").fullmatch(word)):
        word = pair[1]
    start = end - len(word)
    lead = text[max(start - 40, 0) : start].lower()
    distance = start - cue.end() if start >= cue.end() else cue.start() - end
    if pattern(_HEX).fullmatch(word):
        secret = kind in ("password", "key") and distance < 50 and not pattern(_NOT_A_KEY).search(lead)
    else:
        secret = _JUDGES[kind](word, lead, distance)
    if secret:
        yield start, end


def _near_password(word: str, lead: str, distance: int) -> bool:
    if _is_noise(word):
        return True
    chain = (
        distance < 50
        and pattern(r"[A-Za-z]{3,}(?:[-.][A-Za-z]{3,}){3,}").fullmatch(word)
        and pattern(_OFFER).search(lead)
    )
    return (is_made_up(word) or bool(chain)) and not pattern(_NAMING).search(lead)


def _near_key(word: str, lead: str, distance: int) -> bool:
    offered = (
        distance < 50 and pattern(_OFFER).search(lead) and not pattern(r"primary|foreign|cache|sort|jira").search(lead)
    )
    return _near_access(word, lead, distance) or bool(offered and len(word) > 7 and is_made_up(word))


def _near_access(word: str, lead: str, _: int) -> bool:
    """Machines and accounts have names with digits too, so it takes the form of a password and an offer of one."""
    if len(word) > 8 and pattern(_MEMORABLE).fullmatch(word) and is_made_up(word):
        return bool(pattern(_HANDING).search(lead) or (word[0].isupper() and not pattern(_NAMING).search(lead)))
    return _is_noise(word)


def _near_pin(word: str, lead: str, distance: int) -> bool:
    return distance < 30 and word.replace("-", "").isdigit() and bool(pattern(r"(?:is|:|'s|pin|code) $").search(lead))


def _is_noise(word: str) -> bool:
    bare = re.sub(r"[-+/_!@#$%^&*]", "", word)
    if (
        len(word) < 8
        or not (bare.isalnum() and bare.isascii())
        or bare.isdigit()
        or pattern(r"[0-9a-f]+|[A-Z]+-\d+").fullmatch(word)
    ):
        return False
    if word != bare and (word.islower() or word.isupper()):
        return False
    digits = len(re.findall(r"\d+", word))
    return noise(word) >= (0.6 if len(word) < 12 else 0.42) + 0.1 * (not digits and len(word) < 14) and (
        is_made_up(bare) or not digits
    )


_JUDGES = {"password": _near_password, "key": _near_key, "access": _near_access, "pin": _near_pin}
