"""`emostream follow bluesky`: Bluesky's Jetstream to the posts topic."""
