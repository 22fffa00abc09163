"""The shared queue: candidates, dispositions, sessions and activity."""
