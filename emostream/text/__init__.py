"""From the text that people type to the tokens that a model reads."""
