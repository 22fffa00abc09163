"""Secrets in running text. The words around a value say whether it is a credential, an id, or not explained at all."""

import re
from collections.abc import Iterator

from memdesk.redact import values
from memdesk.redact.assignments import PUBLIC_KEY, SECRET_KEY
from memdesk.redact.spans import REACH, Span, pattern

# What a sentence can call a value. A label that only describes the next word, as in "token check", does not count.
_PASSWORD = (
    r"(?:pass(?:w[or]{1,2}d|wd| ?phrase|code|wort)s?|pas(?:sowr|wor)d|ps?wd?|psk|phrase|mnemonic|seed words|magic word"
    r"|(?:wi-?fi|wpa2?) key|(?:the|my|with|and|db|admin|root|wifi) pass|mot de passe|contraseña|senha|kennwort|пароль)"
)
_LOGIN = (
    r"(?:log(?:g?ing|ged|s)?|sign(?:ing|ed|s)?|gets?(?: you| me| us)?|got)[ -]?(?:in(?:to)?|on)|unlock\w*|basic auth"
    r"|(?:en|de)crypt(?:s|ed)?|authenticate[sd]?|cred(?:ential)?s?|(?:zip|pdf|archive|vault|keystore|file) opens"
)
_ID = (
    r"(?:\w*_|[gu]?u|[cos]|app|\w{3,}[tryenkmgs])?ids?|arn|hash(?:es)?|digests?|\w*sums?|sha-?\d*|md5|etag|h1"
    r"|\w+prints?|integrity|commits?|rev(?:ision|ert)?|serial|trace|slug|model|part|nonce|address|version|\w*name"
)
_LABEL = (
    rf"\b(?:(?P<login>{_LOGIN})\b(?! page| form| flow| screen| test)|(?:(?P<id>{_ID}|\w*?(?:{PUBLIC_KEY})s?)"
    rf"|(?P<password>\w*pass(?:wor?|w)d|{_PASSWORD}|pass(?=:| is)|(?<=, )pass|rotated it|(?:{SECRET_KEY})s?)"
    r"|(?P<key>\w*(?:key|token|secret)s?|pat|seed|salt|pepper|cookie|jwt|hmac|sas|bearer|auth|licen[sc]e))"
    r"(?![\w-]|'s \w| (?!(?:is|was|are|for|of|on|in|to|at|from|and|if|i|we|you|they|that|here|now|value|has|got"
    r"|contains|ist|für|de|du|da|do|es|para)\b)[a-z]))"
)
_PASSWORD_TALK = rf"pass[wpc:]|pass is|secret|api.?key|rotated|[密口パ비]|\b(?:, pass|{_PASSWORD}|{_LOGIN})\b"
_MAY_BE_PASSWORD_TALK = (
    r"pas|ps[wk]|pw|phrase|mnemonic|seed w|magic w|key|contrase|senha|kennwort|пароль|secret|rotated|密|口|パ|비"
    r"|log|sign|g[eo]t|unlock|basic a|crypt|authenticate|cred| opens"
)
"""Every match of `_PASSWORD_TALK` holds one of these, and they are much quicker to look for."""
_LABEL_AFTER = r"""["'`*”]{0,3},? (?:is|was|as|for|<-+|←|\(|(?:[-–—=] )?that(?:'?s| is)) ?(?:[\w-]+ ){0,4}?""" + _LABEL
_LETS_IN = r"""["'`*”]{0,3},? (?:is what |should |will )?(?:(?:gets?|lets?) (?:you|me|us) in|unlocks? it\b)"""

