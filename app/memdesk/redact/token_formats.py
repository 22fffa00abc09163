"""Secrets that show by their own shape, whatever stands around them."""

import re
from collections.abc import Iterator

from memdesk.redact.randomness import is_password, is_random, noise
from memdesk.redact.spans import Span, pattern

_VENDORS = (
    r"(?i:(?:s?sk|(?<![a-z])st)_(?:live|test)_|st_(?:live|test)_(?=[a-z._-]{0,40}\d))[\w.-]*[\w-]|st_eyJ[\w.-]+|"
    r"(?<![\w-])eyJ[\w-]{8,}+(?:\.[\w-]*[\w-]){1,4}|(?<![A-Za-z0-9])(?:(?:gh[pousr]_|github_pat_|gl(?:pat|rt|dt|ptt"
    r"|cbt)-|xox[a-z][-.]|xapp-|whsec_|rk_(?:live|test)_|shp(?:at|ss|ca|pa)_|do[por]_v1_|dckr_pat_|lin_api_|sntry[su]_"
    r"|glsa_|sbp_|sb_secret_|GOCSPX-|AIza|ya29\.|hv[sb]\.|dp\.(?:st|pt)\.|tskey-|sq0[a-z]{3}-|PMAK-|NRAK-|ATATT"
    r"|AGE-SECRET-KEY-|pypi-Ag|sk-(?:ant|proj|or|live|test)-)[\w-]{8,}(?:\.[\w-]{8,})*|sk-(?=[\w-]{0,40}\d)[\w-]{16,}"
    r"|(?:npm|hf|gsk|r8|pplx|xai|nfp)[_-][A-Za-z0-9]{24,}|SG\.[\w-]{12,}\.[\w-]{12,}|(?:AKIA|ASIA)[A-Z0-9]{12,}|"
    r"(?:key-|SK|dapi)[0-9a-f]{32}|[0-9a-f]{32}-us\d+|\d{8,10}:AA[\w-]{30,}|\$(?:2[aby]|argon2i?d?|6|5|y"
    r"|apr1)\$[\w$./+=,]{20,})"
)
_WEBHOOKS = (
    r"(?:hooks\.slack\.com/(?:services|workflows|triggers)|discord(?:app)?\.com/api/webhooks"
    r"|office\.com/webhookb2)/([\w/@-]{8,})"
)
_URL = r"""://(?:[^\s/:\[\]"']{0,100}:(?!\d{1,5}[/?,"'])([^\s"'`]{1,200}?)|([\w-]{20,200}))@(?=[\w.\[$<{-])(?![^\s@,"'`]{0,60}@[a-z])"""
_DSN = r"(?:thin:\w{1,40}/|\w:(?=[^\s:@]{1,100}@tcp\())(?![$%{<])([^\s:@]{1,100})@"
_PIECE = r"""[^"'`()\[\]{}<>=:,;|\\]{8,}"""
_URL_PIECE = r"(?<==)[\w.!$-]{8,}|(?<=//)[\w.!$#-]{8,128}(?=@)"
_KEY_EDGE = r"-{4,5} ?(BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{0,5}"
_KEY_LINES = (
    r"(?:(?:\s|\\[nr])*+(?:\d{1,6}[\t→])?(?:[\w-]{1,20}: [^\n\\]{1,80}|[A-Za-z0-9+/=]{16,}|(?<=\n)[\w+/=]+$))*+"
)
_LINES_ABOVE = r"(?:(?:\s|[nr]\\)*+(?:(?!n\\)[A-Za-z0-9+/=])++(?=[ \t]*\n|n\\|$))*+"
"""Matched against reversed text."""
_LONG_WORD = re.compile(r"(?<![!-~])[!-~]{8,}")
_PLAIN_WORD = re.compile(r"[\W_]*+(?:(?:[A-Za-z][a-z]{0,14}+|[A-Z]{2,9}+)(?:[\W_]++|$))*+")
_HEX = re.compile(r"(?:0x)?[0-9a-f]+|[0-9A-F]+")
_DIGEST = (
    r"(?:sha|md5|hash|digest|checksum|etag|commit|revision|rev|trace|span|request|id|uuid|guid|container|image"
    r"|fingerprint|integrity|h1)\d{0,3}s?\b(?:\W{1,4}\w{1,4})?\W{0,4}$"
)
_PUBLIC = re.compile(r"(?:sha(?:1|256|384|512)[-:]|SHA256:|h1:|toolu_|msg_|req_)")


