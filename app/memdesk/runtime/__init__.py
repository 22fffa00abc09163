"""What one process keeps open, and the background jobs that it runs."""
