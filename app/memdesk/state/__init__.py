"""queue.db and its queries: candidates, dispositions, sessions, projects and activity."""
