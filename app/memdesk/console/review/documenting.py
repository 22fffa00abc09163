"""The question that `d` asks about marked candidates, with the files that it would change."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from memdesk.api import requests
from memdesk.console.dialogs import Question
from memdesk.console.styled_text import line, short_path
from memdesk.console.theme import BAD, MUTED
from memdesk.console.widgets.text_pane import GAP, Block, para
from memdesk.console.workers import Backend
from memdesk.model.candidates import CandidateSummary, Document, Documenting
from memdesk.model.errors import MemdeskError
from memdesk.text.markdown import file_of
from memdesk.text.strings import count

_AT_A_TIME = 10


async def ask_to_document(
    backend: Backend, rows: Sequence[CandidateSummary], agreed: Callable[[dict[int, Document]], object]
) -> None:
    """Open the question at once, and fill it as the places are found. `agreed` gets exactly the places shown."""

    async def find_places() -> None:
        plans: list[Documenting | str] = []
        while len(plans) < len(rows):
            if not question.is_active:
                return
            question.ask([para((f"Finding their places… {len(plans):,} of {len(rows):,}", MUTED))], None)
            ids = [row.id for row in rows[len(plans) : len(plans) + _AT_A_TIME]]
            try:
                plans += await backend.request(requests.PlanDocumenting(ids))
            except MemdeskError as error:
                plans += [str(error)] * len(ids)
        planned = list(zip(rows, plans, strict=True))
        places = {row.id: plan.choice for row, plan in planned if not isinstance(plan, str)}
        question.ask(list(_describe(backend, planned)), partial(agreed, places) if places else None)

    question = Question(f"Document {count(len(rows), 'candidate')}?")
    await question.open(backend.app)
    backend.start("places", find_places)


def _describe(backend: Backend, planned: Sequence[tuple[CandidateSummary, Documenting | str]]) -> Iterator[Block]:
    """List the files first, then what cannot be written, then each candidate's place."""
    files: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    refused: dict[str, int] = defaultdict(int)
    places = []
    for row, plan in planned:
        if isinstance(plan, str):
            refused[plan] += 1
        else:
            name = file_of(plan.choice.target) + (" (new)" if plan.creates else "")
            files[short_path(plan.checkout, backend.caller.user_home)][name] += 1
            places.append(para(line(row.title), "  ", line(f"→ {plan.choice.target}", MUTED), lead="· "))
    for checkout, names in files.items():
        yield para(line(f"This changes {count(len(names), 'file')} in {checkout}:", "bold"))
        yield from (para(line(name), lead=(f"{number:>5,}  ", MUTED)) for name, number in sorted(names.items()))
        yield GAP
    for cause, number in refused.items():
        yield from (para((f"{number:,} will stay pending. {cause}", BAD), lead=("✗ ", BAD)), GAP)
    yield from places
