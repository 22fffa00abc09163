"""Claude Code's side: its events, transcripts and settings."""
