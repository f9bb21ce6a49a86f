"""How much one request may bring, and how much may wait."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    request_bytes: int = 16 * 1024 * 1024
    request_posts: int = 10_000
    waiting_posts: int = 50_000
    waiting_bytes: int = 128 * 1024 * 1024


LIMITS = Limits()
