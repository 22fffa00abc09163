"""SQLite and PostgreSQL, on the same tables and code."""
