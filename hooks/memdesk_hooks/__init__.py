"""The hook launcher. It imports only a little of the standard library, since every import delays a turn."""

__version__ = "0.1.0"
