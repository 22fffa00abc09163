"""What a value looks like. The more surely its place marks it as a password, the weaker the test that it must pass.

From weak to strong: `is_unusual`, `is_made_up`, `could_be_password`, `looks_like_password`, `is_password`.
"""

import re
from itertools import pairwise

from memdesk.redact.spans import MASK, pattern

# For each letter, those that commonly follow it inside an English word or an abbreviation in code.
_FOLLOWERS = {
    "a": "bcdfgiklmnprstuvwxy", "b": "aeijlorsuy", "c": "acehiklorstuy", "d": "abdegilorstuy",
    "e": "abcdefgilmnopqrstvwxy", "f": "aefilortuy", "g": "aeghilnorstu", "h": "aeimortuy",
    "i": "abcdefgklmnoprstvxz", "j": "aeosu", "k": "aeisw", "l": "adefilopstuvy", "m": "abdeilmopsu",
    "n": "acdefgiklnopstuvy", "o": "abcdfgijklmnoprstuvwx", "p": "aehiloprstuy", "q": "lu",
    "r": "acdefgiklmnoprstuvy", "s": "acehiklmnopqstuvwy", "t": "acefhilmoprstuwy", "u": "abcdefgilmnprst",
    "v": "aeio", "w": "aehinors", "x": "aceipt", "y": "elmnopst", "z": "aeio",
}  # fmt: skip
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_ORDINARY = frozenset(
    """
    a an as at be by i if in is it me my no of on or so to up we the not now still too also same wrong right correct
    incorrect invalid valid empty blank null none weak strong long short fine okay good bad old new stale set unset sent
    kept read reset shown hidden known unknown gone lost there here this that these those what whatever where something
    anything nothing mine yours ours theirs his her its their our your secret private public safe secure insecure unsafe
    plain plaintext optional mandatory necessary different unique random default case-sensitive visible only never
    always just out over via from with without inside under above below about elsewhere somewhere part one all any some
    them each every both either done due broken written given taken left put held built made true false fresh simple
    easy hard present absent current temporary and but for you use get log sign login connect access work match change
    unlock run see ask check enter type keep make have disk logs stdout stdin git vault env keychain bitwarden lastpass
    1password bcrypt argon2 argon2id scrypt anyone everyone someone users user str string again first last next enough
    ready ok down back off obsolete read-only write-only per more less very password passwords are was were been will
    would should could can may must has had does did into than then when which while how why who they she him yes yep
    nope sure thanks please skip cancel continue later stop wait dunno after before since until once often chosen drawn
    identical sensitive minimum maximum least most characters digits usual like because between behind within already
    eight twelve sixteen value being using uses needs expects takes returns sends accepts
    """.split()
)
_SOFTWARE = (
    r"auth|token|passw|passk|passph|cred|cert|secret|user|client|serv|provid|manag|config|sign|login|account|session"
    r"|error|request|respons|hash|crypt|key(?!s?$)|vault|warden|cloud|git|google|micro|azure|kube|kerberos|docker|sql"
    r"|postgres|script|python|data|file|name|path|list|space|time|stamp|base|ware|work|point|host|string|valid|check|chrom"
    r"|default|policy|reset|field|form|print|board|admin|access|identit|option|param|length|header|cookie|json|http"
    r"|factor|stag|prod|test|feat|fix|code|text|case|mail|link|algo|schem|byte|cache|index|type|value|context|releas"
    r"|deploy|build|cluster|node|backup|version|ubuntu|debian|windows|android|linux|instruct|report|order|tenant|queue"
    r"|^(?:api|app|web|dev|qa|ci|db|tls|job|run|bug|issue|port|eu|us|east|west|team|small|large|mini|pro|plan)s?$"
)
"""Parts of the names that software gives to things."""
_ENGLISH = (
    r"[a-z]*(?:[^e]ed|ing|ly|[ai]ble|ive|[ts]ion|ment|nes|les|it[yi]e?|[ae]nc[eyi]e?|ful|ure|i[sz]e|ate|ic|[ao]r[yi]e?"
    r"|ism|[ae]nt|[^t]al|(?:[ai]t|ct|ss)or|(?:i[sz]|fi|ld|dl|ag|id|[ae]t|ll|pp|nt|rt|is[ht])er|where|wise|ward|sel[fv]e?"
    r"|ou|ship|if(?:y|ie)|graphy?|[tgc]ie|u[td]e|[tur]age|log[yi]?|ular|[ao]cter|[no]er|oper|back|out|ntal|side)s{0,2}"
    r"|(?:lib|py|there|down|up|un|re[^d]|de[cfps]|dis|mis|non|pre|con|com[mp]|inter|over|under|sub|auto|multi|ex)[a-z]*"
)
"""The endings and beginnings that nearly all long English words have, and two nouns run together seldom do."""
_TECHNICAL = re.compile(
    r"(?i)(?:sha3?|md|base|b|utf|socks|aes|rsa|hs|rs|es|ps|ed|curve|secp|pbkdf|argon|blake|chacha|poly|oauth|auth|pkcs"
    r"|x|tls|tlsv|ssl|ipv|http|iso|rfc|u?int|float|win|arm|amd|aarch|ec|s|route|log|neo|boto|psycopg|sqlite|python|py"
    r"|node|java|jdk|php|crc|fido|saml|krb|i|l|k|a|e|v|h|cp|latin|urllib|jinja|pg|cuda|gpt|net"
    r"|keycloak|microsoft|chrome|firefox|safari|outlook|office|windows|android|ios|ubuntu|postgres|mysql|redis)[-_]?\d{1,5}"
    r"(?!\d)[a-z]{0,2}|1password|2fa|\d+(?:st|nd|rd|th|ms|[kmgt]i?b|[smhdx]|px|-?(?:bit|byte|char|digit|day|hour|min"
    r"|sec)[a-z]*)\b"
)
_CODE = r"""(?x)
    .*?(?:[()\[\]{}<>\\/|="'`;,]|::|\*\*|[^!-~]) | [-$%@\#~*&^.+?] | v?\d+\.\d           # syntax
    | .*?(?:[@\#^~]v?\d+\.\d|@[\w-]+\.[a-z]{2}) | [\w.@-]*\.[a-z][a-z0-9]{0,9}(?::\d+)*$  # a version, a host, a file
    | (?:[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|[A-Z]{2,10}-\d[\d-]*|0x[0-9a-f]{1,16})$      # a constant, a ticket
    | [A-Za-z]++\d{0,2}+[a-z]*+(?:\.(?:[A-Za-z]{2}[a-z]*+(?:[A-Z][a-z]++)*|(?=\w*_)\w++))+$  # a dotted name
"""
_REFERENCE = r"""(?x)
    \$\{?[A-Za-z_]+\d?\}?(?![\w!@\#]) | \$[({] | \$[A-Z_\d]+$ | %\( | %s | %\w+% | \#\{ | !(?:Ref|Sub|vault)
    | [{<\[(] | [*x•.…_-]+$ | \W+$ | (?i:your[-_][a-z_-]+|my[-_][a-z]+)$ | [A-Z][A-Z\d]*(?:_[A-Z\d]+)+$
    | \.{0,2}/[a-z.]+(?:[-/_.]|$) | ~/ | \w+:// | arn: | (?i:true|false|null|none|nil|undefined|yes|no|on|off|required
    |optional|string|str|bytes|text|include|omit|read|write)$
"""
_PUBLIC = r"pk[_.]|sha\d+[-/]|age1|npub1|AAAA[BCE]|MIGf|MIIBIj|MFkw|mrk-|GHSA-|(?:[\dA-F]{16}|0x\w{40}|[\dA-F]{40})$"
_PREFIXED_ID = r"(?![a-z_-]*(?:sk|key|tok|pat|sec|api|live))(?:[a-z]{2,12}[-_]){1,2}[A-Za-z0-9]{9,31}"
_SIGN = re.compile(r"[!@#$%^&*+~?]")
_NUMBERED_NAME = r"[0-9a-f]{7,12}|[a-z]+[-_]\d[a-z]?|[a-z]{1,5}\d|[A-Z]+\d|_.*|(?:.*_){3}.*|\d+-[a-z]+|\w+-\d+-\w{1,3}"
_SIGNED_NAME = r"[a-z\d][\w.-]*(?:[#~^]\d+|[*+%&?@][a-z\d_.-]*|![rs]?)|.*(?:%[\dA-F]{2}|##|\.\w+#|\+\+).*"
_JOINED_WORDS = r"(?![a-z]+[A-Z]|.*\.[a-z]{2,3}$)(?:[A-Z]?[a-z]++[-. ]?)+(?:!|(?<= )\d+)?"  # Not a variable or a file.
_WORDS_AND_NUMBER = r"(?=.*[a-z]{3})(?=.*[\dA-Z])(?:(?:[A-Za-z][a-z]++|[A-Z]?\d{1,6}+)[-_.!#]?)+"
_NAME_AND_COUNTER = r"[a-z_-]*0\d.*|[a-z]{1,8}\d\d|[A-Z]?[a-z_-]+\d|[a-z]+[-_]\d+|\D+2\D+"  # worker03, resnet50
_PASSWORD_FORM = (
    r"(?=.*\d\d)(?:\d{1,4}[-_])?(?:[A-Z][a-z]{2,}\d{0,4}-(?:\d{1,4}-)?){1,5}[A-Z][a-z]{2,}-?\d{0,4}"
    r"|[A-Za-z]+[013457][a-z]{1,4}[013457][a-z]+\d*|(?i:spring|summer|autumn|winter|welcome|letmein|qwerty)\d{2,4}!?"
)


