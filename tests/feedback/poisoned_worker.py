"""`emostream`, with a model that raises on the word "xpoisonx"."""

from emostream.cli import main
from emostream.models.encoder_pool import EncoderPool

encode = EncoderPool.encode


def poisoned(pool, normalized):
    if any("xpoisonx" in text.lower() for text in normalized):
        raise RuntimeError("made to raise")
    return encode(pool, normalized)


if __name__ == "__main__":
    EncoderPool.encode = poisoned
    main()
