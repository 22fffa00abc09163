"""Proposing triggers for a record that a person says was wanted at some moment."""

from itertools import pairwise, zip_longest

from memdesk.model.activity import Recall
from memdesk.model.records import Record
from memdesk.search.triggers import triggers_of
from memdesk.text.words import terms

_PER_LIST = 2
_PUNCTUATION = ".,:;!?\"'`()"


def proposed_triggers(moment: Recall, record: Record) -> list[tuple[str, str]]:
    """Return parts of the moment's excerpt, each with the record's list that it would go in, the likeliest first."""
    about = set(terms(f"{record.title}\n{record.body[:8000]}"))
    named = triggers_of(Record(title="", body=moment.excerpt))
    found = {f"{field}s": [text for one, text in named.items() if one.field == field] for field in ("command", "file")}
    if moment.trigger in ("prompt", "second pass"):
        found = {"cues": _phrases(moment.excerpt), "files": found["files"]}
    else:
        if moment.trigger in ("failure", "guard") and not found["commands"]:  # These excerpts start with the command.
            found["commands"] = [" ".join(moment.excerpt.split()[:2])]
        found["errors" if moment.trigger == "failure" else "cues"] = _phrases(moment.excerpt)
    best = (
        [(name, text) for text in sorted(texts, key=lambda text: -len(about & set(terms(text))))[:_PER_LIST]]
        for name, texts in found.items()
    )
    return [one for rank in zip_longest(*best) for one in rank if one]


def _phrases(text: str) -> list[str]:
    """Return each two neighbouring search words with the small words between them, closest first, or the only one."""
    words = text.split()
    places = [at for at, word in enumerate(words) if terms(word)]
    spans = sorted(pairwise(places), key=lambda span: span[1] - span[0]) or [(at, at) for at in places]
    phrases = (" ".join(words[first : last + 1]).strip(_PUNCTUATION) for first, last in spans)
    return list(dict.fromkeys(phrases))
