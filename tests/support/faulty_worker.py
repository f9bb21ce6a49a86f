"""The real worker, with errors inside a batch on demand.

A post that holds POISON raises, one that holds SLOW takes two seconds, and one that holds HANG
never ends. While the file named by EMOSTREAM_TEST_BREAK_FILE exists, every post raises.
"""

import os
import time
from pathlib import Path

from emostream.classifier import Classifier
from emostream.cli import main

classify = Classifier.classify


def classify_or_fail(self, posts):
    posts = list(posts)
    if Path(os.environ.get("EMOSTREAM_TEST_BREAK_FILE", "/nonexistent")).exists():
        raise RuntimeError("the model is broken")
    for text in (getattr(post, "text", post) for post in posts):
        if "POISON" in text:
            raise ValueError(text)
        if "SLOW" in text:
            print("a slow post has begun", flush=True)
            time.sleep(2)
        if "HANG" in text:
            time.sleep(3600)
    return classify(self, posts)


Classifier.classify = classify_or_fail
main()
