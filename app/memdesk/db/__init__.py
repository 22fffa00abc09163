"""Opening, locking and migrating the databases."""
