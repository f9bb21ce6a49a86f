"""Scoring a model on labelled posts, and showing the result."""