def is_literal(value: str) -> bool:
    """As opposed to a variable, a placeholder, a path or a keyword."""
    return bool(value) and MASK[:-1] not in value and not pattern(_REFERENCE).match(value)


def is_public(word: str) -> bool:
    """Has the format of a public key, a key's id, a digest or an advisory."""
    return bool(pattern(_PUBLIC).match(word))


def has_id_prefix(word: str) -> bool:
    """Like `cus_…` or `subnet-…`. Tokens have prefixes too, but are longer."""
    return bool(pattern(_PREFIXED_ID).fullmatch(word))


def is_code(word: str) -> bool:
    return bool(pattern(_CODE).match(word))


def is_generated(word: str) -> bool:
    """Hex digits, a UUID or random characters, but not the name of a model or a part."""
    if len(word) < 10 or pattern(r"abcdef[gh]|ABCDEF[GH]|^[A-Za-z][a-zA-Z]{1,7}\d\d[A-Z\d]{0,7}$").search(word):
        return False
    if pattern(r"(?:0x)?(?=.*\d)(?=.*[a-fA-F])[0-9a-fA-F]{8}[0-9a-fA-F-]{4,}").fullmatch(word):
        return True
    parts = re.split(r"[-_./]", word)
    longest = max(parts, key=len)
    if len(parts) > 1 and len(longest) > 15:
        return is_generated(longest) or _is_random(word)
    in_groups = len(parts) > 2 and len(longest) > 3 and all(len(part) == len(longest) for part in parts)
    words = sum(len(part) > 2 and not _noise(part) for part in parts if part.isalpha())
    return (len(longest) > 5 or in_groups) and words < 2 and _is_random(word)


