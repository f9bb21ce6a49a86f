import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn import metrics

from emostream.models import des
from emostream.models.decision import decide
from emostream.models.ledger import Entry, Ledger, Stamp, observation_type
from emostream.models.metrics import five_metrics
from emostream.models.table import Evidence, ShippedTable, Table

TABLES = arrays(float, (2, 4, 3), elements=st.floats(0, 1))


@given(TABLES, st.integers(1, 4), st.floats(0, 1))
def test_the_most_competent_at_or_above_the_floor_share_the_weight(table, keep, floor):
    weights = des.member_weights(table, np.ones(4), des.Selection(keep, floor))
    np.testing.assert_allclose(weights.sum(1), 1)
    for overall, chosen in zip(table.mean(2), weights[:, :, 0] > 0, strict=True):
        assert chosen.sum() == np.clip((overall >= floor).sum(), 1, keep)
        assert overall[chosen].min() >= overall[~chosen].max(initial=0)


@given(TABLES, arrays(float, (2, 4, 5), elements=st.floats(0, 1)))
def test_a_combination_lies_between_the_members_and_gives_a_label(table, opinions):
    scores = des.combine(opinions, des.member_weights(table, np.ones(4), des.Selection()))
    assert (opinions.min(1) - 1e-9 <= scores).all() and (scores <= opinions.max(1) + 1e-9).all()
    assert decide(scores, np.full(5, 0.5)).any(1).all()


def test_competence_is_one_less_the_hamming_loss_and_weights_follow_it():
    correct = np.array([[[1, 1], [1, 0], [0, 0]], [[1, 1], [1, 1], [0, 1]]], bool)
    table = des.competence(np.zeros(2, int), correct, np.ones(2), np.zeros((1, 3, 2)), 0)
    np.testing.assert_allclose(table.mean(2), [[1, 0.75, 0.25]])
    weights = des.member_weights(table, np.ones(3), des.Selection(floor=0.5))
    np.testing.assert_allclose(weights[0], [[1 / 2, 2 / 3], [1 / 2, 1 / 3], [0, 0]])


def test_buckets_go_by_length_and_then_by_ambiguity():
    regions = des.Regions([10], [[3.0], [12.0]])
    words = np.array([4, 4, 20, 20])
    ambiguity = des.ambiguity_coefficient(words, words * np.array([2, 1, 2, 1]))
    assert regions.buckets(words, ambiguity).tolist() == [0, 1, 2, 3]


SHIPPED = ShippedTable(
    des.Regions([], [[]]),
    np.full((1, 3, 2), 0.9).tolist(),
    [1, 1, 1],
    [0.5, 0.5],
    [],
    [[0, 9], [9, 0]],
)


@pytest.mark.parametrize(("combination", "wanted"), [("average", [1, 0]), ("vote", [0, 1])])
def test_one_very_sure_member_sways_an_average_but_not_a_vote(combination, wanted):
    table = Table(SHIPPED, des.Selection(keep=3, combination=combination))
    opinions = np.array([[[0.99, 0.01], [0.45, 0.55], [0.45, 0.55]]])
    assert table.conclude(opinions, table.weights)[1].tolist() == [wanted]


def test_thin_evidence_moves_little_and_old_evidence_fades():
    def competence(*runs):
        truth = np.concatenate([np.tile([right, not right], (n, 1)) for right, n in runs])
        opinions = np.tile([0.9, 0.1], (len(truth), 3, 1))
        evidence = Evidence(np.zeros(len(truth), int), opinions, truth)
        return Table(SHIPPED, des.Selection(), evidence).competence.mean()

    assert competence((False, 2)) == pytest.approx(0.9, abs=0.01)
    assert competence((False, 3000), (True, 3000)) > 0.85
    assert competence((True, 3000), (False, 3000)) < 0.25


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.integers(0, 3)), min_size=1), st.randoms())
def test_any_replay_leaves_what_each_ids_last_record_would(history, rng):
    row_type = observation_type(1, 1, 1)
    records = [
        Entry(id, Stamp(offset, 0, offset), np.array((n, 0, 1), row_type).tobytes() if n else b"")
        for offset, (id, n) in enumerate(history)
    ]
    untidy, tidy = Ledger(row_type), Ledger(row_type)
    untidy.record(rng.sample(records * 2, 2 * len(records)))
    tidy.record(
        entry for entry in {entry.id: entry for entry in records}.values() if entry.observation
    )
    assert repr(untidy.evidence()) == repr(tidy.evidence())


def test_metrics_agree_with_scikit_learn():
    truth, predicted = np.random.default_rng(0).random((2, 300, 5)) < 0.4
    truth[:, 0] |= ~truth.any(1)
    wanted = {
        "accuracy": metrics.jaccard_score(truth, predicted, average="samples"),
        "hamming_loss": metrics.hamming_loss(truth, predicted),
    }
    for average in ("micro", "macro", "weighted"):
        wanted[f"{average}_f1"] = metrics.f1_score(truth, predicted, average=average)
    assert five_metrics(truth, predicted) == pytest.approx(wanted)
