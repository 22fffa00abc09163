"""Masking what a person typed, who may keep what only looks like a secret. What was kept once survives later edits."""

from collections.abc import Iterable
from dataclasses import replace

from memdesk.model.records import Record
from memdesk.redact.redaction import masked_pieces, redact_record, texts_of, with_texts
from memdesk.redact.spans import MASK, drop_private
from memdesk.text.strings import title_of


def new_secrets(texts: Iterable[str], old: Record | None) -> list[str]:
    """Return the pieces of the texts that look like secrets, without those that the record held before."""
    kept = {piece for text in texts_of(old) for piece in masked_pieces(text)}
    return list(dict.fromkeys(piece for text in texts for piece in masked_pieces(text) if piece not in kept))


def has_new_private(texts: Iterable[str], old: Record | None) -> bool:
    return any(drop_private(text) != text for text in texts if text not in texts_of(old))


def mask_new(new: Record, old: Record | None = None, *, keep: bool = False) -> Record:
    """As `redact_record`, for what `new` adds to `old`. With `keep`, only the text marked private is left out."""

    def clean(text: str) -> str:
        if text not in texts_of(old):
            text = drop_private(text)
        for secret in secrets:
            text = text.replace(secret, MASK)
        return text

    if texts_of(new) == texts_of(old):
        return new
    if keep or (old and redact_record(old) != old):
        secrets = [] if keep else sorted(new_secrets(texts_of(new), old), key=len, reverse=True)
        masked = with_texts(new, map(clean, texts_of(new)))
    else:
        masked = redact_record(new)
    # A title that was cut from the text may hold too little of a secret for it to be recognized.
    return replace(masked, title=title_of(masked.body)) if new.title == title_of(new.body) else masked


def for_model(record: Record) -> Record:
    """Redact the title and the start of the text together, since a kept secret may be recognized in only one."""
    return mask_new(Record(id=record.id, title=record.title, body=record.body[:4000]))
