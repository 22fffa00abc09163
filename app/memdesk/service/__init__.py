"""The background service, its client and its lifetime."""
