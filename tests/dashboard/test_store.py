"""The store, with no Kafka: against a plain list, through restarts, deletions and retention."""

import random
import sqlite3
import stat
from collections import Counter

import pytest

from emostream.dashboard.store import alerts, corrections, counts, outbox, posts, selection
from emostream.dashboard.store.database import Database
from emostream.dashboard.store.segments import CAPACITY, key_of
from emostream.errors import EmostreamError, UnreadableError
from tests.dashboard.support import (
    START,
    WORDS,
    Store,
    bytes_under,
    deletion,
    incident_posts,
    prediction,
    traffic,
)

DAY = 86_400
SEARCHES = {
    "en": ("The FLOOD reached our street!", "flood"),
    "es": ("Tengo miedo, la inundación llegó", "inundacion"),
    "pt": ("A população está sem água", "AGUA"),
    "fr": ("L'évacuation a commencé", "évacuation"),
    "de": ("Die Straße ist überflutet", "strasse"),
    "it": ("La città è allagata", "citta"),
    "tr": ("İSTANBUL'da yangın çıktı", "istanbul YANGIN"),
    "id": ("Banjir besar di kampung", "banjir"),
    "tl": ("Natatakot ako sa bagyo", "bagyo"),
    "ru": ("Наводнение в городе, страшно", "наводнен*"),
    "uk": ("Повінь зруйнувала міст", "повінь"),
    "ar": ("أخاف من الفَيَضان", "فيضان"),
    "hi": ("बाढ़ से डर लग रहा है।", "बाढ़ है"),
    "zh": ("洪水来了我很害怕", "很害怕"),
    "ja": ("地震でビルが揺れて怖いiPhone", "ビル 怖 iphone"),
    "ko": ("지진이 너무 무서워요", "지진"),
    "emoji": ("no words😭😭", "😭"),
}


def stored_alerts(store):
    return alerts.search(store.db, 0, 2e9, "", 100)[0]


def queued(store, destination):
    query = "SELECT subject FROM outbox WHERE destination = ? ORDER BY id"
    return store.db.values(query, destination)


def incident(store):
    """Returns its frightened posts."""
    arriving = incident_posts(START)
    store.add(arriving, read_until=START + 1930)
    return [post for post in arriving[900:] if post["labels"] == ["fear"]]


@pytest.mark.parametrize("is_sealed", [False, True])
def test_search_finds_its_one_post_in_every_language(store, is_sealed):
    store.add([prediction(lang, text, START) for lang, (text, _) in SEARCHES.items()])
    store.seal() if is_sealed else store.restart()
    assert {lang: store.ids(q=q) for lang, (_, q) in SEARCHES.items()} == {
        lang: [lang] for lang in SEARCHES
    }


def test_search_has_phrases_prefixes_or_and_not(store, monkeypatch):
    texts = [
        "main street flood",
        "street main fire",
        "flooding on the main street, a drill",
        "洪水 水来",
    ]
    store.add([prediction(str(n), text, START + n) for n, text in enumerate(texts)])
    wanted = {
        "flood": "0",
        "flood*": "20",
        '"main street"': "20",
        '"main street" -drill': "0",
        'main -"main street"': "1",
        "fire OR drill": "21",
        '"street main" OR flood': "10",
        "洪水来": "",
        "'; DROP TABLE posts; -- NEAR(": "",
    }
    assert {q: "".join(store.ids(q=q)) for q in wanted} == wanted
    monkeypatch.setattr(selection, "MOST_CHECKED_POSTS", 2)
    loose = store.select(q='"main street"')
    assert (loose.total, loose.is_exact) == (3, False)
    for q in ("?!", "a*", "word " * 40):
        with pytest.raises(UnreadableError):
            store.select(q=q)


