"""Families of English wording that more than one rule looks for."""

import re
from collections.abc import Mapping


def any_of(source: str) -> re.Pattern[str]:
    """Match whole words."""
    return re.compile(rf"(?<![\w-])(?:{source})(?![\w-])", re.IGNORECASE)


def opening(source: str) -> re.Pattern[str]:
    """Match at the start of a clause."""
    lead = r"(?:^|[.,;:!?] )(?:(?:and|but|also|ok|okay|so|now|then|please|pls|just|oh|can you|could you) )*"
    return re.compile(rf"{lead}(?:{source})(?![\w-])", re.IGNORECASE)


def signs(text: str, pro: Mapping[str, re.Pattern[str]], contra: Mapping[str, re.Pattern[str]]) -> dict[str, float]:
    """Give 1 for each family in `pro` that the text holds, -1 for each in `contra`, and 0 for the rest."""
    text = text.replace("’", "'")
    return {name: (1 if name in pro else -1) * bool(cue.search(text)) for name, cue in {**pro, **contra}.items()}


PASSING = any_of(
    r"for now|today|tonight|tomorrow|yesterday|right now|(?:at|for) the moment|this (?:time|once|morning|afternoon"
    r"|week|run|session|pr|branch|ticket|task)|for this (?!repo|project|codebase|team)\w+|on this one|temporar(?:y"
    r"|ily)|yet|one-off|later|currently"
    r"|until (?:I|we|\w+day)|(?:by|next) (?:\w+day|week)"
)
HEDGE = any_of(
    r"maybe|perhaps|might|probably|likely|possibl[ey]|seems?|not sure|no idea|wonder\w*|I (?:guess|suspect)"
    r"|(?:could|may) be|some ?day|at some point|eventually|thinking (?:about|of)|haven'?t decided|curious"
)
REASON = any_of(
    r"because|since|cause|cuz|otherwise|or else|(?<=\S )so(?! far| much| many| on)|(?:that'?s|which is) why|which means"
)
HARM = any_of(
    r"breaks|rejects|(?:gets?|is|are) (?:\w+ )?(?:rejected|blocked|skipped|ignored|dropped|cached|wiped|overwritten"
    r"|generated)|blocks|is blocking|chokes|hangs|leaks|drops|bit(?:ten)? us|deadlocks|silently|kills|ignores|strips"
    r"|skips|swallows|truncates|overwrites|caches"
)
FAULT = any_of(
    r"fail(?:s|ed|ing)?|errors?|bug|broken?|crash\w*|slow|flaky|at random|is missing|not working|doesn'?t work"
)
TOOLING = any_of(
    r"hooks?|CI|sandbox|docker|containers?|images?|shell|bash|env\w*|tools?|CLI|SDK|API|MCP|packages?|librar\w+"
    r"|plugins?|drivers?|builds?|bundle\w*|compiler|linter|cache[sd]?|migrations?|(?:re)?generate[sd]|versions?|proxy"
    r"|production|staging|workers?|runner|headers?|database|transaction|macOS|linux|windows|servers?|scripts?"
    r"|config\w*|deploy\w*|releases?|browsers?|framework|runtime|dependenc\w+"
)
"""The tools and the setting outlast the task. A fault in the code at hand is gone once it is fixed."""
TRANSIENT = any_of(
    r"transient|flak[ey]|outage|timed out|ETIMEDOUT|ECONNRESET|EAI_AGAIN|50[234]|temporar(?:y|ily)|EADDRINUSE"
    r"|already in use|connection reset"
)
OWN_SLIP = any_of(
    r"my (?:own |new )?(?:mistake|bad|bug|fault|error|changes?|edit|code|test)|typo|misspel\w+|sorry"
    r"|I (?:just |had |accidentally )?(?:forgot|missed|wrote|introduced|left out|broke|mistyped)"
)
