"""What memdesk does on each of Claude Code's events."""
