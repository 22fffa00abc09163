"""How a model is asked for a lesson's triggers, by the distiller and for records that lack them."""

from typing import Any

from memdesk.llm.answers import as_list
from memdesk.model.records import TRIGGERS
from memdesk.redact.redaction import redact
from memdesk.text.json_values import Json
from memdesk.text.strings import one_line, string

TRIGGER_GUIDE = """\
- files: paths or globs from the repository's root. The note is given when one is read, to be there before the \
edit. For a rule about a kind of file, give a glob for all of that kind, such as `**/*_test.py`, or `src/**/*.rs` \
for a rule that any new code can break. For a fact about one feature, give the one to three files that hold it, and \
never a large file that most work touches.
- commands: short text that a shell command would hold, such as `git commit` or `terraform apply`. The note is \
given after the command has run, so also give those that come just before it, such as `git status` and `git add`.
- errors: short text that the output of the failure would hold, exactly as it is printed.
- cues: two to five phrases of one to three words that a request, or the agent's account of its next step, would \
hold when the note applies, in everyday wording: "commit", "open a PR", "new endpoint". Leave out words that most \
requests in this project hold.
Leave a list empty when nothing fits. A trigger that matches work which does not need the note is a cost."""

TRIGGER_SCHEMA: Json = {name: {"type": "array", "items": {"type": "string"}} for name in TRIGGERS}

_MAX_TRIGGERS = 8
_MAX_LENGTH = 200


def read_triggers(answer: Json) -> dict[str, Any]:
    """Return each field's distinct triggers. One that holds a secret is dropped."""
    found = {}
    for name in TRIGGERS:
        texts = (one_line(string(item), _MAX_LENGTH) for item in as_list(answer.get(name)))
        found[name] = tuple(text for text in dict.fromkeys(texts) if text and redact(text) == text)[:_MAX_TRIGGERS]
    return found
