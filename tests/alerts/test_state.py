"""Restarts and batch sizes change no alert, and the state is bounded and holds no text."""

import random

import pytest
from msgspec import msgpack

from emostream.alerts import AlertRules, detector, read_observation, recent
from emostream.alerts import rules as rules_module
from emostream.alerts.state import dump
from emostream.errors import UnreadableError
from tests.alerts.feeds import (
    DAY,
    FRIGHTENED,
    HOUR,
    LIVE,
    days,
    delivered,
    misdated,
    notices,
    observe,
    told,
    traffic,
)


class Disk:
    def __init__(self):
        self.rows = []

    def commit(self, rules):
        saved = rules.save()
        self.rows = [saved.data] if saved.is_snapshot else [*self.rows, saved.data]

    def restore(self):
        return AlertRules.restore(self.rows)


@pytest.fixture(scope="module")
def eventful():
    fields = {"group": ["north", "south", None], "author": [f"a{n}" for n in range(400)]}
    later = {"model": "b", "revision": "r1", "tags": [{}] * 30 + [{"help": 0.9}]}
    calm = traffic(0, 4 * HOUR, 200, **fields)
    return observe(
        delivered(calm, lambda time: max(time, HOUR + time / 1000)),
        calm[300:400],
        traffic(2 * HOUR, 2.2 * HOUR, 600, FRIGHTENED, group="north"),
        misdated(traffic(3 * HOUR, 3 * HOUR + 10, LIVE), -DAY),
        misdated(traffic(3 * HOUR, 3.1 * HOUR, 200), 100),
        traffic(5 * HOUR, 8 * HOUR, 200, **fields, **later),
        traffic(5 * HOUR, 6 * HOUR, 100, text="one quote that goes round and round", **later),
        traffic(7 * HOUR, 7.2 * HOUR, 900, **later | {"tags": {"help": 0.9}}),
    )


def outcome(steps):
    said = [notice for step in steps for notice in step.notices]
    return (
        [placement for step in steps for placement in step.placements],
        [notice for notice in said if notice.change != "updated"],
        {notice.alert.id: notice for notice in said},
    )


@pytest.mark.parametrize("seed", range(6))
def test_kills_at_random_points_give_the_alerts_of_an_unbroken_run(eventful, seed, monkeypatch):
    monkeypatch.setattr(rules_module, "SNAPSHOT_POSTS", 400)
    monkeypatch.setattr(recent, "GENERATION_SIZE", 500)
    end, unbroken = eventful[-1].arrived + 45, AlertRules()
    expected = outcome([unbroken.step(eventful, end)])
    kinds = {(n.alert.kind, n.alert.is_tag, n.change) for n in expected[1]}
    assert kinds >= {("surge", False, "ended"), ("surge", True, "opened")}
    assert kinds >= {("volume", False, "opened"), ("silence", False, "ended")}

    rng, disk, rules, steps, at = random.Random(seed), Disk(), AlertRules(), [], 0
    while at < len(eventful):
        stop = min(at + rng.choice([0, 1, 2, 10, 100]), len(eventful))
        following = eventful[stop].arrived if stop < len(eventful) else end
        previous = eventful[stop - 1].arrived if stop else following
        now = rng.choice([None, rng.uniform(previous, following)])
        step = rules.step(eventful[at:stop], now)
        if rng.random() < 0.9:
            disk.commit(rules)
            steps.append(step)
            at = stop
            if rng.random() < 0.9:
                continue
        rules = disk.restore()
    assert outcome([*steps, rules.step([], end)]) == expected
    assert rules.status() == unbroken.status()


def test_a_restart_in_a_large_incident_keeps_the_days_before_it(monkeypatch):
    monkeypatch.setattr(recent, "GENERATION_SIZE", 1000)
    disk, rules = Disk(), AlertRules()
    rush = traffic(3 * DAY, 3 * DAY + 4, 5000 * HOUR, FRIGHTENED)
    assert rules.step(observe(days(3, 30), rush)).notices == []
    disk.commit(rules)
    rules = disk.restore()
    rest = traffic(3 * DAY + 4, 3 * DAY + 5, 1000 * HOUR, FRIGHTENED)
    assert sorted(told(rest, rules=rules)) == ["fear", "volume"]
    assert rules.usual_shares()["fear"] == pytest.approx(0.02, abs=0.01)


def test_a_comparison_of_models_survives_a_restart():
    disk, rules = Disk(), AlertRules()
    notices(traffic(0, 120, LIVE), rules=rules, wait=0)
    disk.commit(rules)
    rules.compare_models("a", "b", [["fear"]] + [[]] * 49, [["fear"], []] * 25)
    disk.commit(rules)
    assert told(traffic(120, 180, LIVE, FRIGHTENED, model="b"), rules=disk.restore()) == []


def test_the_state_holds_no_text_and_no_author():
    disk, rules = Disk(), AlertRules()
    for start in (0, 10):
        rules.step(observe(traffic(start, start + 10, LIVE, text="my secret", author="ana.b")))
        disk.commit(rules)
    assert len(disk.rows) == 2
    assert not any(word in row for row in disk.rows for word in (b"secret", b"ana.b"))


def test_the_state_stops_growing(monkeypatch):
    monkeypatch.setattr(rules_module, "SNAPSHOT_POSTS", 0)
    monkeypatch.setattr(recent, "GENERATION_SIZE", 50)
    monkeypatch.setattr(detector, "MOST_GROUPS", 100)
    rules, sizes = AlertRules(), []
    for start in range(0, 3000, 1000):
        own = {"group": lambda post: post["id"], "author": lambda post: post["id"]}
        rules.step(observe(traffic(start, start + 1000, 2 * HOUR, **own)))
        sizes.append(len(rules.save().data))
    assert sizes[2] < 1.1 * sizes[1]


@pytest.mark.parametrize(
    "data", [b"", b"{}", msgpack.encode((999, [])), dump([3]), dump([[]])[:-1]]
)
def test_state_that_cannot_be_read_is_refused(data):
    with pytest.raises(UnreadableError, match="saved alert state"):
        AlertRules.restore([data])


@pytest.mark.parametrize("junk", [None, 7, 1.5, True, "x", [1], [[]], {"a": None}, 2**70])
def test_a_bad_field_is_taken_as_missing(junk):
    names = "id time group author text uncalibrated tags model revision".split()
    disk, rules = Disk(), AlertRules()
    for name in names:
        rules.step([read_observation({"labels": ["fear"], name: junk}, 1e9)], 1e9)
        disk.commit(rules)
    assert disk.restore().step([], 1e9 + 30) == rules.step([], 1e9 + 30) == ([], [])
    with pytest.raises(UnreadableError):
        read_observation({"labels": junk}, 1e9)
