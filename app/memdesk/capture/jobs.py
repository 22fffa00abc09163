"""The background jobs that the hooks start."""

from memdesk.desk import Desk


def capture_if_enough(desk: Desk, session: str) -> None:
    """After a turn."""
    from memdesk.capture.pipeline import capture

    capture(desk, session)


def capture_all(desk: Desk, session: str) -> None:
    """At a session's end, and before compaction."""
    from memdesk.capture.pipeline import capture

    capture(desk, session)


def sweep(desk: Desk) -> None:
    """Sessions that ended without a hook, or whose capture was killed."""


def second_pass(desk: Desk, session: str) -> None:
    """Let a small model look for records that plain recall missed."""
