"""Model calls, shared by capture and recall."""
