"""Making recall ready before it is asked."""

from contextlib import suppress

from memdesk.desk import Desk
from memdesk.model.errors import MemdeskError, UnavailableError
from memdesk.model.records import Scope
from memdesk.recall.documents import read_documents
from memdesk.recall.earlier_keys import share_keys
from memdesk.recall.engine.prompts import Query
from memdesk.recall.engine.ranking import rank
from memdesk.recall.library import catch_up, quick_index
from memdesk.recall.staleness import locate_citations


def warm(desk: Desk) -> None:
    """Load the model and the vectors, by searching once."""
    rank(quick_index(desk), Query("ready for the first prompt"), Scope(), 1)


def refresh(desk: Desk) -> None:
    """The background job that reads the store, the repository's Markdown and what the records cite."""
    try:
        if desk.settings.recall_documents:
            read_documents(desk)
    except (MemdeskError, OSError) as error:
        desk.report("documents", error)
    else:
        desk.all_clear("documents")
    catch_up(desk)
    with suppress(UnavailableError):  # Catching up has reported that.
        share_keys(desk)
    locate_citations(desk)


def absorb(desk: Desk) -> None:
    """The background job after a write, so that the next prompt finds the record embedded."""
    catch_up(desk)
    locate_citations(desk, newest=10)
