"""`emostream serve`: the classifier over HTTP."""
