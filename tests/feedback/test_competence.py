"""The tables, on a made-up ensemble: members 0 and 1 learned one reading, and 2 and 3 another."""

from types import SimpleNamespace

import numpy as np

from emostream.feedback.adaptation import Adaptation
from emostream.feedback.evidence import Evidence
from emostream.models import des
from emostream.models.table import ShippedTable

OURS, THEIRS = [0.5, 0.5, 0, 0], [0, 0, 0.5, 0.5]
COMPETENCE = [[[0.95] * 7] * 2 + [[0.855] * 7] * 2]  # The gap that `posts` gives, too.
ENSEMBLE = SimpleNamespace(
    starting_table=ShippedTable(des.Regions([], [[]]), COMPETENCE, [1] * 4, [0.5] * 7, []),
    selection=des.Selection(),
    member_thresholds=np.array([[0.5] * 7] * 2 + [[0.2] * 7] * 2),
)


def posts(count, reading, group=None, labels=range(7), sampled=False):
    """The readings differ on a third of the posts. Each post is labelled as `reading` has it."""
    ours = np.resize(labels, count)
    theirs = np.where(np.arange(count) % 3, ours, (ours + 1) % 7)
    marks = np.eye(7, dtype=bool)[[ours, theirs]]
    opinions = np.stack([marks[0] * 0.9] * 2 + [marks[1] * 0.3] * 2, 1) + 0.01
    nothing = np.zeros((count, 0), np.float32)
    groups = np.full(count, group, object)
    return np.zeros(count, int), opinions, nothing, marks[reading], np.full(count, sampled), groups


def fit(*parts):
    evidence = Evidence(*map(np.concatenate, zip(*parts, strict=True)))
    return Adaptation.fit(ENSEMBLE, evidence, evidence.embeddings[:0])


def weights(adaptation, group=None):
    return adaptation.tables.weights[adaptation.scopes([group])[0], 0].mean(1).round(2).tolist()


def test_each_group_gets_the_members_that_suit_it_and_their_thresholds():
    adaptation = fit(posts(300, 1, "forum"), posts(300, 0, "news"), posts(10, 1, "tiny"))
    found = [weights(adaptation, group) for group in ("forum", "news", "tiny", None)]
    assert found == [THEIRS, OURS, OURS, OURS]
    unseen = Evidence(*posts(70, 1, "forum"))
    decisions = adaptation.decide(unseen, adaptation.scopes(unseen.groups.tolist()))
    np.testing.assert_allclose(decisions.thresholds, 0.2)
    assert (decisions.labels == unseen.truth).all()
    assert (decisions.own_labels == posts(70, 0)[3]).all()


def test_only_a_sample_of_the_whole_stream_chooses_for_every_post():
    assert weights(fit(posts(5000, 1, "forum", sampled=True))) == OURS
    assert weights(fit(posts(300, 1, sampled=True))) == THEIRS
    picked = fit(posts(300, 1))
    assert weights(picked) == OURS
    assert picked.tables.competence[0, 0, 2].mean() > np.mean(COMPETENCE[0][2])


def test_thin_evidence_moves_little_and_old_evidence_fades():
    assert weights(fit(posts(30, 1, "a")), "a") == OURS
    assert weights(fit(posts(4000, 0, "a"), posts(4000, 1, "a")), "a") == THEIRS
    assert weights(fit(posts(4000, 1, "a"), posts(4000, 0, "a")), "a") == OURS


def test_one_sided_feedback_does_not_change_the_members():
    columns = posts(3000, 1, "a", labels=[0, 1, 1])  # Their label is always 1.
    assert weights(fit(columns), "a") == OURS
    mistakes = [
        np.concatenate([a[::3], b[::3]])
        for a, b in zip(posts(900, 1, "a"), posts(900, 0, "a"), strict=True)
    ]
    mistakes[3][300:] = np.roll(mistakes[3][300:], 3, 1)  # Here both readings are wrong.
    assert weights(fit(mistakes), "a") == OURS
