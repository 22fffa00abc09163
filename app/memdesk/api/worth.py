"""The requests about whether memdesk helps. The long ones never go to the service, where prompts would wait."""

from memdesk.api.requests import Request
from memdesk.model.candidates import Candidate
from memdesk.model.worth import Figure, Worth


class ReportWorth(Request[Worth]):
    in_process = True
    widen: bool = False
    max_results: int | None = None
    """Counted in past sessions."""


class RecordWorth(Request[Worth]):
    record: str


class Replay(Request[Worth]):
    """Replay one session, or else the project's `last` ones. A figure for them all comes first."""

    in_process = True
    session: str | None
    last: int


class TryCandidate(Request[Worth]):
    """Find the last sessions in which the candidate would have been given."""

    candidate: Candidate


class ProposeRecurring(Request[Candidate]):
    figure: Figure
