"""Families of English wording. The classifier weighs them all; a few also decide things outright."""

import re


def _any(source: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w-])(?:{source})(?![\w-])", re.IGNORECASE)


def _opening(source: str) -> re.Pattern[str]:
    """At the start of a clause."""
    return re.compile(
        rf"(?:^|[.,;:!?] )(?:(?:and|but|also|ok|okay|so|now|then|please|just|oh) )*(?:{source})(?![\w-])", re.I
    )


STANDING = _any(
    r"from (?:now|here) on|going forward|in (?:the )?future|future reference|(?:for )?next time|(?:every|each|any) ?time"
    r"|whenever|as a rule|in general|(?:new|house|the|our|team) (?:rule|style|policy|convention|standard)|conventions?"
    r"|policy|keep (?:that |this )?in mind|(?<!never )(?<!t )remember(?! to|,? wh|,? how)|for the record"
    r"|(?:in|for|on) this (?:repo|repository|project|codebase|team|company|org)|around here"
)
ABSOLUTE = _any(r"(?<!I )(?<!I can )(?:always|never(?! mind| seen| heard))|ever")
PASSING = _any(
    r"for now|for today|today|tonight|tomorrow|right now|at the moment|for the moment|(?:just )?this (?:time|once)|just once"
    r"|this (?:morning|afternoon|week|run|session|pr|ticket|task)|(?:for|on) this one|temporar(?:y|ily)|yet|one-off|throwaway"
    r"|until (?:I|we|\w+day)|(?:on|by|next) (?:monday|tuesday|wednesday|thursday|friday|week)|later|currently|after (?:lunch|standup|the (?:meeting|call|demo))|since yesterday"
    r"|(?-i:[A-Z][a-z]+) is \w+ing"
)
HEDGE = _any(
    r"maybe|perhaps|might|probably|possibl[ey]|not sure|no idea|I (?:wonder|guess|suspect)|my guess|could be|may be"
    r"|some ?day|at some point|eventually|thinking (?:about|of|out)|haven'?t (?:decided|confirmed)|can'?t tell|curious"
)
REASON = _any(
    r"because|since|cause|cuz|otherwise|or else|so(?! far| much| many)|that'?s why|which is why|due to|unless"
)
DECISION = _any(
    r"decided|decision|final answer|agreed|settled?|(?:go|going|went|stick|sticking|stay|staying) (?:with|on)|chose|picked|opted|voted"
    r"|standardi[sz]e|rejected|ruled out|it is then|we(?:'ll|'re)? keep(?:ing)?|we (?:tried|looked at|evaluated|considered)"
)
PREFERENCE = _any(
    r"I(?:'d| would| really| much| just| do)* (?:prefer|rather|like|hate|dislike|can'?t stand|don'?t (?:like|want|need))"
    r"|my preference|not a fan|for me|pet peeve"
)
OBLIGATION = _any(
    r"must|ha(?:s|ve) to|needs?|required?s?|can'?t|cannot|(?:not|n'?t) allowed|banned|forbidden|off limits|mandatory|shouldn'?t"
)
LIMIT = _any(
    r"limits?|limited|at (?:most|least)|max(?:imum)?|budget|quota|caps?|legal|compliance|audit\w*|(?:we|still|to) support|contract|licen[sc]e"
)
WARNING = _any(r"fyi|heads up|btw|note|careful|watch out|beware|gotcha|so you know|worth (?:knowing|remembering)|known")
HARM = _any(
    r"breaks?|fails?|rejects?|rejected|blocks?|blocked|chokes?|crash(?:es)?|hangs?|leaks?|wrecks?|ruins?|drops?|lost|overwritten"
    r"|bit(?:ten)? us|burn(?:ed|t)|outage|deadlocks?|silently|wiped|kills?|ignores?|strips?|skips?"
)
OBJECTION = re.compile(
    r"(?i)^\W*(?:(?:hm+|ugh|oh|um|uh|ah|sorry)\W+)*(?:no+|nope|nah|not|wrong|stop|wait|hold on|hang on|whoa|actually|again|correction"
    r"|(?:please )?(?:don'?t|do not|stop)|that'?s (?:not|wrong)|that (?:won'?t|isn'?t)|you (?:keep|forgot|used|can'?t)|I told you"
    r"|why (?:are|did) you|almost|close, but|revert|undo)\b"
)
RETRACTION = _any(
    r"(?:forget|ignore|disregard|scratch|scrap|strike|cancel) (?:that|this|it|what I|I said|my last|the (?:last|above|\w+ (?:rule|thing)))"
    r"(?! (?:file|error|warning|folder|test|line|one))|hold off(?! on)|never ?mind|nvm|(?:just|only|I was) (?:kidding|joking)|jk|take (?:that|it) back"
    r"|wrong (?:repo|project|window|chat|client)|I was (?:wrong|mistaken|thinking of)|I misspoke|I misremembered"
)
REVISION = _any(
    r"change of plans?|changed? my mind|on second thoughts?|correction|actually|I meant|make that|on reflection|after all"
    r"|final answer|turns out|sorry|wait|instead|update"
)
QUESTION = re.compile(
    r"(?i)\?\W*$|^(?:(?:so|and|ok|but|hey|btw|also),? )*(?:what|whats|why|how(?! many times)|where|which|who|is|are|does|did|any idea"
    r"|(?:do|should|can|could|would|will|shall) (?:we|you|I|it|this|that))\b"
)
ASKING = re.compile(
    r"(?i), (?:what(?:'?s| is| are| do)|(?:can|could) you|any ideas?|why (?:is|does)|how (?:do|can)|thoughts)\b|\?$"
)
REQUEST = _opening(
    r"add|fix|run|rerun|write|make(?! sure)|create|implement|refactor|rename|move|delete|remove|update|change|set|bump|show|list"
    r"|find|check|look|open|try|push it|commit (?:it|this|and)|revert|undo|put it|redo|convert|explain|tell me|give me|print"
    r"|(?:can|could) you|go ahead|ship it|carry on|continue"
)
TROUBLE = _any(
    r"fail\w*|error\w*|bug\w*|broke\w*|break\w*|crash\w*|hang\w*|slow\w*|flak\w*|wrong|why|weird|random\w*|sometimes|stuck|missing"
    r"|\w+n'?t|not|never|no|keeps?|twice|duplicat\w*|time[sd]? ?outs?|[45]\d\ds?|leak\w*|stale|blank|empty|but|off|drops?|lose|lost"
    r"|debug|investigate|figure out|only|stops?|instead|late|dies|killed|garbled|forever"
)
CAUSE = _any(
    r"root cause|the (?:real |actual |underlying )?(?:cause|culprit|problem|issue|reason|bug)|caused by|comes? from|turns out"
    r"|found (?:it|the)|that explains|that'?s (?:why|the)|which is why|what'?s (?:going on|happening)|happens (?:because|when)"
)
OWN_SLIP = _any(
    r"my (?:own )?(?:mistake|typo|bad|bug|fault|error|change|edit)|typo|misspel\w+|sorry|I (?:just |had |accidentally )?"
    r"(?:forgot|missed|wrote|introduced|left out|broke|mistyped)"
)
RECALLED = _any(
    r"memdesk|(?:from|in|to|per) (?:the |my |your |a |an )?(?:\w+ )?(?:notes?|memory|memories)|earlier (?:work|sessions?)"
    r"|(?:previous|past|last) session|as you (?:said|mentioned|noted)|CLAUDE\.md"
)
TRANSIENT = _any(
    r"transient|flak[ey]|blip|hiccup|outage|timed out|ETIMEDOUT|ECONNRESET|EAI_AGAIN|50[234]|temporar(?:y|ily)|EADDRINUSE"
    r"|already in use|connection reset"
)

