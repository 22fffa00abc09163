"""Dispositions, their verification and undo, and the backstops."""
