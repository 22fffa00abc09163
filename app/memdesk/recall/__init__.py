"""Choosing the records that an agent is given, and the text that carries them."""
