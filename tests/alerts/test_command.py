"""`emostream surges`, as a process."""

import os
import subprocess
import sys

import orjson
import pytest

from tests.alerts.feeds import FRIGHTENED, HOUR, file_alerts, traffic

FIELDS = {"group": list("abc"), "author": [f"author {number}" for number in range(300)]}
POSTS = traffic(0, 10 * HOUR, 100, **FIELDS) + traffic(
    9 * HOUR, 10 * HOUR, 500, FRIGHTENED, **FIELDS
)


def surges(records, hash_seed=0):
    return subprocess.run(
        [sys.executable, "-m", "emostream", "surges", "-"],
        input=b"\n".join(map(orjson.dumps, records)),
        env=os.environ | {"PYTHONHASHSEED": str(hash_seed)},
        capture_output=True,
    )


def test_every_run_prints_the_same_alerts_each_once():
    deletion = {"id": "gone", "status": "deleted", "labels": []}
    [printed] = {surges([*POSTS, deletion], hash_seed).stdout for hash_seed in range(3)}
    alerts = [orjson.loads(line) for line in printed.splitlines()]
    assert len({alert["id"] for alert in alerts}) == len(alerts)
    assert {alert["emotion"] for alert in alerts} == {"fear", None}
    assert all(len(alert["examples"]) == 5 for alert in alerts)


def test_the_order_of_a_file_does_not_matter():
    assert file_alerts(POSTS[::-1]) == file_alerts(POSTS) != []


@pytest.mark.parametrize(
    ("records", "complaint"),
    [([post | {"time": None} for post in POSTS], b"usable time"), ([{"text": "hi"}], b"line 1")],
)
def test_a_file_that_cannot_be_judged_is_an_error(records, complaint):
    run = surges(records)
    assert run.returncode == 1 and complaint in run.stderr
