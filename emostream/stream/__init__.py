"""The Faust worker, and the commands that feed and check it."""
