"""What feedback gains, how far it reaches, and what it costs. `--only` names one part."""

import csv
import gzip
import random
import time
from dataclasses import replace

import numpy as np

from benchmarks.common import (
    GOEMOTIONS_TEST,
    REDDIT,
    arguments,
    labelled,
    new_site,
    peak_megabytes,
    percent,
    row,
    seconds_to_drain,
    servers,
    table,
    texts_of,
)
from emostream import Classifier, Post
from emostream.feedback.learner import REMEMBERED
from emostream.labels import EKMAN, NEUTRAL
from emostream.models.table import labels_at
from emostream.trainer.evaluation.scoring import marks, scores
from tests.support.servers import wait_until

EMOTIONS = [at for at, label in enumerate(EKMAN) if label != NEUTRAL]
ROUNDS = 15
STEP = 8
"""Posts that are scored, and then learned, at a time."""


def rows_of(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def shuffled(items):
    return random.Random(0).sample(items, len(items))


def said(classifier, texts, group=None):
    return marks(classifier.classify([Post(text, group=group) for text in texts]), EKMAN)


def texts(posts):
    return [post.text for post in posts]


def macro_f1(classifier, posts, predicted=None, columns=slice(None), group=None):
    truth = classifier.label_matrix([post.labels for post in posts])
    predicted = said(classifier, texts(posts), group) if predicted is None else predicted
    return scores(truth[:, columns], predicted[:, columns])["macro_f1"]


def teach(classifier, posts, group=None, sampled=False):
    labels, groups = [post.labels for post in posts], [group] * len(posts)
    classifier.learn(texts(posts), labels, groups=groups, sampled=sampled)


def as_feedback(id, post, **fields):
    return {"id": id, "text": post.text, "labels": post.labels, **fields}


def clear(classifier):
    classifier.forget([entry.feedback.id for entry in classifier.feedback])
    return classifier


def points(share):
    return f"{100 * share:+.1f}"


def reach(data, model):
    def crisis(name, topic):
        found = rows_of(data / f"crisislex/{name}.csv")
        return shuffled(
            list({r["text"][:40]: r["text"] for r in found if r["topic"] == topic}.values())
        )

    comments = shuffled(labelled(data / "goemotions/dev.tsv"))
    ordinary = {"Reddit": texts(comments[:2000]), "tweets": crisis("sandy_hurricane", "off-topic")}
    spare, ordinary["tweets"] = ordinary["tweets"][2000:], ordinary["tweets"][:2000]
    flood, rest = crisis("alberta_floods", "on-topic"), comments[2000:]
    joyful = [
        post.text for post in rest if model.label_matrix([post.labels])[0, EKMAN.index("joy")]
    ]
    before = {name: said(clear(model), posts) for name, posts in ordinary.items()}
    rises = (f"Rise on 2,000 ordinary {name}, points" for name in ("Reddit posts", "tweets"))
    table("Feedback", *rises, "Unseen flood tweets with the label, %", "Moved, %")
    for name, taught, label in (
        ("None", [], "fear"),
        *((f"{count} flood tweets as fear", flood[:count], "fear") for count in (1, 20, 100)),
        ("100 flood tweets as disgust", flood[:100], "disgust"),
        ("100 Reddit posts wrongly as fear", texts(rest[:100]), "fear"),
        ("100 Reddit posts wrongly as joy", texts(rest[:100]), "joy"),
        ("100 tweets wrongly as fear", spare[:100], "fear"),
        ("1,000 Reddit posts wrongly as fear", texts(rest[:1000]), "fear"),
        ("100 Reddit posts rightly as joy", joyful[:100], "joy"),
    ):
        clear(model).learn(taught, [[label]] * len(taught))
        at = EKMAN.index(label)
        shares = [
            said(model, x)[:, at].mean() - before[n][:, at].mean() for n, x in ordinary.items()
        ]
        moved = percent(model.feedback_report().moved)
        following = percent(said(model, flood[100:600])[:, at].mean())
        row(name, *map(points, shares), following, moved)


def another_domain(data, model):
    tweets = labelled(data / "covidemo/dev.csv")
    truth = model.label_matrix([tweet.labels for tweet in tweets])
    table("CovidEmo after its first 200 tweets, each scored before it is learned", "Macro F1")
    row("No feedback", percent(macro_f1(clear(model), tweets[200:], None, EMOTIONS)))
    for name, sampled in (("All labels, as sampled", True), ("Corrections only", False)):
        predicted = np.zeros_like(truth)
        clear(model)
        for start in range(0, len(tweets), STEP):
            step = slice(start, start + STEP)
            predicted[step] = said(model, texts(tweets[step]))
            is_sent = sampled | (predicted[step] != truth[step]).any(1)
            teach(
                model,
                [t for t, sent in zip(tweets[step], is_sent, strict=True) if sent],
                None,
                sampled,
            )
        row(name, percent(macro_f1(model, tweets[200:], predicted[200:], EMOTIONS)))


def harm(data, model):
    """In GoEmotions' reading, which is that of the labels."""
    model = Classifier(model.bundle, reading="goemotions")
    covid = labelled(data / "covidemo/dev.csv")[:300]
    dev, test = labelled(data / "goemotions/dev.tsv"), labelled(data / GOEMOTIONS_TEST)
    is_wrong = (said(model, texts(dev)) != model.label_matrix([p.labels for p in dev])).any(1)
    rng = random.Random(0)
    noisy = [replace(p, labels=(rng.choice(EKMAN),)) if rng.random() < 0.2 else p for p in dev]
    before = macro_f1(model, test)
    table("Feedback", "Change in macro F1 on GoEmotions test")
    for name, posts, group, sampled in (
        ("300 COVID labels in another group, sampled", covid, "covid", True),
        ("300 COVID labels in another group", covid, "covid", False),
        ("300 COVID labels in no group", covid, None, False),
        ("1,000 labels from dev, sampled", dev[:1000], None, True),
        ("The same, a fifth of them wrong", noisy[:1000], None, True),
        (
            "1,000 corrections from dev",
            [dev[at] for at in np.flatnonzero(is_wrong)[:1000]],
            None,
            False,
        ),
    ):
        teach(clear(model), posts, group, sampled)
        row(name, points(macro_f1(model, test, group="reddit") - before))


def selection(data, model):
    """Each group's macro F1, and their mean. A member is judged at its own thresholds."""
    groups = {
        "goemotions": shuffled(labelled(data / "goemotions/dev.tsv"))[:2500],
        "everyday": shuffled(labelled(data / "everyday/dev.csv")),
    }
    found, ensemble = {}, clear(model).ensembles[0]
    for group, posts in groups.items():
        teach(model, posts[:500], group)
    for group, posts in groups.items():
        unseen, limits = posts[500:], ensemble.member_thresholds
        encoded = ensemble.encode(texts(unseen))
        opinions = ensemble.poll(encoded).probabilities[:, :, : len(EKMAN)]
        adaptation = model.learners[0].fit(model.feedback).adaptation
        at = adaptation.scope_of[group], ensemble.buckets(encoded)
        for name, predicted in {
            "DES, with all that feedback does": said(model, texts(unseen), group),
            "DES, the tables alone": adaptation.tables.conclude(*at, opinions)[1],
            "Plain average": labels_at(opinions.mean(1), limits.mean(0)),
            **{f"Member {m}": labels_at(opinions[:, m], limits[m]) for m in range(len(limits))},
        }.items():
            found.setdefault(name, []).append(macro_f1(model, unseen, predicted))
    table("500 labels in each of two groups: macro F1", *groups, "Mean")
    for name, values in found.items():
        row(name, *map(percent, values), percent(np.mean(values)))


def tags(data, model):
    train, dev = (
        [r for r in rows_of(data / f"help_requests/{name}.csv.gz") if r["genre"] == "direct"]
        for name in ("train", "dev")
    )
    wanted = np.array([[r["request"] == "1"] for r in dev])
    comments = texts(labelled(data / "goemotions/dev.tsv"))
    draws = {"The first 200": train[:200]}
    draws |= {f"200 at random, draw {n}": random.Random(n).sample(train, 200) for n in (1, 2, 3)}
    table("A tag taught with direct messages", "F1 on those of dev", "Fires on GoEmotions dev, %")
    for name, taught in draws.items():
        given = [{"needs help": r["request"] == "1"} for r in taught]
        clear(model).learn([r["text"] for r in taught], tags=given)
        found, fired = (
            np.array([[bool(p.tags)] for p in model.classify(posts)])
            for posts in ([r["text"] for r in dev], comments)
        )
        row(name, percent(scores(wanted, found)["macro_f1"]), percent(fired.mean()))


def speed(data, _):
    """A worker with no feedback and one with its memory full take turns, and then one joins it."""
    taught = labelled(data / "everyday/train.csv")[: REMEMBERED + 2000]
    feedback = [
        as_feedback(str(n), p, sampled=True, tags={f"tag {n % 4}": "help" in p.text})
        for n, p in enumerate(taught)
    ]
    loads = {"GoEmotions": texts(labelled(data / "goemotions/train.tsv"))[:35_000]}
    loads["Reddit"] = texts_of(data / REDDIT)
    with servers() as (kafka, _), new_site(kafka) as empty, new_site(kafka) as full:
        full.send("feedback", feedback)
        workers = {site: site.start("worker").ready() for site in (empty, full)}
        time.sleep(15)  # For the scores before and after, which are computed in the background.
        table("Posts a CPU-second, in a worker", "No feedback", "Memory full, 4 tags", "Kept, %")
        for name, load in loads.items():
            parts = [[{"text": text} for text in load[at::ROUNDS]] for at in range(ROUNDS)]
            rates = [
                [len(part) / seconds_to_drain(*place, part) for place in workers.items()]
                for part in parts
            ]
            kept = np.median([after / before for before, after in rates])
            row(name, *(f"{rate:,.0f}" for rate in np.median(rates, 0)), percent(kept))
        second = full.start("worker").ready()
        wait_until(lambda: '.posts"' in second.get("/metrics")[1])
        output, repeated = full.subscribe("emotions"), set(loads["Reddit"][:200])
        before = len(output.everything())
        full.send("posts", [{"id": f"{n}", "text": t} for n in range(16) for t in repeated])
        copies = output.count(before + 16 * len(repeated))[before:]
        assert second.metric("emostream_posts_total")
        results = {(p["text"], str(p["scores"]), str(p["tags"])) for p in copies}
        print(f"\nTexts with differing scores: {len(results) - len({p['text'] for p in copies})}")


def restart(data, _):
    """With no Redis, so the worker learns it all from the topic."""
    posts = labelled(data / "everyday/train.csv") + labelled(data / "goemotions/train.tsv")
    with servers() as (kafka, _), new_site(kafka) as site:
        site.send("feedback", [as_feedback(str(n), post) for n, post in enumerate(posts[:50_000])])
        start = time.monotonic()
        worker = site.start("worker").ready()
        table("A worker's start with 50,000 labels", "Seconds until ready", "Peak MB")
        row("No Redis", f"{time.monotonic() - start:.0f}", f"{peak_megabytes(worker):.0f}")


def main():
    options = arguments(__doc__, only="")
    model = Classifier.load(threads=1)
    for part in (reach, another_domain, harm, selection, tags, speed, restart):
        if not options.only or part.__name__ in options.only.split(","):
            part(options.data, model)


if __name__ == "__main__":
    main()