def is_unusual(word: str) -> bool:
    """Not what an ordinary sentence says about a password. Enough after "the password is"."""
    grammar = pattern(r"[A-Z]?[a-z-]+(?:[^e]ed|[a-z]{2}ing|[^fn]ly|[ai]ble|ive|[or]nal|ous|ful|ary)|[a-z]+(?:_[a-z]+)+")
    is_usual = word.lower() in _ORDINARY or grammar.fullmatch(word) or re.fullmatch(r"\d{1,3}|\W+", word)
    return not (is_usual or is_code(word) or _TECHNICAL.fullmatch(word))


def is_noun(word: str) -> bool:
    """A plain word that has nothing to do with software, such as `kittens`."""
    return not pattern(_ENGLISH).fullmatch(word.lower()) and not _count_software_words(word) and is_unusual(word)


def is_phrase(text: str, *, may_be_sentence: bool = False) -> bool:
    """Whether plain words were strung into a passphrase, and are not a remark about one."""
    words = text.removeprefix("the ").split() if may_be_sentence else text.split()
    if len(words) < 3:
        return len(words) == 2 and all(map(is_noun, words))
    usual = sum(word.lower() in _ORDINARY or _count_software_words(word) > 0 for word in words)
    if usual and not is_unusual(words[0]) and words[0].lower() not in ("correct", "i", "my"):
        return False
    if may_be_sentence or len(words) > 11:
        return usual * 2 <= len(words) and (may_be_sentence or min(map(len, words)) > 2)
    return usual <= (len(words) + 1) // 4 and (is_noun(words[0]) or sum(map(is_noun, words)) * 2 >= len(words))


