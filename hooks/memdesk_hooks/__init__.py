"""What Claude Code runs or reads. Standard library only, and little of that: every import delays a turn."""

__version__ = "0.1.0"
