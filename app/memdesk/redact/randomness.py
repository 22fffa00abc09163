"""What a run of characters looks like: noise, a password that someone made up, or a name."""

import re
from itertools import pairwise

# For each letter, those that commonly follow it inside an English word or an abbreviation in code.
_FOLLOWERS = {
    "a": "bcdfgiklmnprstuvwxy", "b": "aeijlorsuy", "c": "acehiklorstuy", "d": "abdegilorstuy",
    "e": "abcdefgilmnopqrstvwxy", "f": "aefilortuy", "g": "aeghilnorstu", "h": "aeimortuy",
    "i": "abcdefgklmnoprstvxz", "j": "aeosu", "k": "aeisw", "l": "adefilopstuvy", "m": "abdeilmopsu",
    "n": "acdefgiklnopstuvy", "o": "abcdfgijklmnoprstuvwx", "p": "aehiloprstuy", "q": "lu",
    "r": "acdefgiklmnoprstuvy", "s": "acehiklmnopqstuvwy", "t": "acefhilmoprstuwy", "u": "abcdefgilmnprst",
    "v": "aeio", "w": "aehinors", "x": "aceipt", "y": "elmnopst", "z": "aeio",
}  # fmt: skip
_PAIRS = frozenset((first, second) for first, seconds in _FOLLOWERS.items() for second in seconds)
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_TECHNICAL = re.compile(
    r"(?i)(?:sha3?|md|base|b|utf|socks|aes|rsa|hs|rs|es|ps|ed|curve|secp|pbkdf|argon|blake|chacha|poly|oauth|auth|pkcs"
    r"|x|tls|tlsv|ssl|ipv|http|iso|rfc|u?int|float|win|arm|amd|aarch|ec|s|route|log|neo|boto|psycopg|sqlite|python|py"
    r"|node|java|jdk|php|crc|fido|saml|krb|i|l|k|a|e|v|h|cp|latin|urllib|jinja|pg|cuda|gpt|net)[-_]?\d{1,5}"
    r"(?!\d)[a-z]{0,2}|1password|2fa|\d+(?:st|nd|rd|th|ms|[kmgt]i?b|[smhdx]|px|-?(?:bit|byte|char|digit|day|hour|min"
    r"|sec)[a-z]*)\b"
)
_FILE = re.compile(r"[\w.@-]*\.[a-z][a-z0-9]{0,9}(?::\d+)*")
_CONSTANT = re.compile(
    r"[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|[A-Z]{2,10}-\d[\d-]*|(?:[A-Z][a-z]+\.)(?:[A-Z]\w*\.)+[A-Z]\w*|0x[0-9a-f]{1,16}"
    r"|[a-z]+\d{0,2}[a-z]*\.(?:_?[a-z_]+\.)*(?:[A-Z]{1,5}[a-z]{2,}(?:[A-Z][a-z]+)*|_?(?:[a-z]+|[A-Z]+)_[\w]+)"
    r"|\d{1,3}-[a-z]+|(?i:aes|sha|rsa|base|utf)-?\d{1,4}(?:-[A-Za-z]+\d?)+|[A-Za-z]+[\d.]*(?:-[A-Za-z]+)?-[\d.]+B(?:-\w+)*"
)
_ALPHABET = re.compile(r"abcdef[gh]|ABCDEF[GH]|^0x[0-9a-fA-F]+$")
_NUMBERED = re.compile(r"[0-9a-f]{7,12}|(?:[a-z]+[-_])+\d[a-z]?|[a-z]{1,5}\d|[A-Z]+\d|_.*|.*_.*_.*")
_SIGNED_NAME = re.compile(
    r"[a-z\d][\w.-]*(?:#\d+|@v?\d{1,2}|[~^]\d|[*+%&?][a-z\d_.]+|@[a-z][a-z\d-]+|![rs]|\+)|[a-z\d-]+!|.*(?:%[0-9A-F]{2}"
    r"|\*\.|##|\.\w+#).*"
)
_MEMORABLE = re.compile(
    r"(?=.*[-_.]?\d\d)(?:\d{1,4}[-_])?[A-Z][a-z]{2,}\d{0,4}(?:-\d{1,4})?(?:-[A-Z][a-z]{2,}\d{0,4}(?:-\d{1,4})?){1,5}"
    r"|[A-Za-z]+[0134578][a-z]{1,4}[0134578][a-z]+\d*|[a-z]{4,}(?!16|32|64|128|256|512)\d{2,4}[a-z]{4,}\d*"
    r"|(?!.*(?:fix|feat|bug|issue|test|api|app|web|serv|prod|stag|dev|build|port|user|job|run|add|the))"
    r"(?:[a-z]{3,}-){2,3}(?!19|20|80|\d000)\d{4}"
    r"|(?i:spring|summer|autumn|winter|welcome|passw[o0]rd|changeme|letmein|qwerty)\d{2,4}!?"
)
_SIGN = re.compile(r"[!@#$%^&*+~?]")
_CODE = re.compile(r"""[()\[\]{}<>\\/|="'`;,]|::|\*\*|^[-$%@#~*&^.+]|[@#^~]v?\d+\.\d|@[\w-]+\.[a-z]{2}|[^!-~]""")


