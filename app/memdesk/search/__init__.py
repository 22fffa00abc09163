"""Finding records: the index, the ranking and the gate."""
