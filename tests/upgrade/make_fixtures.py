"""Writes `stored/` with the code of release 0.1.0, as its users' installations hold it.

mkdir /tmp/old && git archive 9be1a1b | tar -x -C /tmp/old
PYTHONPATH=/tmp/old python tests/upgrade/make_fixtures.py
"""

import asyncio
import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from emostream.models.ledger import Stamp
from emostream.serving.shared_table import SharedTable, connect

from emostream import Classifier
from emostream.kafka.publisher import feedback_record
from emostream.models.registry import Registry
from emostream.records import Feedback, Withdrawal, to_json
from emostream.settings import load_settings
from emostream.trainer.presets import preset_named, train_model
from emostream.trainer.retraining.candidate import retrain
from emostream.trainer.retraining.gathering import Lesson
from tests.support.models import tiny_encoder
from tests.support.posts import jargon, posts
from tests.support.servers import Redis
from tests.trainer.test_training import QUICK, job_for, labelled

STORED = Path(__file__).parent / "stored"
TOPIC = "emostream.feedback"


async def dump_table(folder, classifier, stamped):
    with Redis(folder) as server:
        client = connect(load_settings(redis_url=server.url))
        await SharedTable(client, TOPIC, classifier.version).append(classifier.entries(stamped))
        [key] = await client.keys()
        rows = await client.xrange(key)
        await client.aclose()
    entries = [{"id": row[b"id"].decode(), "entry": row[b"entry"].hex()} for _, row in rows]
    return {"key": key.decode(), "entries": entries}


def main(scratch):
    shutil.rmtree(STORED, ignore_errors=True)
    changes = [f"encoder={tiny_encoder(scratch / 'encoder', 'bert')}", "cut.members=2", *QUICK]
    base = train_model(preset_named("paper", [*changes, "cut.cser_width=8"]), job_for(scratch))
    registry = Registry(STORED / "registry")
    registry.promote(registry.add(base, "added by hand"))

    given = [Feedback(f["id"], f["text"], tuple(f["labels"])) for f in jargon(42)]
    items = [*given, Withdrawal("j41")]
    stamped = [(item, Stamp(1_700_000_000_000 + at, 0, at)) for at, item in enumerate(items)]
    lessons = [Lesson(*pair) for pair in stamped[:40]]
    settings, folder = load_settings(threads=1), scratch / "candidate"
    retrained = retrain(
        Classifier(base), lessons, labelled(100, 0), labelled(100, 1), settings, folder
    )
    registry.promote(registry.add(retrained, "promoted by the trainer"))
    (registry.root / "registry.lock").unlink(missing_ok=True)

    texts = [post["text"] for post in posts(12, seed=9)]
    stored = {
        "topic": [[f.id, feedback_record(f, TOPIC).value.decode()] for f in given]
        + [["j41", None]],
        "redis": asyncio.run(dump_table(scratch, Classifier(retrained), stamped)),
        "predictions": json.loads(to_json(Classifier(base).classify(texts))),
    }
    (STORED / "records.json").write_text(json.dumps(stored))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder))
