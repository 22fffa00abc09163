"""The Store screen."""
