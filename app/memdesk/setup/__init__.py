"""The checks of `doctor`, and the store changes of `init`."""