@pytest.mark.parametrize("seed", range(3))
def test_list_count_and_chart_agree_with_a_plain_list_whatever_happens(store, seed):
    rng, kept, fixed, arrivals = random.Random(seed), {}, {}, iter(range(10**6))
    for turn in range(14):
        batch = [
            prediction(
                f"{turn}-{n}",
                " ".join(rng.sample(WORDS, 2)),
                START + rng.randrange(300),
                rng.sample(["fear", "joy", "anger"], rng.randrange(3)),
                group=rng.choice(["North", "South", None]),
                lang=rng.choice(["en", "es"]),
                fine={"grief": 0.5} if rng.random() < 0.3 else {},
                tags={"help": 0.9} if rng.random() < 0.3 else {},
            )
            for n in range(60)
        ]
        kept |= {post["id"]: post | {"order": next(arrivals)} for post in batch}
        *gone, again, corrected, withdrawn = rng.sample(sorted(kept), 8)
        store.add([*batch, kept[again], *map(deletion, gone)], arrival=START + 400)
        store.give([{"id": corrected, "text": "x", "labels": ["sadness"]}, (withdrawn, None)])
        fixed = {id: ["sadness"] for id in {*fixed, corrected} - {withdrawn}}
        kept = {id: post for id, post in kept.items() if id not in gone}
        rng.choice([store.seal, store.restart, list])()

    tests = {
        ("q", "bus"): lambda post: "bus" in post["text"],
        ("group", "north"): lambda post: post["group"] == "North",
        ("emotion", "sadness"): lambda post: post["id"] in fixed,
        ("emotion", "fear"): lambda post: "fear" in fixed.get(post["id"], post["labels"]),
        ("emotion", "unread"): lambda post: not fixed.get(post["id"], post["labels"]),
        ("corrected", True): lambda post: post["id"] in fixed,
        ("lang", "es"): lambda post: post["lang"] == "es",
        ("fine", "grief"): lambda post: post["fine"],
        ("tag", "help"): lambda post: post["tags"],
    }
    for _ in range(25):
        start, end = sorted(rng.sample(range(START - 9, START + 309), 2))
        chosen = dict(rng.sample(sorted(tests, key=str), rng.randrange(3)))
        wanted = sorted(
            (
                post
                for post in kept.values()
                if start <= post["time"] < end and all(tests[it](post) for it in chosen.items())
            ),
            key=lambda post: (-post["time"], -post["order"]),
        )
        found = store.select(start=start * 1000, end=end * 1000, **chosen)
        assert found.total == len(wanted)
        assert pages(store, found.page) == [(post["id"], 1) for post in wanted]
        copies = Counter(post["text"] for post in wanted)
        newest = {post["text"]: post["id"] for post in reversed(wanted)}
        assert pages(store, found.folded_page) == [(newest[t], n) for t, n in copies.items()]
        chart = counts.series(found, start * 1000, end * 1000)
        assert {
            (label, at): posts
            for label, row in chart.counts.items()
            for at, posts in enumerate(row)
            if posts
        } == Counter(
            (label, (post["time"] * 1000 - chart.start) // chart.step)
            for post in wanted
            for label in ["all", *(fixed.get(post["id"], post["labels"]) or ["unread"])]
        )


def pages(store, page):
    rows, place = page(7, None)
    while place:
        more, place = page(7, place)
        rows += more
    found = posts.load(store.db, [row.seq for row in rows])
    return [(post.prediction["id"], row.copies) for post, row in zip(found, rows, strict=True)]


def test_a_batch_may_fill_a_segment_and_go_on_in_the_next(store):
    batch = [
        {"id": n, "text": f"w{n % 7}", "time": START, "labels": []} for n in range(CAPACITY + 5)
    ]
    store.add(batch)
    store.add([batch[0], batch[-1], deletion("7")])
    assert store.select().total == CAPACITY + 4
    assert store.select(q="w0").total == len(batch[::7]) - 1


def test_no_trace_of_a_deleted_post_is_left_in_any_file(tmp_path):
    store, rng, alive, gone = Store(tmp_path, keep_posts_days=1), random.Random(0), [], []
    for turn in range(12):
        words = [f"zq{rng.getrandbits(48):x}" for _ in range(500)]
        padding = (
            " ".join(rng.choices(WORDS, k=rng.choice([3, 30, 30, 300, 3000]))) for _ in words
        )
        now = START + turn * DAY / 4
        store.add([prediction(w[::-1], f"{next(padding)} {w}", now) for w in words[:40]])
        store.add([prediction(w[::-1], f"{w} 秘密", now) for w in words[40:]])
        alive += words
        rng.shuffle(alive)
        gone, alive = gone + alive[:60], alive[60:]
        store.add([deletion(word[::-1]) for word in gone[-60:]], arrival=now)
        store.seal() if turn % 2 else None
        store.tidy(now)
        everything = bytes_under(tmp_path)
        assert [word for word in gone[-180:] if word.encode() in everything] == []
    assert all(word.encode() in everything for word in set(words) - set(gone))
    store.database.close()


def test_a_deletion_finds_its_post_by_id_or_alias_whichever_comes_first(store):
    def post(n):
        return prediction(f"https://m/{n}", f"secret{n}", START, alias=str(n))

    store.give([{"id": f"https://m/{n}", "text": "x", "labels": ["joy"]} for n in (1, 2, 3, 5)])
    store.add([post(1), post(4), post(5), deletion("2"), deletion("https://m/3")])
    store.restart()
    store.add([deletion("1"), deletion("https://m/4"), post(2), post(3), post(1)])
    store.give([{"id": "https://m/4", "text": "x", "labels": ["joy"]}])
    assert store.ids() == ["https://m/5"]
    assert set(queued(store, "feedback")) == {f"https://m/{n}" for n in (1, 2, 3, 4)}

    store.tidy(START + 8 * DAY)
    assert store.ids() == []
    store.add([deletion("5")], arrival=START + 8 * DAY)
    assert queued(store, "feedback")[-1] == "https://m/5"


@pytest.mark.parametrize("batch_size", [1, 9])
def test_an_edit_replaces_its_post_and_a_redelivery_does_not_undo_that(store, batch_size):
    first = prediction("a", "firstdraft", START)
    edit = prediction("a", "seconddraft", START, ["fear"], edited_at=START + 9)
    others = [prediction("b", "one", START), prediction("b", "another", START + 1)]
    arriving = [
        first,
        edit,
        first,
        edit,
        *others,
        prediction("c", "old", None),
        prediction("c", "new", None),
    ]
    for at in range(0, len(arriving), batch_size):
        store.add(arriving[at : at + batch_size], arrival=START + 20)
    assert store.ids() == ["c", "b", "b", "a"]
    assert (store.ids(q="seconddraft", emotion="fear"), store.ids(q="firstdraft OR old")) == (
        ["a"],
        [],
    )
    store.tidy(START + 30)
    assert b"firstdraft" not in bytes_under(store.folder)


def test_feedback_that_comes_before_its_post_still_corrects_it(store):
    store.give([{"id": "a", "text": "x", "labels": ["joy"], "tags": {"help": False, "lie": True}}])
    store.add([prediction("a", "x", START, ["fear"], tags={"help": 0.9})])
    assert store.ids(emotion="joy", tag="lie") == ["a"]
    assert store.ids(emotion="fear") == store.ids(tag="help") == []
    with store.db.transaction():
        store.recorder.forget_feedback("feedback")
    assert store.ids(emotion="fear", tag="help") == ["a"]
    assert corrections.find(store.db, [key_of("a")]) == {}


def test_an_alert_stays_current_keeps_its_first_posts_and_loses_deleted_examples(store):
    afraid = incident(store)
    [alert] = stored_alerts(store)
    assert alert.observed >= len(afraid) - 5 and "dam" in alert.terms
    assert queued(store, "alerts") == queued(store, "webhook") == [alert.id]

    example = alert.examples[0]
    store.add([deletion(example.id)], arrival=START + 1931)
    [alert] = stored_alerts(store)
    assert len(alert.examples) == 5 and example not in alert.examples

    for start in range(START + 1932, START + 9432, 2500):
        store.add(traffic(start, 2500, 0.5))
    store.tidy(START + 8 * DAY)
    assert store.ids() == []
    surge, ids = alerts.get(store.db, alert.id)
    pinned = posts.find(store.db, map(key_of, ids))
    assert surge.status == "ended" and afraid[5]["id"] in {p.prediction["id"] for p in pinned}
    assert queued(store, "alerts").count(alert.id) == 1
    assert queued(store, "webhook").count(alert.id) == 2
    assert len([e for e in outbox.due(store.db, "webhook", 2e9, 9) if e.subject == alert.id]) == 1

    store.add([deletion(afraid[5]["id"])], arrival=START + 8 * DAY)
    store.tidy(START + 8 * DAY)
    everything = bytes_under(store.folder)
    assert afraid[6]["text"].encode() in everything
    assert not any(text.encode() in everything for text in (example.text, afraid[5]["text"]))
    store.tidy(START + 100 * DAY)
    assert stored_alerts(store) == [] and b"dam broke" not in bytes_under(store.folder)


def test_restarts_at_random_change_no_alert_and_no_count(tmp_path):
    arriving = incident_posts(START)
    outcomes = []
    for seed in (None, 1, 2):
        store, rng = Store(tmp_path / str(seed)), random.Random(seed)
        for at in range(0, len(arriving), 100):
            if seed and rng.random() < 0.3:
                store.db.execute("BEGIN")  # Killed before it commits.
                records = store.records("emotions", arriving[at : at + 100])
                store.recorder.record_predictions(records, "topic", None, START + 2000)
                store.restart()
            store.add(arriving[at : at + 100])
        outcomes.append((stored_alerts(store), store.ids(), queued(store, "webhook")))
        store.database.close()
    assert len(outcomes[0][0]) == 1 and outcomes[0] == outcomes[1] == outcomes[2]


def test_a_rebuild_does_not_repeat_an_alert_that_the_last_release_sent(store):
    sent = alerts.parse_alert(
        b'{"id": "old", "kind": "surge", "time": "2023-11-14T22:43:40Z", "emotion": "fear", '
        b'"since": "2023-11-14T22:43:00Z", "group": null, "observed": 9, "expected": 0.4, '
        b'"examples": [{"id": "p", "text": "since deleted"}]}'
    )
    with store.db.transaction():
        alerts.recall(store.db, [sent], START)
    incident(store)
    [alert] = stored_alerts(store)
    assert alert.observed > 9 and queued(store, "alerts") == queued(store, "webhook") == []
    assert b"since deleted" not in bytes_under(store.folder)


def test_an_incident_in_old_records_wakes_nobody_but_the_silence_since_does(store):
    store.add(incident_posts(START), read_until=START + DAY)
    kinds = {alert.id: alert.kind for alert in stored_alerts(store)}
    assert [kinds[id] for id in queued(store, "alerts")] == ["surge", "silence"]
    assert [kinds[id] for id in queued(store, "webhook")] == ["silence"]


def test_posts_that_are_read_together_still_go_each_in_its_time(store):
    store.add([prediction(str(day), "x", START + day * DAY) for day in range(5)])
    store.tidy(START + 9.5 * DAY)
    assert store.ids() == ["4", "3"]


def test_rules_state_of_another_format_is_learned_again_without_a_second_alert(store):
    incident(store)
    store.db.execute("UPDATE rules SET data = x'00'")
    store.restart()
    assert store.recorder.position("emotions") is None
    incident(store)
    assert len(queued(store, "alerts")) == 1 and store.select().total == 960


def test_counts_outlast_posts_and_a_replay_is_kept_by_its_arrival(store):
    store.add(traffic(START, 7200, 0.1, fear=0.5, group="North"))
    wanted = {"start": (START - 7200) * 1000, "end": (START + 14_400) * 1000}

    def totals(**filters):
        chart = counts.series(store.select(**wanted, **filters), *wanted.values())
        return chart.counts["all"].sum(), chart.archived

    fear, _ = totals(emotion="fear")
    store.add(traffic(1_366_000_000, 10, 1), arrival=START + 6 * DAY)
    store.tidy(START + 8 * DAY)
    assert store.select().total == 10 and len(counts.periods(store.db)) == 1
    assert totals() == (720, 720) and totals(emotion="fear", group="north") == (fear, fear)
    assert totals(q="dam") == totals(group="south") == (0, 0)
    store.tidy(START + 91 * DAY)
    assert totals() == (0, 0)


def test_the_oldest_posts_give_way_to_the_bound_on_disk(tmp_path):
    store = Store(tmp_path, state_max_gb=0.008)
    for turn in range(12):
        store.add([prediction(f"{turn}-{n}", "-" * 10_000, START + turn) for n in range(100)])
        store.seal()
        store.tidy(START + turn)
    assert store.ids()[0] == "11-99" and "0-0" not in store.ids()
    assert store.database.path.stat().st_size < 12e6
    store.database.close()


def test_the_state_is_private_used_by_one_and_refused_if_newer_or_damaged(store, tmp_path):
    store.add([prediction("a", "x", START)])
    modes = {stat.S_IMODE(path.stat().st_mode) for path in [store.folder, *store.folder.iterdir()]}
    assert modes == {0o700, 0o600}
    with pytest.raises(EmostreamError, match="another dashboard"):
        Database(store.folder, "emotions")
    Database(store.folder, "other emotions").close()
    sqlite3.connect(tmp_path / "newer.sqlite").execute("PRAGMA user_version = 2").connection.close()
    with pytest.raises(EmostreamError, match="format 2"):
        Database(tmp_path, "newer")
    (tmp_path / "damaged.sqlite").write_bytes(b"junk" * 1000)
    with pytest.raises(EmostreamError, match="rebuilt from the topics"):
        Database(tmp_path, "damaged")
