"""The HTTP API. The page polls it, so a slow browser only ever delays itself."""
