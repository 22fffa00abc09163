"""Where secrets are kept, and how to get them without stalling a hook."""