# The words that lead up to a value.
_QUOTE = r"""[ \t"'`*“(]{0,6}$"""
_OFFER = r"\b(?:us(?:ed?|ing)|try|tried|with|pasted?|enter|type|it'?s|(?:it|one|value|this|here|wi-?fi) (?:is|was))"
_OFFERED = rf"(?:^|\n|[.!?] |[:=,/→—-]|{_OFFER}(?: now)?|\b(?:ok|here|this|g[ai]ve \w+|(?:set|change) \w+ to)){_QUOTE}"
_LINKED = rf"{_OFFERED}|(?:here'?s .*|'s|[>|]|\b(?:is|was|are|be|to|now|still|contains|ist|lautet|es|est)){_QUOTE}"
_LINKED_TO_LOGIN = rf"(?:\b(?:with|using|(?:with|as|is|are) \S+ and|it'?s)|[/\n]|\w:$| :|cred\w*\W*(?:is|are)?){_QUOTE}"
_POINTS_BACK = rf"(?:```\w*|\W|{_OFFER}|\b(?:the|old|new|is|was|now|here|so|just|please)\b)*+"
_ENDS_LINE = r"""["'`*]{0,3}(?:\.? *\r?\n|\.?$|\. |, [a-z]+ )"""
_NAMED = rf"\b(?:(?P<place>in|at|on|under|from|as|by|since|like|an?|is|are|was)|(?P<noun>[a-z][\w-]*)){_QUOTE}"
_ACCOUNT_TALK = r"user|secret|cred|account|admin|root|sudo|ssh|ftp|smtp|vpn|wi-?fi|connect|prompt|log ?in|pass|auth\b"
_RESOURCE = (
    r"(?:folder|page|zone|channel|project|account|tenant|org|bucket|sheet|doc|file|database|db|table|app|site|build|run"
    r"|job|request|image|container|workspace|team|user|video|playlist|ref|tag|cursor|board|session)s?"
)
_EXPLAINED = (  # Matched against the sentence, with a null character in place of the value.
    rf"(?:\b|_)(?:{_ID}|public|publishable|ssh-\w+|ecdsa|certificate|base64|encode[sd]?)(?:\b|_)"
    rf"|{_RESOURCE}(?!:\0)\W{{1,6}}\0|[a-z]:[a-z]+:\0|:\\\S*\0"
    rf"|\0\W? (?:(?:is|as) (?:the|our|an?) |holds |contains |for (?:\w+ ){{1,2}}{_RESOURCE}\b)"
)

_WORD = re.compile(  # Public keys are skipped, and so are URLs, where a random string is nearly always an id.
    r"://[!-~]*+|(?:[A-Za-z][a-z]{0,7}+[,.]?\s++)++|(?:CERTIFICATE|PUBLIC KEY)-----(?:\s+[\w+/=]{16,}+)*+"
    r"|\*{0,2}(?:(?:admin|root|[a-z.]{2,40}+(?=/[A-Z][a-z]{3}))/(?![\w.-]{0,80}+/))?"
    r"""(?P<word>(?:[.?*]{0,3}+[\dA-Za-z!#-&+/@^_~-]){6,}+(?:==?(?![\w"'$=]))?)"""
)
_PLAIN_WORD = re.compile(r"(?:[A-Z]?[a-z]{2,15}+(?![a-z])|[A-Z]{2,9}+(?![a-z])|[\W_]|(?<![^\W_])[a-z\d](?![^\W_]))*+")
_PATH = r"^[~.]*/[a-z_][a-z\d_]+/|[a-z]{3}/[a-z]{3,}[/.-]|^[a-z][a-z_.-]{2,}/|\.[a-z]{1,7}$|@[0-9a-f]{7}"
_LIST_GAP = r"\W?(?:,|,? and|,? or|\n ?[-*])\W{1,5}"
_PHRASE = (  # Four words, or three in quotes.
    r"""(?:(?<=["'`])|(?<![\w@$.-])(?<!password )(?=(?:[a-z]{3,12} ){3}))(?P<word>(?:(?!(?:the|and|was|for|with|try"""
    r"|us(?:e|ing)|type|enter|now|still|gets|pass\w*)\b)[a-z]{3,12}\b ?){3,24}(?<! ))(?! ?(?!and|for|is|was|gets)[\w-])"
)

