"""Model calls, shared by capture and the second pass."""
