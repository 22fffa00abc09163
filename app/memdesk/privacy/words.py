"""Telling a password made of words from the words of a sentence, without a dictionary."""

import re

from memdesk.privacy.looks import is_made_up, is_name
from memdesk.privacy.spans import pattern

PASSWORD = (
    r"pass(?:w[or]{1,2}d|wd|phrase|code|wort)s?|pas(?:sowr|wor)d|pass phrase|ps?wd?|mot de passe|contraseña|senha"
    r"|kennwort|wachtwoord|пароль"
)
_ORDINARY = frozenset(
    """
    the not now still too also same wrong right correct incorrect invalid valid empty blank null none weak strong long
    short fine okay good bad old new stale set unset sent kept read reset shown hidden known unknown gone lost there
    here this that these those what whatever where something anything nothing mine yours ours theirs his her its their
    our your secret private public safe secure insecure unsafe plain plaintext optional mandatory necessary different
    unique random default case-sensitive visible only never always just out over via from with without inside under
    above below about elsewhere somewhere part one all any some them each every both either done due broken written
    given taken left put held built made true false fresh simple easy hard present absent current temporary and but
    for you use get log sign login connect access work match change unlock run see ask check enter type keep make have
    disk logs stdout stdin git vault env keychain bitwarden lastpass 1password bcrypt argon2 argon2id scrypt anyone
    everyone someone users user str string again first last next enough ready ok down back off obsolete read-only
    write-only per more less very password passwords are were been will would should could can may must has had does
    did into than then when which while how why who they she him our out yes yep nope sure thanks please skip
    cancel continue later stop wait dunno
    """.split()
)
_DERIVED = (
    r"[a-z]*(?:ed|ing|ly|[ai]ble|ive|[ts]ion|ment|nes|les|it[yi]e?|[ae]nc[eyi]e?|ou|ful|ure|i[sz]e|ate|ic|[ao]r[yi]e?"
    r"|ism|[ae]nt|[^t]al|(?:[ai]t|ct|ss)or|(?:i[sz]|fi|ld|dl|ag|id|[ae]t|ll|pp|nt|rt|is[ht])er|where|wise|ward|sel[fv]e?"
    r"|ship|if(?:y|ie)|graphy?|[tgc]ie|u[td]e|[tur]age|log[yi]?|ular|[ao]cter"
    r"|[no]er|oper|back|out|ntal|side)s{0,2}"
    r"|(?:lib|py|there|down|up|un|re[^d]|de[cfps]|dis|mis|non|pre|con|com[mp]|inter|over|under|sub|auto|multi|ex)[a-z]*"
)
"""The endings and beginnings that nearly all long English words have, and two nouns run together seldom do."""
_TRADE = (
    r"auth|token|passw|passk|passph|cred|cert|secret|user|client|serv|provid|manag|config|sign|login|account|session"
    r"|error|request|respons|hash|crypt|key(?!s?$)|vault|warden|cloud|git|google|micro|azure|kube|kerberos|docker|sql"
    r"|postgres|script|python|data|file|name|path|list|space|time|stamp|base|ware|work|point|host|string|valid|check"
    r"|default|policy|reset|field|form|print|board|admin|access|identit|option|param|length|header|cookie|json|http"
    r"|factor|stag|prod|test|feat|fix|code|text|case|mail|link|algo|schem|byte|cache|index|type|value|context"
)
"""Parts of the names that software gives to things."""
_JOINTS = frozenset("a an as at be by in is it no of on or to up we".split())


def is_odd(word: str) -> bool:
    """Not what an ordinary sentence says about a password."""
    return not (
        word.lower() in _ORDINARY
        or is_name(word)
        or pattern(r"[a-z-]+(?:ed|ing|ly|[ai]ble|ive)|[a-z]+(?:_[a-z]+)+|\d{1,3}|\W+").fullmatch(word)
    )


def is_noun(word: str) -> bool:
    """A plain word that has nothing to do with software, such as `kittens`."""
    return is_odd(word) and not (pattern(_DERIVED).fullmatch(word.lower()) or pattern(_TRADE).search(word.lower()))


def is_coined(value: str) -> bool:
    """Put together to be a password: `velvetcactus`, `maple-otter-lamp`, `BlueHeronLake`, `hunter2`, four nouns."""
    if is_made_up(value):
        return True
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+", value)]
    if len(value) < 9 or not pattern(r"(?:[A-Z]?[a-z]{2,}+[-._ ]?)+!?").fullmatch(value):
        return False
    if len(words) == 1:
        return is_noun(words[0]) and is_odd(value)
    if len(words) < (4 if " " in value or "_" in value else 3) or pattern(r"[a-z]+[A-Z]|.*\.[a-z]{2,3}$").match(value):
        return False
    usual = sum(word in _ORDINARY or word in _JOINTS or bool(pattern(_TRADE).search(word)) for word in words)
    return usual <= (len(words) - 1) // 4 or (usual == 1 and words[0] in _ORDINARY and len(words) > 3)
