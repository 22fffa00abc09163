"""Records, candidates and activity: frozen values with no I/O."""