def private_keys(text: str) -> Iterator[Span]:
    """Whole blocks, and what is left of one that lost its first or last line."""
    if "PRIVATE KEY" not in text:
        return
    edges = list(pattern(_KEY_EDGE).finditer(text))
    floor = 0
    for edge, following in zip(edges, [*edges[1:], None], strict=False):
        if edge[1] == "END":
            above = pattern(_LINES_ABOVE).match(text[floor : edge.start()][::-1])
            if above and above.end() > 16:
                yield edge.start() - above.end(), edge.end()
        elif following and following[1] == "END":
            yield edge.start(), following.end()
        elif (
            lines := pattern(_KEY_LINES).match(text, edge.end(), following.start() if following else len(text))
        ) and lines[0]:
            yield edge.start(), lines.end()
        floor = edge.end()


def shaped(text: str) -> Iterator[Span]:
    yield from private_keys(text)
    for word in _LONG_WORD.finditer(text):
        plain = _PLAIN_WORD.fullmatch(word[0])
        if not plain or "_" in word[0] or "-" in word[0]:
            yield from (found.span() for found in pattern(_VENDORS).finditer(text, *word.span()))
        if not plain or "://" in word[0]:
            yield from _within(text, *word.span())


def _within(text: str, start: int, end: int) -> Iterator[Span]:
    word = text[start:end]
    if "hook" in word:
        yield from (found.span(1) for found in pattern(_WEBHOOKS).finditer(text, start, end))
    if "://" in word:
        for found in pattern(_URL).finditer(text, start, end):
            if not pattern(r"\$\{?[A-Z_a-z]+\}?|\$?\{.*\}|<.*>|\*+|%s|\$\(.*\)").fullmatch(found[1] or found[2]):
                yield found.span(1 if found[1] else 2)
    if "@" in word:
        yield from (found.span(1) for found in pattern(_DSN).finditer(text, start, end))
    for found in pattern(_URL_PIECE if "://" in word else _PIECE).finditer(text, start, end):
        bare = found[0].rstrip(".?*").lstrip("*")
        if len(bare) <= 128 and (is_password(bare) or _is_signed_noise(bare)):
            first = found.start() + found[0].index(bare)
            yield first, first + len(bare)
    for found in pattern(r"(?<!\\)[A-Za-z0-9+/_-]{10,}={0,2}").finditer(text, start, end):
        public = _PUBLIC.search(text, max(found.start() - 7, 0), found.start() + 7)
        if not public and not pattern(r"\.(?:js|css|map|png|svg)\b").match(text, found.end()):
            yield from _noise_in(text, found)


def _is_signed_noise(word: str) -> bool:
    """A generated password or token with punctuation in it."""
    letters = re.sub(r"[!@#$%^&*~+?_.-]", "", word)
    if "." in word:
        signed = pattern(r"(?!.*\._)(?=.*[a-z])(?=.*[A-Z])(?=.*\d)(?:[^.]{4,}\.){1,4}(?![a-z]+$)[^.]{4,}").fullmatch(
            word
        )
    else:
        signed = pattern(r"(?![\w-]+@[a-z]+$|[\w+]*(?:%[23][0-9A-F][\w+]*)+$).*[!@#$%^&*~]").match(word)
    return bool(signed) and letters.isalnum() and not _HEX.fullmatch(letters) and is_random(letters)


def _noise_in(text: str, run: re.Match[str]) -> Iterator[Span]:
    word, start = run[0], run.start()
    parts = list(re.finditer(r"[A-Za-z0-9]+", word))
    mixed = word not in (word.lower(), word.upper())
    if len(parts) > 1 and not all(_HEX.fullmatch(part[0]) for part in parts):
        worded = sum(
            len(part[0])
            for part in parts
            if _PLAIN_WORD.fullmatch(part[0]) and len(part[0]) > 2 and noise(part[0]) < 0.3
        )
        grouped = len(parts) > 2 and len({len(part[0]) for part in parts}) == 1 and len(parts[0][0]) > 3
        hashed = any(len(part[0]) > 6 and _HEX.fullmatch(part[0]) for part in parts)
        if (grouped or (mixed and worded < len(word) * 0.4 and not hashed)) and len(word) > 11 and is_random(word):
            yield run.span()
            return
    for part in parts:
        first, last = start + part.start(), start + part.end()
        if _HEX.fullmatch(part[0]):
            if _is_hex_key(text, first, last):
                yield first, last
        elif is_random(part[0]) and (len(part[0]) > 11 or len(parts) == 1):
            yield first, run.end() if part is parts[-1] else last


def _is_hex_key(text: str, start: int, end: int) -> bool:
    """Hex digits that have neither the length of a commit or a SHA-256, nor the setting of a digest or an id."""
    word = text[start:end]
    if (
        len(word) < 16
        or len(word) in (40, 64)
        or sum(map(str.isalpha, word)) < 2
        or word.isalpha()
        or word.startswith("0x")
    ):
        return False
    before = text[max(start - 30, 0) : start].lower()
    return not (before.endswith("/") or pattern(_DIGEST).search(before) or pattern(r"  \S|\.\w|/").match(text, end))
