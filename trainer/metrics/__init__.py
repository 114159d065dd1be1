"""Scores of a road graph against the truth."""
