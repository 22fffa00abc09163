"""Distillers find the lessons in an excerpt, by rules or with a model."""
