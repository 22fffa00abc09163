"""Passwords made of words, which show only by standing where a password would be handed over."""

import re
from collections.abc import Iterator

from memdesk.redact.randomness import is_made_up, is_name
from memdesk.redact.spans import Span, pattern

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

_LEAD = 120
_WORD = r"(?!(?:the|and|was|for|with|using|try|use|type|enter|now|still|pass\w*|phrase)\b)[a-z]{3,12}"
_CANDIDATE = (
    rf"(?<![\w@$.-])(?:(?P<phrase>{_WORD}(?: {_WORD}){{3,23}})(?![\w-]| (?!and |for |is |was |gets )[a-z])"
    r"|[A-Za-z][\w!@#$%^&+~.-]{6,80}+(?![(/=\[]))"
)
_LABEL = rf"(?:{PASSWORD}|pass|phrase|mnemonic|seed words|cred(?:ential)?s?)"
_KEY = r"(?:secret|token|(?:api|wifi|wpa2?|secret|licen[sc]e|access|encryption|signing) ?key)"
_CODE = r"(?:one.time|verification|2fa|mfa|recovery|backup) code"
_LOCKED = r"(?:zip|pdf|archive|vault|key\w*|backup|disk|drive|volume|laptop|account|wallet|locked|protected)"
_ENTERING = (
    r"(?:log(?:g?ing|ged|s)?|sign(?:ing|ed|s)?|gets?|got)[ -]?(?:in(?:to)?|on)|unlock\w*|(?:en|de)crypt(?:s|ed)?"
    rf"|authenticate[sd]?|{_LOCKED}[^.\n]{{0,30}} opens"
)
_CLAUSE = r"(?:[^.\n]|\.\w)"
_BEFORE = (
    rf"(?:\b(?:{PASSWORD})\W{{0,3}} ?(?:->|=>|[:=|→])"
    rf"|\b(?:{_LABEL}|{_KEY})\**(?::| is| was)"
    rf"|\b(?:u|user(?:name)?|login)\b[^\n]{{1,50}}\s(?:p:|pass)"
    rf"|\b(?:{PASSWORD}|phrase)\b(?:{_CLAUSE}{{0,80}}?(?: is| was| type| try| enter|:)"
    r"|[^\n]{0,60}\bit(?:'?s| is))(?: now)?"
    rf"|\b(?:{_ENTERING})\b{_CLAUSE}{{0,50}}? (?:with|using)"
    rf"|\b(?:cred(?:ential)?s?|login|account|user|in as)(?: for{_CLAUSE}{{1,30}}?)?(?: is| are|:)? [\w.@+-]{{2,60}}"
    r"(?: [/:]|:(?=$))"
    rf"|\b(?:{PASSWORD}|rotated)\b[^\n]{{0,80}}\b(?:old|new) one(?: is| was|'s|:)"
    r"""|(?:auth ?= ?|login|basicauth)\(["'][^"'\n]{1,60}["'],|password["'],)[ \t"'`*“]{0,6}$"""
)
_BESIDE = rf"""\b(?:{PASSWORD}) ["'`*“]{{0,2}}$"""
_AFTER = (
    rf"""["'`*”]{{0,3}},? (?:(?:is|was|as|<-+|←|\(|[-–—=] (?:that'?s|that is)|that'?s) ?(?:[\w-]+ ){{0,4}}?{_LABEL}"""
    r"(?! (?!for|to|on|of|if|and|but|i |we |you )[a-z])\b"
    r"|(?:is what |should |will )?(?:(?:gets?|lets?) (?:you|me|us) in(?:to)?"
    rf"|unlocks? (?:it|(?:\w+ ){{0,2}}{_LOCKED}))\b)"
)
_ABOVE = rf"\b(?:{_LABEL}|encrypted|unlock)\b[^\n]*\n(?:\s|```\w*)*[`\"']?$"
_LINE_END = r"""[`"']?[ \t\r]*(?:\n|$)"""
_REQUEST = (
    r"(?i)\b(?:what(?:'s| is| are)|which|provide|paste|give|share|send|enter|tell|have|know|needs?|requires?|wants"
    rf"|(?:ask|prompt)\w* for)(?: [^\s.?]{{1,30}}){{0,3}} (?:{_LABEL}|{_KEY}|login|pin|otp|{_CODE})\b"
    rf"(?! (?:manager|field|policy|hash|reset|page|form|flow|library|rule|length|type))|(?:^|[.!] )(?:\w+ ){{0,2}}"
    rf"(?:{PASSWORD})\?"
)
_LEAD_IN = r"(?i)\W*(?:(?:sure|ok(?:ay)?|yes|yeah|yep|oh|sorry|it'?s|it is|should be|try|use|here(?: you go)?)\b\W*)*"
_BARE_ANSWER = r"""([^\s"'`]{4,100}?)["'`.]*(?:[ \t\r]*(?:\n|$)|, )"""
_SHORT_PHRASE = r"\s*(\w{1,30}(?: \w{1,30}){1,2})\s*"
_PLACE = r"""(?i)\b(?:in|on|at|from|under|see|as|ask)(?: the)? ["'`]?$"""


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


def placed(text: str, folded: str, start: int, end: int) -> Iterator[Span]:
    """Those that begin in a stretch of the text."""
    for first, last in _coined(text, start, end):
        lead = folded[max(first - _LEAD, 0) : first]
        if (
            pattern(_BEFORE).search(lead)
            or (pattern(_BESIDE).search(lead) and (" " not in text[first:last] or not lead.endswith(" ")))
            or pattern(_AFTER).match(folded, last, last + _LEAD)
            or (pattern(_LINE_END).match(text, last) and pattern(_ABOVE).search(lead))
        ):
            yield first, last


def answered(question: str, answer: str) -> Iterator[Span]:
    """What is handed over, without a label, to an agent that has just asked for a credential."""
    if not pattern(_REQUEST).search(question[-400:]):
        return
    lead_in = pattern(_LEAD_IN).match(answer, 0, _LEAD)
    bare = pattern(_BARE_ANSWER).match(answer, lead_in.end() if lead_in else 0)
    if bare and (is_odd(bare[1]) or is_coined(bare[1])):
        yield bare.span(1)
    phrase = pattern(_SHORT_PHRASE).fullmatch(answer) if "phrase" in question[-400:] else None
    if phrase and all(is_odd(word) or word.isdigit() for word in phrase[1].split()):
        yield phrase.span(1)
    for first, last in _coined(answer, 0, _LEAD):
        if not pattern(_PLACE).search(answer, max(first - 20, 0), first):
            yield first, last


def _coined(text: str, start: int, end: int) -> Iterator[Span]:
    while (found := pattern(_CANDIDATE).search(text, start, end + 320)) and found.start() < end:
        value, start = found[0].rstrip("."), found.end()
        if is_coined(value):
            yield found.start(), found.start() + len(value)
        elif found["phrase"]:
            start = text.index(" ", found.start())
