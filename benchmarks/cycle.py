"""Retraining cycles, end to end, while a worker is under load."""

import random
import time

from benchmarks.common import (
    GOEMOTIONS_TEST,
    arguments,
    labelled,
    new_site,
    peak_megabytes,
    percent,
    row,
    servers,
    table,
    texts_of,
)
from benchmarks.feedback import EMOTIONS, as_feedback, macro_f1
from emostream import Classifier
from emostream.models.registry import Registry
from emostream.trainer.data.labelled import Labelled
from tests.support.servers import wait_until

FEEDBACK = 1000
CRISIS = "crisislex/sandy_hurricane.csv"


def run_cycle(site, taught, traffic):
    site.send("feedback", [as_feedback(f"f{n}", post) for n, post in enumerate(taught)])
    worker = site.start("worker").ready()
    posts = [{"id": str(number), "text": text} for number, text in enumerate(traffic)]
    sent = len(posts) - 3000
    site.send("posts", posts[:sent])
    start, trainer, memory = time.monotonic(), site.start("trainer", "--once"), 0
    while trainer.process.poll() is None:
        memory = max(memory, peak_megabytes(trainer))
        site.send("posts", posts[sent : (sent := sent + 3)])
        time.sleep(0.5)
    minutes = (time.monotonic() - start) / 60
    assert trainer.process.returncode == 0, trainer.log[-2000:]
    [report] = site.subscribe("reports").everything()
    serving = Classifier.load(Registry(site.settings["registry"]).serving_folder())
    site.send("posts", posts[sent:])
    wait_until(lambda: serving.version in worker.get("/metrics")[1])
    output = site.subscribe("emotions").count(len(posts))
    row("Outcome", report["reason"])
    row("Gate", report["gate"])
    row("Comparison", report["comparison"])
    row("Drift", f"{report['drift']['drifted']}: {report['drift']['effect_sizes']}")
    row("Time and memory", f"{minutes:.1f} min, {memory / 1000:.1f} GB")
    row("Posts lost", len({p["id"] for p in posts} - {p["id"] for p in output}))


def compare(site, taught, unseen):
    models = {"shipped": Classifier.load()}
    if (registry := Registry(site.settings["registry"])).history():
        models["promoted"] = Classifier.load(registry.serving_folder())
    ids = [f"f{n}" for n in range(len(taught))]
    for name, model in models.items():
        alone = macro_f1(model, unseen, None, EMOTIONS)
        model.learn([post.text for post in taught], [post.labels for post in taught], ids)
        learned = macro_f1(model, unseen, None, EMOTIONS)
        row(
            f"Macro F1 on {len(unseen):,} other posts, {name}",
            f"{percent(alone)} alone, {percent(learned)} with the feedback",
        )


def main():
    options = arguments(__doc__, only="")
    data = options.data
    tweets, carer = labelled(data / "covidemo/dev.csv"), labelled(data / "carer/val.txt")
    crisis, familiar = (texts_of(data / name) for name in (CRISIS, GOEMOTIONS_TEST))
    labels = [tweet.labels for tweet in tweets[:FEEDBACK]]
    shuffled = zip(tweets, random.Random(0).sample(labels, FEEDBACK), strict=False)
    carer_test, alone = labelled(data / "carer/test.txt"), {"baselines": "none"}
    runs = {
        "CovidEmo": (tweets[:FEEDBACK], tweets[FEEDBACK:], crisis, {}),
        "CovidEmo, shuffled": ([Labelled(t.text, x) for t, x in shuffled], [], familiar, alone),
        "CARER": (carer, carer_test, crisis, alone),
        "CARER, members": (carer, carer_test, crisis, alone | {"retrain_trunk": "false"}),
    }
    with servers() as (kafka, redis):
        for name, (taught, unseen, traffic, changes) in runs.items():
            if options.only not in ("", name):
                continue
            table(f"{name}: {len(taught):,} posts of feedback", "")
            settings = {"base_data": data / "goemotions", **changes}
            with new_site(kafka, redis_url=redis.url, **settings) as site:
                run_cycle(site, taught, traffic)
                if unseen:
                    compare(site, taught, unseen)


if __name__ == "__main__":
    main()
