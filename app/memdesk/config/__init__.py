"""Who is calling, their settings, and the folder rules."""
