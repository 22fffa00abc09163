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
    r"from (?:now|here) on|going forward|in (?:the )?future|future reference|(?:for )?next time|(?:every|each"
    r"|any) ?time|whenever|as a rule|in general|(?:new|house|the|our|team) (?:rule|style|policy|convention|standard)"
    r"|conventions?|policy|keep (?:that |this )?in mind|(?<!never )(?<!t )remember(?! to|,? wh|,? how)|for the record"
    r"|(?:in|for|on) this (?:repo|repository|project|codebase|team|company|org)|around here"
)
ABSOLUTE = _any(r"(?<!I )(?<!I can )(?:always|never(?! mind| seen| heard))|ever")
PASSING = _any(
    r"for now|for today|today|tonight|tomorrow|right now|at the moment|for the moment|(?:just )?this (?:time|once)"
    r"|just once|this (?:morning|afternoon|week|run|session|pr|ticket|task)|(?:for|on) this one|temporar(?:y|ily)|yet"
    r"|one-off|throwaway|until (?:I|we|\w+day)|(?:on|by|next) (?:monday|tuesday|wednesday|thursday|friday|week)|later"
    r"|currently|after (?:lunch|standup|the (?:meeting|call|demo))|since yesterday|(?-i:[A-Z][a-z]+) is \w+ing"
)
HEDGE = _any(
    r"maybe|perhaps|might|probably|possibl[ey]|not sure|no idea|I (?:wonder|guess|suspect)|my guess|could be|may be"
    r"|some ?day|at some point|eventually|thinking (?:about|of|out)|haven'?t (?:decided|confirmed)|can'?t tell|curious"
)
REASON = _any(
    r"because|since|cause|cuz|otherwise|or else|so(?! far| much| many)|that'?s why|which is why|due to|unless"
)
DECISION = _any(
    r"decided|decision|final answer|agreed|settled?|(?:go|going|went|stick|sticking|stay|staying) (?:with|on)|chose"
    r"|picked|opted|voted|standardi[sz]e|rejected|ruled out|it is then|we(?:'ll|'re)? keep(?:ing)?|we (?:tried"
    r"|looked at|evaluated|considered)"
)
PREFERENCE = _any(
    r"I(?:'d| would| really| much| just| do)* (?:prefer|rather|like|hate|dislike|can'?t stand|don'?t (?:like|want"
    r"|need))|my preference|not a fan|for me|pet peeve"
)
OBLIGATION = _any(
    r"must|ha(?:s|ve) to|needs?|required?s?|can'?t|cannot|(?:not|n'?t) allowed|banned|forbidden|off limits|mandatory"
    r"|shouldn'?t"
)
LIMIT = _any(
    r"limits?|limited|at (?:most|least)|max(?:imum)?|budget|quota|caps?|legal|compliance|audit\w*|(?:we|still"
    r"|to) support|contract|licen[sc]e"
)
WARNING = _any(r"fyi|heads up|btw|note|careful|watch out|beware|gotcha|so you know|worth (?:knowing|remembering)|known")
HARM = _any(
    r"breaks?|fails?|rejects?|rejected|blocks?|blocked|chokes?|crash(?:es)?|hangs?|leaks?|wrecks?|ruins?|drops?|lost"
    r"|overwritten|bit(?:ten)? us|burn(?:ed|t)|outage|deadlocks?|silently|wiped|kills?|ignores?|strips?|skips?"
)
OBJECTION = re.compile(
    r"(?i)^\W*(?:(?:hm+|ugh|oh|um|uh|ah|sorry)\W+)*(?:no+|nope|nah|not|wrong|stop|wait|hold on|hang on|whoa|actually"
    r"|again|correction|(?:please )?(?:don'?t|do not|stop)|that'?s (?:not|wrong)|that (?:won'?t|isn'?t)|you (?:keep"
    r"|forgot|used|can'?t)|I told you|why (?:are|did) you|almost|close, but|revert|undo)\b"
)
RETRACTION = _any(
    r"(?:forget|ignore|disregard|scratch|scrap|strike|cancel) (?:that|this|it|what I|I said|my last|the (?:last|above"
    r"|\w+ (?:rule|thing)))(?! (?:file|error|warning|folder|test|line|one))|drop (?:the|that) (?:\w+ )?rule|hold off"
    r"(?! on)|never ?mind|nvm|(?:just|only|I was) (?:kidding|joking)|jk|take (?:that|it) back|wrong (?:repo|project"
    r"|window|chat|client)|I was (?:wrong|mistaken|thinking of)|I misspoke|I misremembered"
)
REVISION = _any(
    r"change of plans?|changed? my mind|on second thoughts?|correction|actually|I meant|make that|on reflection"
    r"|after all|final answer|turns out|sorry|wait|instead|update"
)
QUESTION = re.compile(
    r"(?i)\?\W*$|^(?:(?:so|and|ok|but|hey|btw|also),? )*(?:what|whats|why|how(?! many times)|where|which|who|is|are"
    r"|does|did|any idea|(?:do|should|can|could|would|will|shall) (?:we|you|I|it|this|that))\b"
)
ASKING = re.compile(
    r"(?i), (?:what(?:'?s| is| are| do)|(?:can|could) you|any ideas?|why (?:is|does)|how (?:do|can)|thoughts)\b|\?$"
)
REQUEST = _opening(
    r"add|fix|run|rerun|write|make(?! sure)|create|implement|refactor|rename|move|delete|remove|update|change|set|bump"
    r"|show|list|find|check|look|open|try|push it|commit (?:it|this|and)|revert|undo|put it|redo|convert|explain"
    r"|tell me|give me|print|(?:can|could) you|go ahead|ship it|carry on|continue"
)
TASK = re.compile(
    r"(?i)^(?:(?:ok|okay|now|next|then|and|also|please|pls|just|great|cool|thanks)[,.]? )*(?:(?:can|could) you )?"
    r"(?:add|fix|rerun|write|make|create|implement|refactor|rename|move|delete|remove|update|change|set|bump|show|list"
    r"|find|check|look|open|try|convert|explain|give|print|wire|hook|register|send|build|generate|draft|split|merge"
    r"|extract|replace|swap|upgrade|install|deploy|enable|disable|turn|get rid|drop|clean|tidy|sort|summari[sz]e"
    r"|review|investigate|debug|figure|call|let(?!'?s)|allow|hide|expose|port|migrate|rewrite|document|translate"
    r"|compare|count|finish|start|help|we need|commit (?:what|it|this|and|the)|I (?:need|want) (?:a|an|to)) (?!(?:is"
    r"|are|has|have|must|needs?|goes|go|always|never)\b)"
)
TROUBLE = _any(
    r"fail\w*|error\w*|bug\w*|broke\w*|break\w*|crash\w*|hang\w*|slow\w*|flak\w*|wrong|why|weird|random\w*|sometimes"
    r"|stuck|missing|\w+n't|(?:do|does|did|is|are|was|wo|ca|has|could)nt"
    r"|not|never|no|keeps?|twice|duplicat\w*|time[sd]? ?outs?|[45]\d\ds?|leak\w*|stale|blank"
    r"|empty|but|off|drops?|lose|lost|debug|investigate|figure out|only|stops?|instead|late|dies|killed|garbled"
    r"|forever"
)
CAUSE = _any(
    r"root cause|gotcha|the catch|the (?:real |actual |underlying )?(?:cause|culprit|problem|issue|reason|bug)"
    r"|caused by|comes? from|turns out|found (?:it|the)|that explains|that'?s (?:why|the)|which is why|what'?s "
    r"(?:going on|happening)|happens (?:because|when)"
)
OWN_SLIP = _any(
    r"my (?:own )?(?:mistake|typo|bad|bug|fault|error|change|edit)|typo|misspel\w+|sorry|I (?:just |had "
    r"|accidentally )?(?:forgot|missed|wrote|introduced|left out|broke|mistyped)"
)
RECALLED = _any(
    r"memdesk|(?:from|in|to|per) (?:the |my |your |a |an )?(?:\w+ )?(?:notes?|memory|memories)|earlier (?:work"
    r"|sessions?)|(?:previous|past|last) session|as you (?:said|mentioned|noted)|CLAUDE\.md"
)
TRANSIENT = _any(
    r"transient|flak[ey]|blip|hiccup|outage|timed out|ETIMEDOUT|ECONNRESET|EAI_AGAIN|50[234]|temporar(?:y|ily)"
    r"|EADDRINUSE|already in use|connection reset"
)
PLACE = _any(
    r"(?:go|goes|lives?|belongs?|stays?|sits?|comes?|runs?) (?:in|into|under|through|via|from|on|to|behind|next)"
)
PLURAL = _opening(
    r"(?:[\w-]+ ){0,3}\w{2,}[^\Wsui]s "
    r"(?:are|go|get|have|must|need|use|live|come|stay|run|don'?t|aren'?t|can'?t|should|always|never)"
)
"""A plural subject in the present tense speaks of a kind of thing, as in "queries live in the repository"."""

