"""The normalizer's word lists. Training copies them into the bundle, and serving reads them there.

So a change to the files in `data/` reaches only the models that are trained after it.
"""

from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

import orjson

WORD_LISTS_FILE = "word_lists.json"
_DATA = files(__package__) / "data"


def lines(name: str) -> list[str]:
    return (_DATA / name).read_text(encoding="utf-8").splitlines()


def _pairs(name: str) -> dict[str, str]:
    return dict(line.split("\t") for line in lines(f"{name}.tsv"))


@dataclass(frozen=True)
class WordLists:
    feelings: dict[str, str]
    """From an emoji or an emoticon to the words that it stands for."""
    swearing: list[str]
    """Words that people mask, as in "f#ck"."""
    slang: dict[str, str] = field(default_factory=dict)
    variants: dict[str, str] = field(default_factory=dict)
    """Misspellings and contractions."""
    word_classes: dict[str, list[str]] = field(default_factory=dict)
    """What the rules in `slang` look for around a term."""

    @staticmethod
    def current(*, english: bool = True) -> "WordLists":
        """For a new model. Only an English one gets English slang: "im" is also German."""
        symbols = _pairs("symbols").items()
        feelings = {symbol: feeling for feeling, row in symbols for symbol in row.split()}
        if not english:
            return WordLists(feelings, lines("swearing.txt"))
        return WordLists(
            feelings,
            lines("swearing.txt"),
            _pairs("slang"),
            _pairs("variants") | _pairs("contractions"),
            {name: words.split() for name, words in _pairs("word_classes").items()},
        )

    @staticmethod
    def load(folder: Path) -> "WordLists":
        """A bundle of format 1 has none, and gets those that it was trained with."""
        own = folder / WORD_LISTS_FILE
        source = own if own.exists() else _DATA / "format-1-word-lists.json"
        return WordLists(**orjson.loads(source.read_bytes()))

    def save(self, folder: Path) -> None:
        (folder / WORD_LISTS_FILE).write_bytes(orjson.dumps(self))