def noise(word: str) -> float:
    """The share of neighbouring characters that a person would not write: about 0.7 if random, under 0.4 in names."""
    odd = steps = 0
    for part in re.split(r"[\W_]+", word):
        pieces = _PIECE.findall(part)
        steps += max(len(part) - 1, 0)
        odd += max(len(pieces) - 1, 0)
        odd += sum(pair not in _PAIRS for piece in pieces if piece.isalpha() for pair in pairwise(piece.lower()))
    return odd / max(steps, 1)


def is_random(word: str) -> bool:
    """Whether a generator made it. The shorter it is, the more evidence that takes."""
    if len(word) < 10 or _ALPHABET.search(word):
        return False
    if word[1:].islower() and word.isalpha():
        return len(word) >= 16 and noise(word) >= 0.45
    worded = sum(len(piece) for piece in _PIECE.findall(word) if len(piece) > 3 and _is_word(piece))
    plain = _TECHNICAL.sub("", word) if worded * 3 > len(word) else word
    numbers = len(re.findall(r"[A-Za-z]\d+(?=[A-Za-z])", plain))
    bar = (0.6 if len(word) < 14 else 0.5 if len(word) < 20 else 0.42) - 0.07 * min(numbers, 3)
    return worded < len(word) * (0.5 + 0.1 * min(numbers, 3)) and noise(plain) >= bar


def _is_word(piece: str) -> bool:
    return piece.isalpha() and _PAIRS.issuperset(pairwise(piece.lower()))


def is_name(word: str) -> bool:
    """A file, a host, a constant, a ticket or a piece of code."""
    return bool(_CODE.search(word) or _FILE.fullmatch(word) or _CONSTANT.fullmatch(word))


def is_made_up(word: str) -> bool:
    """Could be a password, like `hunter2`. Too weak a sign without talk of passwords nearby."""
    if not 6 <= len(word) <= 128 or is_name(word) or ":" in word or _is_technical(word):
        return False
    plain = "-".join(part for part in re.split(r"[-_.]", word) if not _is_technical(part))
    if sum(map(str.isalpha, plain)) < 3:
        return False
    if _SIGN.search(plain.rstrip("!?*")):
        return not re.fullmatch(r"(?i)(?:ctrl|cmd|alt|shift)\+.*|[a-z]+\+[a-z]+", plain)
    return any(map(str.isdigit, plain)) and not _NUMBERED.fullmatch(plain)


def _is_technical(word: str) -> bool:
    return bool(_TECHNICAL.fullmatch(word))


def is_password(word: str) -> bool:
    """Is a password wherever it stands: names are not written like `Summer2024!`, `Red-Fox-77` or `tr0ub4dor`."""
    if len(word) < 8 or not is_made_up(word) or _SIGNED_NAME.fullmatch(word):
        return False
    signed = _SIGN.search(word.rstrip("?*")) and any(map(str.isdigit, word)) and any(map(str.islower, word))
    return bool(signed or _MEMORABLE.fullmatch(word)) and word.count(".") < 2
