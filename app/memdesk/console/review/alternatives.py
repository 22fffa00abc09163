"""The pickers that S, D and I open on Review."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

from memdesk.api import requests
from memdesk.console.dialogs import Option, Picker
from memdesk.console.review.preview import read_detail
from memdesk.console.theme import MUTED
from memdesk.console.widgets.text_pane import Block, added, clip, para, word_diff
from memdesk.console.workers import Backend
from memdesk.model.candidates import Candidate, Choice, Cite, Document, Ignore, Store
from memdesk.model.kinds import BANK_FOLDER
from memdesk.text.markdown import as_item

_REASONS = ("true only for now", "wrong", "obvious from the code", "already known", "too specific", "not a lesson")
_SUPERSEDE, _CITE = "Store it in place of", "Store nothing: it is already said by"
_ADD, _SAID = "Add it to", "Add nothing: it is already said in"

Options = list[Option[Choice]]


def picker_for(
    what: Literal["record", "place", "reason"], backend: Backend, ids: Sequence[int], picked: Callable[[Choice], object]
) -> Picker[Choice]:
    """The options are those of the first candidate. The title says how many the choice is for."""
    picker: Picker[Choice]
    many = f" {len(ids):,} candidates" if len(ids) > 1 else ""
    if what == "reason":
        picker = Picker(
            f"Ignore{many} because",
            "choose a reason, or type one",
            picked,
            lambda text: [Option(Ignore(text), f"“{text}”")],
        )
        picker.set_options([Option(Ignore(reason), reason) for reason in _REASONS])
        return picker.add_class("-brief")
    if what == "record":
        picker, find = Picker("Store", "filter, or type a record's id or title", picked, _typed_record), _records
    else:
        picker, find = Picker(f"Document{many}", "filter, or type PATH#HEADING", picked, _typed_place), _places
    backend.start(
        "options", picker.load_options, backend, lambda: find(backend, read_detail(backend, ids[0]).candidate)
    )
    return picker


def _records(backend: Backend, candidate: Candidate) -> Options:
    body, hits = clip(candidate.draft.body), backend.client.call(requests.ListOtherRecords(candidate))
    options: Options = [Option(Store(), "A new record", detail=lambda: [added(body)])]
    for group, choice in ((_SUPERSEDE, lambda id: Store(supersedes=id)), (_CITE, Cite)):
        for hit in hits:
            aside = f"{hit.record.id[:7]}  {hit.similarity:.2f} alike"
            diff = partial(word_diff, clip(hit.record.body), body)
            options.append(Option(choice(hit.record.id), hit.record.title, group, aside, diff))
    return options


def _places(backend: Backend, candidate: Candidate) -> Options:
    def current_text(place: str) -> list[Block]:
        return [para((clip(places[place]), MUTED), lead="     ")] if places[place] else []

    def with_addition(place: str) -> list[Block]:
        return [added(clip(as_item(candidate.draft))), *current_text(place)]

    places = backend.client.call(requests.ListOtherPlaces(candidate))
    fitting = [place for place in places if places[place]]
    return [
        *(
            Option(Document(place, write=True), place, _ADD, _role(place), partial(with_addition, place))
            for place in places
        ),
        *(Option(Document(place), place, _SAID, "", partial(current_text, place)) for place in fitting),
    ]


def _role(place: str) -> str:
    if place in ("CLAUDE.md", "AGENTS.md", "GEMINI.md"):
        return "read in every session"
    return "the bank" if place.startswith(BANK_FOLDER) else ""


def _typed_record(text: str) -> Options:
    return [Option(Store(supersedes=text), f"“{text}”", _SUPERSEDE), Option(Cite(text), f"“{text}”", _CITE)]


def _typed_place(text: str) -> Options:
    return [Option(Document(text, write=True), f"“{text}”", _ADD), Option(Document(text), f"“{text}”", _SAID)]
