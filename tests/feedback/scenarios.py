"""Feedback that once wrecked a stream, each with what must hold after it.

A scenario takes `send`, which puts feedback in force, and `classify`, which gives predictions as
dicts. So it runs through Python and through Kafka alike.
"""

from tests.support.posts import labelled_posts, ordinary, reports

ORDINARY, FLOOD = ordinary(700), reports("flood", 200)
TAUGHT, UNSEEN = ORDINARY[:100], ORDINARY[100:]


def records(texts, label, **fields):
    return [{"id": text, "text": text, "labels": [label], **fields} for text in texts]


def share(predictions, label):
    return sum(label in p["labels"] for p in predictions) / len(predictions)


def rise(predictions, label):
    own = [{"labels": p["uncalibrated"] or p["labels"]} for p in predictions]
    return share(predictions, label) - share(own, label)


def corrections_on_one_subject_stay_on_it(send, classify):
    for count, most in ((1, 0.003), (12, 0.02), (20, 0.02), (100, 0.05)):
        send(records(FLOOD[:count], "fear"))
        assert rise(classify(UNSEEN), "fear") <= most
        assert count < 20 or share(classify(FLOOD[100:]), "fear") >= 0.6


def ordinary_posts_with_a_wrong_label_move_little(send, classify):
    for count, most in ((30, 0.03), (100, 0.1)):
        send(records(TAUGHT[:count], "fear"))
        assert rise(classify(UNSEEN), "fear") <= most


def right_labels_of_one_kind_move_little(send, classify):
    joyful = [post["text"] for post in labelled_posts(900) if post["labels"] == ["joy"]][:100]
    for sampled in (False, True):
        send(records(joyful, "joy", sampled=sampled))
        assert rise(classify(UNSEEN), "joy") <= 0.03


def labels_from_another_domain_leave_other_posts_as_they_were(send, classify):
    virus = reports("virus", 300)
    send([*records(virus[:200], "fear"), *records(virus[200:], "sadness")])
    assert sum(p["uncalibrated"] is not None for p in classify(UNSEEN)) <= 0.02 * len(UNSEEN)


def the_same_text_takes_its_correction_at_once(send, classify):
    text = "Thank you so much, I love it"
    send(records([text], "sadness"))
    for prediction in classify([text, f"RT @ana: {text.upper()}!! https://a.example/1"]):
        assert prediction["labels"] == ["sadness"] and "joy" in prediction["uncalibrated"]
        assert prediction["scores"]["sadness"] > prediction["scores"]["joy"]


SCENARIOS = [
    corrections_on_one_subject_stay_on_it,
    ordinary_posts_with_a_wrong_label_move_little,
    right_labels_of_one_kind_move_little,
    labels_from_another_domain_leave_other_posts_as_they_were,
    the_same_text_takes_its_correction_at_once,
]
