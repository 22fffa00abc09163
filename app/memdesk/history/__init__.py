"""The search of past sessions. Its text is unreviewed, so recall never imports it."""