_END = r"(?=[.!?)]*[ \t\r]*(?:\n|$)|[.,;!?)]\s| [-–—(]| (?:and|but|so|if|for|on|btw|until|in case|when|with|since)\b)"
_VALUE = (
    r"""(?:["'`“](?P<quoted>[^"'`”\n]{3,200})["'`”]"""
    rf"|(?P<words>[a-z]{{1,12}}(?: \w{{1,12}}){{1,23}}?(?: (?:and|on|with) [a-z]{{1,12}}(?=[.,]|$))?){_END}"
    rf"|(?P<mixed>(?=\S{{0,40}}[a-z])(?=\S{{0,40}}\d)\S{{4,100}}[^\s.,;)])|(?P<word>[^\s,;:]{{3,100}}?){_END})"
)
_STATEMENTS = (
    # the password for the staging box is still …
    rf"(?<!\w\.)\b{_PASSWORD}(?: (?:for|on|of|to|at|i|we|you|there|here)(?: [\w.@'-]{{1,40}}){{0,6}}?| \(\w+\))??"
    r"(?:'s|(?= [\"'])| is| are| was| (?:will|should|would) be| ist| est| es| [-–—=→]>?|:)"
    rf"(?: (?:now|still|just|simply|literally|actually|currently|always|(?:set|changed|reset) to))*:?\s{{1,3}}{_VALUE}",
    # changed the password to …
    rf"(?:set|chang|updat|rotat|switch)[^.\n]{{1,40}}?\b{_PASSWORD}(?: (?:for|on|of) [^.\n]{{1,30}}?)? to {_VALUE}",
    # log in as dana, password …
    rf"\b(?:same user|(?:user(?:name)?|login|as)(?: is|:)? (?![a-z]+s )[\w.@-]{{2,60}}),?(?: and| with)? {_PASSWORD} "
    rf"(?!is |in |from ){_VALUE}",
    rf"(?:,| with(?: the)?) {_PASSWORD} (?=[a-z]+ [a-z]+ [a-z]){_VALUE}",
    rf"\b(?:creds|credentials|login)(?: are| is)[ `]{{1,2}}[\w.@-]{{2,60}}`? ?/ ?{_VALUE}",
    # use … as the password
    r"""(?:(?:use|try|type|enter|with) (?P<word>[^\s"'`]{4,40})|["'`](?P<quoted>[^"'`\n]{4,60})["'`]) (?:is|as|for) """
    rf"(?:the|its|your|a) (?:\w+ )?{_PASSWORD}\b(?! [a-z]{{5}})",
    r"(?:密码|密碼|口令|パスワード|비밀번호)[^!-~\n]{0,6}[:=]? ?(?P<mixed>[!-~]{4,})",
)

_CODE_LABEL = (
    r"(?:(?:one.time|verification|[2m]fa|two.factor|recovery|backup|scratch|security|access|door|alarm|sms|auth\w{0,10}"
    r"|login|confirmation|unlock|pairing|keypad|token|pin|digit|reset|invite)[ _-]codes?|recovery keys?|t?otp|passcode"
    r"|[2m]fa(?: token)?|cv[vc]|puk|(?-i:PIN)|pin(?= is| was| for|:| \d)|authenticator"
    r"|(?:the|enter|your|my|a) code(?=[^\d\n]{1,30}\d{3} ?\d{3}\b))"
)
_CODE = (  # Digits, or groups of letters and digits; not a year, a numbered name or an amount.
    r"(?<![\w./#=-])(?!(?-i:[a-z]{3,}-?\d{1,4}|[A-Z]+\d\d?|\d+[a-z]{1,2}|(?:19|20)\d\d)(?![\w-]| \d))"
    r"(?:\d{3,8}(?:[ -]\d{3,8}){1,7}|(?-i:[A-Z\d]{4}(?: [A-Z\d]{4}){2,7})|\d{4,12}|\d(?: \d){5}|(?=[\w-]{0,20}\d"
    r"|(?-i:[A-Z]+-))(?:\w{3,6}(?:-\w{3,6}){1,7}|[^\W_]{6,64}))(?![\w/-]|\.\w| ?(?:ms|sec|min|times|users))"
)
_CODES = (
    rf"(?i)\b{_CODE_LABEL}\b(?:(?:,? (?:for|of|on|from|to|it?|they|app|so|and|right|\(\w+)\b(?:[^.;\n]|\.\w){{,60}}?)??"
    rf"""(?: is| are| was| says| shows| me| it| to|[:,]| =)(?: now)?)?[\s:`"'*(\[-]{{1,12}}(?:1\. )?"""
    rf"""(?P<codes>{_CODE}(?:(?:[\s,;`"'*-]|and |or |\d{{1,2}}\. ){{1,12}}{_CODE}){{0,20}})"""
    r"|(?P<code>\b\d{3} ?\d{1,5})(?:[,.]?(?: [a-z]+){0,2} (?:that|this|it|which))?(?:'s| is| as| for) (?:your|the|my) "
    rf"(?:\w+ ){{0,2}}?{_CODE_LABEL}\b(?! (?:timeout|lifetime|length|limit|port))"
)
_REQUEST = (
    r"(?i)\b(?:what(?:'s| is| are)|which|provide|paste|give|share|send|enter|tell|have|know|needs?|requires?|wants"
    rf"|(?:ask|prompt)\w* for)(?: [^\s.?]{{1,30}}){{0,3}} (?:{_PASSWORD}|{SECRET_KEY}|{_CODE_LABEL}|pin|token|login"
    r"|cred(?:ential)?s?)\b(?! (?:manager|field|policy|hash|reset|page|form|flow|library|rule|length|type))"
    rf"|(?:^|[.!] )(?:\w+ ){{0,2}}{_PASSWORD}\?"
)
_ANSWER = (
    r"(?i)\W*+(?:(?:sure|ok(?:ay)?|yes|yeah|yep|oh|sorry|it'?s|it is|should be|try|use|here(?: you go)?)\b\W*+)*+"
    r"""([^"'`\n]{4,200}?)["'`.]*(?:[ \t\r]*(?:\n|$)|, )"""
)


