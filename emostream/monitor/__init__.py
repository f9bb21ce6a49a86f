"""Surge alerts and the dashboard: an ordinary subscriber of the emotions topic."""
