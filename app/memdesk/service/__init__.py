"""The background service, and the hook and worker processes that stand in for it."""
