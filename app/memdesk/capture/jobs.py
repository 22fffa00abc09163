"""The background jobs that the hooks start. Each imports its work when it runs, so that no hook pays for that."""

from memdesk.desk import Desk


def capture_if_enough(desk: Desk, session: str) -> None:
    """After a turn."""
    from memdesk.capture.background import after_hook

    after_hook(desk, session, everything=False)


def capture_all(desk: Desk, session: str) -> None:
    """At a session's end, and before compaction."""
    from memdesk.capture.background import after_hook

    after_hook(desk, session, everything=True)


def sweep(desk: Desk) -> None:
    """Sessions that ended without a hook, or whose capture was killed or put off."""
    from memdesk.capture import background

    background.sweep(desk)


def second_pass(desk: Desk, session: str) -> None:
    """Let a small model look for records that plain recall missed."""
    from memdesk.capture.second_pass import look_again

    look_again(desk, session)
