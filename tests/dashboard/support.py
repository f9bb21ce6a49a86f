"""A store that is fed by hand, and a client for a running dashboard."""

import json
import random
import urllib.error
import urllib.request
from itertools import count
from urllib.parse import urlencode

from emostream.dashboard.recorder import Recorder
from emostream.dashboard.store import posts, retention
from emostream.dashboard.store.database import Database
from emostream.dashboard.store.selection import Filter, Selection
from emostream.kafka.record import Record
from emostream.labels import EKMAN
from emostream.settings import Settings
from tests.support.servers import wait_until

START = 1_700_000_000
HOSTILE = "=cmd() <img src=x onerror=alert(1)> <!channel> @here [a](http://b) | **terrified**"
WORDS = "bus bakery council garden library market match parcel train window bicycle letter".split()


def prediction(id, text, time, labels=("neutral",), **more):
    scores = {label: 0.9 if label in labels else 0.1 for label in EKMAN}
    fields = {"id": id, "text": text, "time": time, "labels": list(labels), "scores": scores}
    return fields | {"status": "ok", "model": "m1"} | more


def deletion(id):
    return {"id": id, "status": "deleted", "labels": []}


def traffic(start, seconds, per_second, fear=0.02, seed=0, topic="the dam broke", **more):
    """Posts with distinct texts, of which a share are frightened about `topic`."""
    rng, made = random.Random(f"{seed} {start}"), []
    for number in range(round(seconds * per_second)):
        is_afraid = rng.random() < fear
        text = " ".join(f"{rng.choice(WORDS)}{rng.randrange(500)}" for _ in range(5))
        label = "fear" if is_afraid else rng.choice(["neutral", "neutral", "joy"])
        id, time = f"p{seed}-{start:.0f}-{number}", start + number / per_second
        text = f"{text} {topic}" if is_afraid else text
        made.append(prediction(id, text, time, [label], author=f"a{rng.random()}", **more))
    return made


def incident_posts(start, **more):
    """A calm half hour, and then two minutes of fear at the same pace."""
    return traffic(start, 1800, 0.5, **more) + traffic(start + 1800, 120, 0.5, fear=0.9, **more)


class Store:
    def __init__(self, folder, **settings):
        self.folder, self.settings = folder, Settings(webhook_url="unused", **settings)
        self._offsets = count()
        self.open()

    def open(self):
        self.database = Database(self.folder, "emotions")
        self.db = self.database.writer
        self.recorder = Recorder(self.db, self.settings, START)

    def restart(self):
        self.database.close()
        self.open()

    def records(self, topic, values, arrival=None):
        """Each arrives at its own time, unless `arrival` is given. A pair is a key and a value."""
        pairs = [
            value if isinstance(value, tuple) else (value.get("id"), value) for value in values
        ]
        return [
            Record(
                topic,
                0,
                next(self._offsets),
                round(1000 * (arrival or (value or {}).get("time") or START)),
                key and str(key).encode(),
                value and json.dumps(value).encode(),
            )
            for key, value in pairs
        ]

    def add(self, predictions, arrival=None, read_until=None):
        records = self.records("emotions", predictions, arrival)
        now = read_until or max(record.timestamp for record in records) / 1000
        with self.db.transaction():
            self.recorder.record_predictions(records, "topic", read_until, now)

    def give(self, feedback):
        with self.db.transaction():
            self.recorder.record_feedback(self.records("feedback", feedback), "topic", EKMAN, START)

    def seal(self):
        with self.db.transaction():
            self.recorder.posts.seal()

    def tidy(self, now):
        with self.db.transaction():
            while retention.drop_oldest_posts(self.db, self.recorder.posts, self.settings, now):
                pass
            retention.prune_the_rest(self.db, self.settings, now)
        assert self.db.value("PRAGMA wal_checkpoint(TRUNCATE)") == 0

    def select(self, **filters):
        return Selection(self.db, Filter(**filters))

    def ids(self, **filters):
        rows, _ = self.select(**filters).page(100_000, None)
        return [post.prediction["id"] for post in posts.load(self.db, [row.seq for row in rows])]


def bytes_under(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


class Client:
    def __init__(self, service, **headers):
        self.service, self.address, self._headers = service, service.address, headers

    def request(self, path, body=None, **headers):
        """The status and the text. A dict is sent as JSON."""
        if isinstance(body, dict):
            body, headers = (
                json.dumps(body).encode(),
                {"Content_Type": "application/json"} | headers,
            )
        headers = {name.replace("_", "-"): v for name, v in (self._headers | headers).items()}
        request = urllib.request.Request(self.address + path, body, headers)
        try:
            with urllib.request.urlopen(request, timeout=60) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def text(self, route, **parameters):
        status, text = self.request(f"/api/{route}?{urlencode(parameters)}")
        assert status == 200, text
        return text

    def get(self, route, **parameters):
        return json.loads(self.text(route, **parameters))

    def post(self, route, **body):
        status, text = self.request(f"/api/{route}", body)
        assert status == 200, text
        return json.loads(text)

    def total(self, **filters):
        return self.get("posts", limit=0, **filters)["total"]

    def wait_for(self, total, **filters):
        wait_until(lambda: self.total(**filters) == total, what=f"{total} posts")
        return self

    def alerts(self):
        return self.get("alerts")["alerts"]
