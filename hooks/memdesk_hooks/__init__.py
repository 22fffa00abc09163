"""What Claude Code runs or reads. Standard library only."""
