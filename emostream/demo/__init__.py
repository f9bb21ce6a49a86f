"""`emostream demo`: the whole product on one machine, with nothing to set up."""
