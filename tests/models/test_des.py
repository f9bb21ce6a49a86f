import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn import metrics

from emostream.models import des
from emostream.models.decision import decide
from emostream.models.metrics import five_metrics
from emostream.models.table import ShippedTable, predict_with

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


@pytest.mark.parametrize(("combination", "wanted"), [("average", [1, 0]), ("vote", [0, 1])])
def test_one_very_sure_member_sways_an_average_but_not_a_vote(combination, wanted):
    competence = np.full((1, 3, 2), 0.9).tolist()
    table = ShippedTable(des.Regions([], [[]]), competence, [1, 1, 1], [0.5, 0.5], [])
    selection = des.Selection(keep=3, combination=combination)
    opinions = np.array([[[0.99, 0.01], [0.45, 0.55], [0.45, 0.55]]])
    assert predict_with(table, selection, np.zeros(1, int), opinions)[1].tolist() == [wanted]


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
