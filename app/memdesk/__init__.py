"""Cross-session memory for coding agents, under its user's review."""

from memdesk_hooks import __version__

__all__ = ["__version__"]