def find_in_sentences(text: str, folded: str) -> Iterator[Span]:
    words = [found.span(1) for found in _WORD.finditer(text) if found[1] and not pattern(_PATH).search(found[1])]
    if pattern(_MAY_BE_PASSWORD_TALK).search(folded) and pattern(_PASSWORD_TALK).search(folded):
        yield from _find_stated(text, folded)
        words += [found.span("word") for found in pattern(_PHRASE).finditer(text)]
    else:
        words = [span for span in words if not _PLAIN_WORD.fullmatch(text, *span)]
    yield from _find_by_context(text, folded, words)
    if pattern(r"code(?<![^ _-]code)|otp|[2m]fa|cv[vc]|pin\b|puk|passcode|recovery|authenticator").search(folded):
        for found in pattern(_CODES).finditer(text):
            yield from (code.span() for code in pattern(_CODE).finditer(text, *found.span(found.lastgroup or 0)))


def find_in_answer(question: str, answer: str) -> Iterator[Span]:
    """What is handed over, without a label, to an agent that has just asked for a credential."""
    if not pattern(_REQUEST).search(question[-400:]):
        return
    whole = pattern(_ANSWER).match(answer, 0, 400)
    if whole and (values.is_phrase(whole[1]) or all(values.is_unusual(w) or w.isdigit() for w in whole[1].split())):
        yield whole.span(1)
    for found in _WORD.finditer(answer, 0, 2 * REACH):
        is_place = re.search(r"(?i)\b(?:in|on|at|from|under|see|as|ask)(?: the)? \W?$", answer[: found.start()])
        if (word := found["word"]) and not is_place and (values.could_be_password(word) or values.is_generated(word)):
            yield found.span("word")


def _find_stated(text: str, folded: str) -> Iterator[Span]:
    """Where a sentence says outright what the password is, even a plain word or one that looks like code goes."""
    for found in (found for source in _STATEMENTS for found in pattern(source).finditer(folded)):
        start, end = found.span(found.lastgroup or 0)
        value = text[start:end]
        if found.lastgroup == "mixed":
            is_code = re.match(r".*\(\)|[\w.]{3,}\(|.*\.[a-z]{2,4}$", value)
            is_secret = not is_code and (values.is_unusual(value) or values.is_made_up(re.sub(r"\W", "", value)))
        elif found.lastgroup == "words":
            is_passphrase = bool(re.search("phrase|wi-?fi|psk", folded[max(found.start() - 9, 0) : start]))
            is_secret = values.is_phrase(value, may_be_sentence=is_passphrase or value.istitle())
            is_secret |= folded.endswith((" is ", " was "), 0, start) and values.is_noun(value.split()[0])
        else:
            is_secret = not values.is_code(value.partition(" ")[0]) if " " in value else values.is_unusual(value)
        if is_secret and values.is_literal(value):
            yield start, end


