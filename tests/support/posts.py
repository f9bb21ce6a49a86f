"""Generated posts, and the cases in `tests/cases/`."""

import base64
import json
import random
from itertools import product
from pathlib import Path

FEELINGS = {
    "anger": ["I am furious about", "I hate", "So angry about"],
    "disgust": ["I am disgusted by", "How gross and disgusting is"],
    "fear": ["I am terrified of", "So scared of", "I am afraid of"],
    "joy": ["I love", "So happy about", "Thank you for"],
    "neutral": ["Here is the map of", "They moved", "The list includes"],
    "sadness": ["I am so sad about", "I cannot stop crying about"],
    "surprise": ["Wow, I did not expect", "I am surprised by"],
}
THINGS = ["bridge", "river", "school", "storm", "road", "shelter", "meeting", "station", "market"]
PLACES = ["near the park", "in the old town", "on our street", "by the harbor", "today", "tonight"]


def labelled_posts(count, seed=0, prefix="p"):
    rng = random.Random(seed)
    posts = []
    for number in range(count):
        label = rng.choice(list(FEELINGS))
        text = f"{rng.choice(FEELINGS[label])} the {rng.choice(THINGS)} {rng.choice(PLACES)}"
        posts.append({"id": f"{prefix}{number}", "text": f"{text} {number}", "labels": [label]})
    return posts


def posts(count, seed=0, prefix="p"):
    return [{"id": p["id"], "text": p["text"]} for p in labelled_posts(count, seed, prefix)]


def jargon(count, seed=0, prefix="j"):
    """Posts from a trade where plain reports mean fear or anger, which the model cannot know."""
    rng = random.Random(seed)
    meanings = {"The gauge is at level": "fear", "The invoice has reference": "anger"}
    drawn = [rng.choice(list(meanings)) for _ in range(count)]
    return [
        {
            "id": f"{prefix}{number}",
            "text": f"{opening} {rng.randrange(10_000)} for the {rng.choice(THINGS)}",
            "labels": [meanings[opening]],
        }
        for number, opening in enumerate(drawn)
    ]


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def cases(name):
    lines = (Path(__file__).parents[1] / "cases" / f"{name}.jsonl").read_text().split("\n")
    return [json.loads(line) for line in lines if line]


def case_bytes(case):
    if "value_base64" in case:
        return base64.b64decode(case["value_base64"])
    return None if case["value"] is None else case["value"].encode()


_SUBJECTS = {
    "flood": (
        "The river,The flood,The water,Floodwater,The water level,The creek,The flooding",
        "has reached,is rising at,is up to the steps of,now covers,is spreading toward,came into",
    ),
    "virus": (
        "Covid testing,The coronavirus,A vaccine clinic,The lockdown,Quarantine,The mask rule",
        "has come to,starts Monday at,is in the news at,continues at,is changing life at",
    ),
}


def ordinary(count):
    """Up to 700 distinct model-written posts on all kinds of things. None is an anchor."""
    path = Path(__file__).parents[1] / "feedback" / "ordinary.txt"
    return path.read_text(encoding="utf-8").splitlines()[:count]


def reports(subject, count, seed=0):
    """Distinct plain reports on one subject, `flood` or `virus`."""
    what, does = (part.split(",") for part in _SUBJECTS[subject])
    texts = list(map(" ".join, product(what, does, ["the"], THINGS, PLACES)))
    return random.Random(seed).sample(texts, count)
