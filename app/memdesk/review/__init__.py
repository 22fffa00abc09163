"""Proposing and reviewing candidates, editing records, undo, and the queue's backstops."""