def _find_by_context(text: str, folded: str, words: list[Span]) -> Iterator[Span]:
    list_end, is_secret = 0, False
    for start, end in words:
        word = text[start:end]
        generated = not _PLAIN_WORD.fullmatch(word) and values.is_generated(word)
        if not generated and not values.could_be_password(word):
            continue
        # The items of a list are all ids or all secrets.
        if not (generated and list_end and pattern(_LIST_GAP).fullmatch(text, list_end, start)):
            before, after = folded[max(start - REACH, 0) : start], folded[end : end + REACH // 2]
            is_secret = _is_secret(word, before, after, generated=generated)
        list_end = end if generated else 0
        if is_secret:
            yield start, end


def _is_secret(word: str, before: str, after: str, *, generated: bool) -> bool:
    label = _read_label(before, after)
    if label == "password" or (label == "login" and not values.has_id_prefix(word)):
        return True
    if values.is_public(word) or (label == "id" and (word.islower() or not values.is_password(word))):
        return False
    if values.is_password(word) or (label == "key" and generated):
        return True
    sentence = re.split(r"[.!?;] |(?<!:)\n(?!$)", before)[-1] + "\0" + re.split(r"[.!?;] |\n", after)[0]
    if pattern(_EXPLAINED).search(sentence) or values.has_id_prefix(word):
        return False
    offered, named = bool(pattern(_OFFERED).search(before[-40:])), pattern(_NAMED).search(before[-40:])
    if not generated:
        if pattern(_ACCOUNT_TALK).search(before + sentence) or re.search(r"\b(?:the|my|our) token", sentence):
            stands_out = re.fullmatch(r"(?![a-z]{1,9}\d+$)[A-Za-z\d]+", word) and not (named and named["place"])
            after_name = re.search(r"[a-z]:$", before) and values.is_made_up(word)
            return bool(after_name or (values.looks_like_password(word) and (offered or label or stands_out)))
        return offered and bool(re.fullmatch(r"(?:[a-z]+-){2,3}(?!19|20)\d{4}", word))
    if re.fullmatch(r"(?:0x)?[0-9a-fA-F-]+", word):  # Commits, digests and UUIDs have other lengths.
        return offered and len(word) in (32, 48) and word.isalnum() and not after.startswith("  ")
    if word.islower() or word.isupper():
        return offered and len(word) >= 20 and not re.fullmatch(r"0\w{25}", word)  # Not a ULID.
    # A long token needs no offer, only that no noun or preposition says what it is.
    return offered or (len(word) >= 20 and not (named and (named["place"] or values.is_unusual(named["noun"]))))


def _read_label(before: str, after: str) -> str | None:
    """What the sentence calls the value between two texts: `password`, `login`, `key` or `id`."""
    if pattern(_LETS_IN).match(after) or re.search(r"\w@[\w.-]+\.\w+`?(?: [/:] `?|:)$", before[-60:]):
        return "login"
    beside = pattern(_LABEL + "$").search(before.rstrip(" \t\"'`*“(:=>")[-40:])
    for label in (beside, pattern(_LABEL_AFTER).match(after)):
        if label and not label["login"]:
            return label.lastgroup
    # The first label in a clause is its subject: "the key for this model is", "the id of the key is".
    clause = re.split(r"[.!?;,] |\n| but | and (?=the |(?:\S+ ){1,3}is )", before)[-1]
    label = pattern(_LABEL).search(clause)
    if pattern(_POINTS_BACK).fullmatch(clause) and (re.search(r"\w", clause) or re.match(_ENDS_LINE, after)):
        label = [None, *pattern(_LABEL).finditer(before)][-1]
    is_linked = label and pattern(_LINKED_TO_LOGIN if label["login"] else _LINKED).search(before[-80:])
    return label.lastgroup if label and is_linked else None