FAMILIES = {
    "standing": STANDING, "absolute": ABSOLUTE, "passing": PASSING, "hedge": HEDGE, "reason": REASON,
    "decision": DECISION, "preference": PREFERENCE, "obligation": OBLIGATION, "limit": LIMIT, "warning": WARNING,
    "harm": HARM, "objection": OBJECTION, "retraction": RETRACTION, "question": QUESTION, "request": REQUEST,
    "task": TASK, "cause": CAUSE, "slip": OWN_SLIP, "place": PLACE, "plural": PLURAL, "transient": TRANSIENT,
    "team": _any(r"we|we'(?:re|ve)|our|ours|us|team"),
    "self": _any(r"I|I'(?:m|ll|ve|d)|me|my"),
    "every": _any(r"every\w*|all|any(?:thing)?|each|only|nothing|nobody"),
    "contrast": _any(r"instead(?: of)?|rather than|(?<=, )not|(?<=, )never|anymore|no longer"),
    "passive": _any(r"(?:is|are|gets?|be) (?:\w+ly |always |never |only )?\w{2,}(?:ed|en)"),
    "ban": _opening(r"don'?t|do not|never|avoid|stop \w+ing|no (?!need|idea|thanks|problem|no\b)\w+"),
    "condition": _any(r"when|if|before|after|once|until|without"),
    "pointing": _any(r"this|that one|the other|those|these|it"),
    "plan": _any(r"I'll|let me|let'?s|I (?:will|can)|I've|now"),
    "default": _any(r"by default|unless|silently|only|never|every|each"),
}  # fmt: skip
