"""The repository that a caller works in: its identity and its Markdown."""
