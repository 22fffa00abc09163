"""What memdesk does on each of an agent's events."""
