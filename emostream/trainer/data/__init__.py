"""Labelled posts, and how they are drawn and varied for training."""
