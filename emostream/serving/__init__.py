"""A classifier that follows the registry and the feedback topic while it runs."""
