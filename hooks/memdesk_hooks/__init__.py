"""What Claude Code runs or reads. Standard library only, and as little of it as possible: every import delays a turn."""

__version__ = "0.1.0"
