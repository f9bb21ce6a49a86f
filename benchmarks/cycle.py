"""One retraining cycle on CovidEmo, end to end, while a worker is under load."""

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
from benchmarks.feedback import EMOTIONS, macro_f1
from emostream import Classifier
from emostream.models.registry import Registry
from tests.support.servers import wait_until

FEEDBACK = 1000


def run_cycle(site, tweets, labels, traffic):
    pairs = enumerate(zip(tweets, labels, strict=True))
    site.send("feedback", [{"id": f"f{n}", "text": t.text, "labels": x} for n, (t, x) in pairs])
    worker = site.start("worker").ready()
    posts = [{"id": str(number), "text": text} for number, text in enumerate(traffic)]
    sent = len(posts) - 3000
    site.send("posts", posts[:sent])
    start, trainer, memory = time.monotonic(), site.start("trainer", "--once", threads=2), 0
    while trainer.process.poll() is None:
        memory = max(memory, peak_megabytes(trainer))
        site.send("posts", posts[sent : (sent := sent + 3)])
        time.sleep(0.5)
    minutes = (time.monotonic() - start) / 60
    assert trainer.process.returncode == 0, trainer.log[-2000:]
    [report] = site.subscribe("reports").everything()
    serving = Classifier.load(Registry(site.settings["registry"]).serving_folder())
    site.send("posts", posts[sent:])
    wait_until(lambda: serving.version in worker.get("/metrics")[1], 10)
    output = site.subscribe("emotions").count(len(posts))
    row("Outcome", report["reason"])
    row("Gate", report["gate"])
    row("Comparison", report["comparison"])
    row("Drift", f"{report['drift']['drifted']}: {report['drift']['effect_sizes']}")
    row("Time and memory", f"{minutes:.1f} min, {memory / 1000:.1f} GB")
    row("Posts lost", len({p["id"] for p in posts} - {p["id"] for p in output}))
    return serving


def main():
    data = arguments(__doc__).data
    tweets = labelled(data / "covidemo/dev.csv")
    taught, unseen = tweets[:FEEDBACK], tweets[FEEDBACK:]
    labels = [tweet.labels for tweet in taught]
    with servers() as (kafka, redis):
        settings = {"redis_url": redis.url, "base_data": data / "goemotions"}
        table("True labels, CrisisLex traffic", "")
        with new_site(kafka, **settings) as site:
            promoted = run_cycle(
                site, taught, labels, texts_of(data / "crisislex/sandy_hurricane.csv")
            )
        recalibrated = Classifier.load()
        recalibrated.learn([tweet.text for tweet in taught], labels)
        models = {"shipped": Classifier.load(), "recalibrated": recalibrated, "serving": promoted}
        for name, model in models.items():
            score = percent(macro_f1(model, unseen, None, EMOTIONS))
            row(f"Macro F1 on the other {len(unseen)} tweets, {name}", score)
        table("Shuffled labels, GoEmotions test as traffic", "")
        with new_site(kafka, baselines="none", **settings) as site:
            shuffled = random.Random(0).sample(labels, len(labels))
            run_cycle(site, taught, shuffled, texts_of(data / GOEMOTIONS_TEST))


if __name__ == "__main__":
    main()
