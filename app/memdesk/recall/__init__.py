"""The index, the ranking, the gate and the injected text."""
