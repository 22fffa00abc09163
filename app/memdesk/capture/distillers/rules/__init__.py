"""The `rules` distiller: finds lessons in a conversation without calling a model."""

from memdesk.capture.distillers.rules.distiller import distill

__all__ = ["distill"]
