"""Errors that a user can act on."""


class MemdeskError(Exception):
    """Its message names the cause and the next step. Each front end has one handler that shows it."""


class ConflictError(MemdeskError):
    """Someone else changed the thing first. Nothing was written."""


class UnavailableError(MemdeskError):
    """A store or a model cannot be reached for now. The outcome of a write is unknown."""


class DamagedError(MemdeskError):
    """A database file is not readable as one."""
