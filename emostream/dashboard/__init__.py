"""The process that follows predictions, raises and delivers alerts, and serves the page."""
