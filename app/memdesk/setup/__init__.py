"""Installing memdesk into Claude Code, taking it out, and checking on it."""