def is_made_up(word: str) -> bool:
    """Letters with digits or signs, like `hunter2`. Many names are too, so it takes a label to make it a password."""
    if not 6 <= len(word) <= 128 or not pattern(r"[\d!@#$%^&*+~?]").search(word) or ":" in word or is_code(word):
        return False
    plain = "-".join(part for part in re.split(r"[-_.]", word) if not _TECHNICAL.fullmatch(part))
    if sum(map(str.isalpha, plain)) < 3 or _TECHNICAL.fullmatch(word):
        return False
    if _SIGN.search(plain.rstrip("!?*")):
        return not re.fullmatch(r"(?i)(?:ctrl|cmd|alt|shift)\+.*|[a-z]+\+[a-z]+", plain)
    return any(map(str.isdigit, plain)) and not pattern(_NUMBERED_NAME).fullmatch(plain)


def could_be_password(value: str) -> bool:
    """Made up and no name from software, or put together from words: `velvetcactus`, `maple-otter-lamp`, a phrase."""
    if len(value) > 8 and pattern(_JOINED_WORDS).fullmatch(value):
        words = _PIECE.findall(value)
        return is_noun(words[0]) if len(words) == 1 else (len(words) > 2 or " " in value) and is_phrase(" ".join(words))
    # `Deploy2031` and `admin123` only borrow words from software. `deploy-bot-12` is a name.
    only_borrows = re.search(r"^(?:[A-Z]|[a-z]{8})[^\W_]*$|[a-z]123|pass\w*\d|secret\d|[!@#$%&*]", value)
    return is_made_up(value) and (bool(only_borrows) or not _count_software_words(value) or is_generated(value))


def looks_like_password(word: str) -> bool:
    """Has a form that passwords often have and names seldom do: `Falcon2291`, `wren7gallop`, `x7KpQ2mZr9`."""
    if len(word) > 7 and is_made_up(word) and pattern(_WORDS_AND_NUMBER).fullmatch(word):
        return could_be_password(word) and _count_software_words(word) < 2 and not re.fullmatch(_NAME_AND_COUNTER, word)
    is_token = word not in (word.lower(), word.upper()) and not is_code(word) and not has_id_prefix(word)
    return is_password(word) or (is_token and is_generated(word))


def is_password(word: str) -> bool:
    """Is a password wherever it stands: names are not written like `Summer2024!`, `Red-Fox-77` or `tr0ub4dor`."""
    if len(word) < 8 or word.count(".") > 1 or not is_made_up(word) or pattern(_SIGNED_NAME).fullmatch(word):
        return False
    if _SIGN.search(word.rstrip("?*").replace("+", "")):
        return any(map(str.isdigit, word)) and any(map(str.islower, word))
    return not word.isupper() and bool(pattern(_PASSWORD_FORM).fullmatch(word)) and not _count_software_words(word)


def _count_software_words(name: str) -> int:
    return sum(bool(pattern(_SOFTWARE).search(piece.lower())) for piece in _PIECE.findall(name))


def _is_random(word: str) -> bool:
    """The shorter the word, the more evidence it takes."""
    if word[1:].islower() and word.isalpha():
        return len(word) >= 16 and _noise(word) >= 0.45
    in_words = sum(len(piece) for piece in _PIECE.findall(word) if piece[3:].isalpha() and not _noise(piece))
    plain = _TECHNICAL.sub("", word) if in_words * 3 > len(word) else word
    numbers = min(len(re.findall(r"[A-Za-z]\d+(?=[A-Za-z])", plain)), 3)
    threshold = (0.6 if len(word) < 14 else 0.5 if len(word) < 20 else 0.42) - 0.07 * numbers
    return in_words < len(word) * (0.5 + 0.1 * numbers) and _noise(plain) >= threshold


def _noise(word: str) -> float:
    """The share of neighbouring characters that a person would not write: about 0.7 if random, under 0.4 in names."""
    parts, pieces = re.findall(r"[^\W_]+", word), _PIECE.findall(word)
    rare = sum(b not in _FOLLOWERS[a] for piece in pieces if piece.isalpha() for a, b in pairwise(piece.lower()))
    return (len(pieces) - len(parts) + rare) / max(sum(map(len, parts)) - len(parts), 1)
