"""Commands that work beside the services: checking a site, sending to it, a broker for the demo."""
