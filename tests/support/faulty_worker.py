"""The real worker, with errors inside a batch on demand.

A post that holds POISON raises, and one that holds HANG never ends. While the file named by
EMOSTREAM_TEST_BREAK_FILE exists, every post raises.
"""

import os
import time
from pathlib import Path

from emostream.classifier import Classifier
from emostream.cli import main

read = Classifier.read


def read_or_fail(self, posts):
    if Path(os.environ.get("EMOSTREAM_TEST_BREAK_FILE", "/nonexistent")).exists():
        raise RuntimeError("the model is broken")
    for post in posts:
        if "POISON" in post.text:
            raise ValueError(post.text)
        if "HANG" in post.text:
            time.sleep(3600)
    return read(self, posts)


Classifier.read = read_or_fail
main()
