"""Passwords made of words, which show only by standing where a password would be handed over."""

from collections.abc import Iterator

from memdesk.privacy.spans import Span, pattern
from memdesk.privacy.words import PASSWORD, is_coined, is_odd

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
