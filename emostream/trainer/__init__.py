"""Training, evaluation and the retraining service."""