FAMILIES = {
    "standing": STANDING, "absolute": ABSOLUTE, "passing": PASSING, "hedge": HEDGE, "reason": REASON,
    "decision": DECISION, "preference": PREFERENCE, "obligation": OBLIGATION, "limit": LIMIT, "warning": WARNING,
    "harm": HARM, "objection": OBJECTION, "retraction": RETRACTION, "question": QUESTION, "request": REQUEST,
    "cause": CAUSE, "slip": OWN_SLIP, "transient": TRANSIENT,
    "team": _any(r"we|we'(?:re|ve)|our|ours|us|team"),
    "self": _any(r"I|I'(?:m|ll|ve|d)|me|my"),
    "every": _any(r"every\w*|all|any(?:thing)?|each|only|nothing|nobody"),
    "contrast": _any(r"instead(?: of)?|rather than|(?<=, )not|(?<=, )never|anymore|no longer"),
    "place": _any(r"(?:go|goes|lives?|belongs?|stays?|sits?|comes?|runs?) (?:in|into|under|through|via|from|on|to|behind|next)"),
    "passive": _any(r"(?:is|are|gets?|be) (?:\w+ly |always |never |only )?\w{2,}(?:ed|en)"),
    "plural": _opening(r"(?:[\w-]+ ){0,3}\w{2,}[^\Wsui]s (?:are|go|get|have|must|need|use|live|come|stay|run|don'?t|aren'?t|can'?t|should|always|never)"),
    "ban": _opening(r"don'?t|do not|never|avoid|stop \w+ing|no (?!need|idea|thanks|problem|no\b)\w+"),
    "condition": _any(r"when|if|before|after|once|until|without"),
    "pointing": _any(r"this|that one|the other|those|these|it"),
    "plan": _any(r"I'll|let me|let'?s|I (?:will|can)|I've|now"),
    "default": _any(r"by default|unless|silently|only|never|every|each"),
}  # fmt: skip
