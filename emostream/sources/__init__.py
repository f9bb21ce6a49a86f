"""Platforms' records and users' files, to posts and feedback."""
