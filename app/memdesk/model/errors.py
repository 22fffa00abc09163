"""Errors that a user can act on."""


class MemdeskError(Exception):
    """An error whose message names the cause and the next step. Each front end has one handler that shows it."""


class ConflictError(MemdeskError):
    """Someone else changed the thing first. Nothing was written."""


class UnavailableError(MemdeskError):
    """A store or a model cannot be reached for now. The outcome of a write is unknown."""


class DamagedError(MemdeskError):
    """A database file is not readable as one."""


class BusyError(MemdeskError):
    """Another thread or process held a lock for longer than the caller would wait."""


class RunLocallyError(Exception):
    """The service hands a command back to the caller's own process, because it needs the terminal or is too large."""


def explain(error: BaseException) -> str:
    """Describe an error in one line. An unexpected one gets only its type and place: its text may quote a prompt."""
    if isinstance(error, MemdeskError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}{f': {error.filename}' if error.filename else ''}. Check that, then try again."
    place = ""
    trace = error.__traceback__
    while trace:
        if (module := trace.tb_frame.f_globals.get("__name__", "")).startswith("memdesk"):
            place = f" in {module}, line {trace.tb_lineno}"
        trace = trace.tb_next
    return (
        f"Unexpected {type(error).__name__}{place}. Run `memdesk doctor`. If this recurs, report it with memdesk.log."
    )
