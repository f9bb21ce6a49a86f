"""Writes the word list by which `emostream.text.language` tells English from its neighbours.

Usage: python -m scripts.language_words DATA > emostream/text/data/language_words.tsv
"""

import sys
import textwrap
from collections import Counter, defaultdict
from pathlib import Path

from emostream.text.language import LANGUAGES, latin_words
from emostream.text.letters import plain_letters
from emostream.text.patterns import LINK, MENTION
from scripts.training_data import goemotions, rows, written_posts

LEAD = 4
"""How many times as common as in English a foreign word is."""
LEAD_OVER_ENGLISH_WORD = 60
"""The same for a word that English uses too, such as "die"."""


def texts_by_language(data):
    yield from (("en", row["text"]) for row in goemotions(data / "goemotions/train.tsv"))
    for name in ("text/crowdflower.csv.gz", "xed/en.csv.gz", "crisislex/alberta_floods.csv"):
        yield from (("en", row["text"]) for row in rows(data / name))
    news = rows(data / "help_requests/train.csv.gz")
    yield from (("en", row["text"]) for row in news if row["genre"] == "news")
    for name in ("xed", "tatoeba"):
        pairs = rows(data / f"text/{name}_parallel.csv.gz")
        yield from ((row["lang"], row["text"]) for row in pairs)
    yield from ((row["lang"], row["text"]) for row in written_posts())


def word_kinds(data):
    counts = defaultdict(Counter)
    for language, text in texts_by_language(data):
        plain = plain_letters(MENTION.sub(" ", LINK.sub(" ", text)), lambda _: False)
        is_latin = sum(map(len, words := latin_words(plain))) > len(plain) / 2
        if language in LANGUAGES and is_latin:
            counts[language].update(set(words))
    english = counts.pop("en")
    english_total = english.total()
    totals = {language: max(words.total(), 10_000) for language, words in counts.items()}
    kinds = defaultdict(list)
    for word in sorted(set(english).union(*counts.values())):
        own = (english[word] + 0.3) / english_total
        # One less, as posts in any language borrow an English word now and then.
        other = max((counts[name][word] - 1) / total for name, total in totals.items())
        if english[word] >= 2 and own * (1 if len(word) > 3 else 0.5) >= other / 2:
            kinds["english"].append(word)
        elif len(word) > 1 and other >= own * (
            LEAD if english[word] < 3 else LEAD_OVER_ENGLISH_WORD
        ):
            kinds["foreign"].append(word)
        elif english[word] >= 2:
            kinds["shared"].append(word)
    return kinds


if __name__ == "__main__":
    for kind, words in word_kinds(Path(sys.argv[1])).items():
        for line in textwrap.wrap(" ".join(words), 4000):
            print(f"{kind}\t{line}")
