"""Cross-session memory for Claude Code, under its user's review."""

__version__ = "0.1.0"
