"""Where reviewed records live."""
