"""What a whole model has learned from one set of feedback."""

import threading
from collections.abc import Sequence

from emostream.feedback.entries import FeedbackSet
from emostream.feedback.learner import Fit, Learner
from emostream.feedback.same_text import corrections


class FeedbackState:
    """What it answers never changes, so a batch that reads one state is scored consistently."""

    def __init__(self, learners: Sequence[Learner], feedback: FeedbackSet) -> None:
        self.learners = learners
        self.feedback = feedback
        self.corrections = corrections(feedback)
        self._fitting = threading.Lock()
        self._fits = {
            at: learner.fit(feedback)
            for at, learner in enumerate(learners)
            if at == 0 or learner.ensemble.is_loaded
        }

    def fit(self, ensemble: int) -> Fit:
        """An ensemble that was not loaded learns now, so feedback alone never loads one."""
        if ensemble not in self._fits:
            with self._fitting:
                if ensemble not in self._fits:
                    self._fits[ensemble] = self.learners[ensemble].fit(self.feedback)
        return self._fits[ensemble]
