"""The models that EmoBERTa-X is compared with."""
