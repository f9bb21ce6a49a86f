"""Lays out the files that the shipped model is trained on.

Usage: python -m scripts.training_data DATA OUT

The project holds the model-made labels by a hash of each text, and none of the third parties'
texts. This joins them to the public data sets in DATA (see docs/benchmarks.md).
"""

import csv
import gzip
import hashlib
import re
import sys
from pathlib import Path

from emostream.labels import GOEMOTIONS
from emostream.text.language import LANGUAGES, identify

ROOT = Path(__file__).parents[1]
OWN = ROOT / "training"
NOT_WORDS = re.compile(r"https?:\S*|www\.\S+|<\w+>|&\w+;|@\w+|^rt\b|[\x00-/:-@\[-`{-\x7f\s]")
LABELLED = ("text", "clear", "possible")


def rows(path):
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def goemotions(path):
    lines = (line.split("\t") for line in path.read_text(encoding="utf-8").splitlines())
    return [
        {"text": text, "labels": "|".join(GOEMOTIONS[int(id)] for id in ids.split(","))}
        for text, ids, _ in lines
    ]


def written_posts():
    return rows(OWN / "written.csv.gz")


def text_hash(text):
    """The same for a post whose case, spacing, links or handles differ."""
    core = NOT_WORDS.sub("", text.lower()) or text
    return hashlib.sha256(core.encode()).hexdigest()[:16]


def public_posts(data):
    """The posts that the everyday labels were made for, by source."""
    crisis = [*sorted(data.glob("crisislex/*.csv")), data / "text/crisislex_t26.csv.gz"]
    return {
        "goemotions": goemotions(data / "goemotions/train.tsv"),
        "crisislex": [row for path in crisis for row in rows(path)],
        "crowdflower": rows(data / "text/crowdflower.csv.gz"),
        "messages": rows(data / "help_requests/train.csv.gz"),
    }


def distinct(posts, seen):
    """Those whose hash is not in `seen`, which they are added to."""
    for post in posts:
        if (key := text_hash(post["text"])) not in seen:
            seen.add(key)
            yield post


def write(path, columns, posts):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(posts := list(posts))
    print(f"{path}: {len(posts)} posts")


def lay_out(data, out):
    out.mkdir(parents=True, exist_ok=True)
    public = public_posts(data)
    texts = {text_hash(row["text"]): row["text"] for posts in public.values() for row in posts}
    labels = rows(OWN / "labels.csv.gz")
    found = [row | {"text": texts[row["hash"]]} for row in labels if row["hash"] in texts]
    print(f"found the texts of {len(found)} of {len(labels)} labels")
    for split in ("train", "dev"):
        write(out / f"everyday-{split}.csv", LABELLED, (r for r in found if r["split"] == split))
    write(out / "written.csv", ("lang", *LABELLED), written_posts())

    # No dev post is learned from, in any file or language.
    dev = {row["hash"] for row in labels if row["split"] == "dev"}
    korean = rows(data / "text/goemotions_ko.csv.gz")
    pairs = zip(public["goemotions"], korean, strict=True)
    kept = [(post, twin) for post, twin in pairs if text_hash(post["text"]) not in dev]
    write(out / "goemotions.csv", ("text", "labels"), (post for post, _ in kept))
    write(out / "goemotions-part.csv", ("text", "labels"), (post for post, _ in kept[1::4]))
    translated = (post | {"english": post["text"]} | twin for post, twin in kept)
    write(out / "goemotions-ko.csv", ("text", "english", "labels"), list(translated)[::2])

    seen = {row["hash"] for row in labels}
    messages = [row for row in public["messages"] if row["genre"] == "direct"]
    unlabelled = [*public["crowdflower"], *public["crisislex"], *messages[::2]]
    unlabelled = list(distinct(unlabelled, seen))
    write(out / "unlabelled.csv", ("text",), unlabelled)
    # The multilingual student is slow to train, so it gets all that is not English, and a sample.
    mixed = (
        p for at, p in enumerate(unlabelled) if at % 8 == 0 or identify(p["text"]).code != "en"
    )
    write(out / "unlabelled-part.csv", ("text",), mixed)
    parallel = [rows(data / f"text/{name}_parallel.csv.gz") for name in ("xed", "tatoeba")]
    supported = (row for part in parallel for row in part if row["lang"] in LANGUAGES)
    write(out / "parallel.csv", ("text", "english"), supported)


if __name__ == "__main__":
    lay_out(Path(sys.argv[1]), Path(sys.argv[2]))
