"""One retraining cycle. Until its last step it writes to a scratch folder only."""

import hashlib
import shutil
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
import orjson

from emostream.classifier import Classifier
from emostream.errors import EmostreamError
from emostream.models.bundle import Bundle
from emostream.models.registry import SHIPPED_NAME, Registry, write_atomically
from emostream.records import Post
from emostream.settings import Settings
from emostream.text.fingerprint import text_core
from emostream.trainer.data import Labelled, LabelSet
from emostream.trainer.evaluation import marks
from emostream.trainer.job import Job
from emostream.trainer.presets import preset_named, train_model
from emostream.trainer.retraining.base_data import BaseData, load_base_data
from emostream.trainer.retraining.candidate import retrain
from emostream.trainer.retraining.comparison import compare
from emostream.trainer.retraining.drift import FEWEST_POSTS, measure_drift
from emostream.trainer.retraining.gate import base_macro_f1, judge
from emostream.trainer.retraining.gathering import Lesson
from emostream.trainer.retraining.report import Report

BASE_POSTS = 8000
"""Of the base data, drawn for each cycle's mix."""
NEWEST_LESSONS = 20_000
RECENT_HOLDOUT = 2000
FEWEST_HELD_OUT = 20


class Cycle:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._registry = Registry(settings.registry)
        self._scratch = settings.registry / "scratch"
        self._serving_folder = self._registry.serving_folder()
        self._serving = Bundle.open(self._serving_folder)
        self.labels = self._serving.manifest.blueprint.labels
        # Each candidate starts from the model that the retraining began with, so withdrawn
        # feedback leaves no trace and forgetting cannot add up over cycles.
        origin = self._serving.manifest.provenance.get("retrained_from")
        self._base_version = origin if origin in self._registry.versions() else SHIPPED_NAME
        self._base = (
            Bundle.open(self._registry.folder(self._base_version)) if origin else self._serving
        )

    def run(self, feedback: Sequence[Lesson], traffic: Sequence[Post]) -> Report:
        report = Report(
            time=datetime.now(UTC).replace(microsecond=0),
            serving=self._serving.manifest.version,
            feedback=len(feedback),
        )
        lessons, holdout = self._split(feedback)
        report.holdout = len(holdout)
        idle_reason = self._why_idle(feedback, lessons, holdout)
        report.reason = f"Nothing to do: {idle_reason}."
        if idle_reason and len(traffic) < FEWEST_POSTS:
            return report
        try:
            base = load_base_data(self._settings, self.labels)
        except EmostreamError as error:
            if not idle_reason:
                raise
            report.notes.append(f"No drift report: {error}.")
            return report
        report.drift = measure_drift(self._classifier(self._base), base, traffic)
        if not idle_reason:
            shutil.rmtree(self._scratch, ignore_errors=True)
            try:
                self._retrain(report, lessons, holdout, base)
            finally:
                shutil.rmtree(self._scratch, ignore_errors=True)
            write_atomically(self._registry.root / "last-cycle", self._fingerprint(feedback))
        return report

    def _split(self, feedback: Sequence[Lesson]) -> tuple[list[Lesson], list[Lesson]]:
        """A text counts once, with its newest labels, and only if a model would read it."""
        newest = {text_core(lesson.feedback.text): lesson for lesson in feedback}
        distinct = sorted(newest.values(), key=lambda lesson: lesson.stamp)[-NEWEST_LESSONS:]
        statuses, _ = self._classifier(self._base).read([Post(x.feedback.text) for x in distinct])
        usable = [x for x, status in zip(distinct, statuses, strict=True) if status == "ok"]
        holdout = [lesson for lesson in usable if lesson.is_held_out][-RECENT_HOLDOUT:]
        return [lesson for lesson in usable if not lesson.is_held_out], holdout

    def _why_idle(
        self, feedback: Sequence[Lesson], lessons: Sequence[Lesson], holdout: Sequence[Lesson]
    ) -> str | None:
        usable, needed = len(lessons) + len(holdout), self._settings.min_feedback
        if usable < needed or min(len(holdout), len(lessons)) < FEWEST_HELD_OUT:
            return f"{usable} distinct labelled posts are too few (a cycle needs {needed})"
        last = self._registry.root / "last-cycle"
        # This also keeps a version that was rolled back from being promoted again.
        if last.exists() and last.read_bytes() == self._fingerprint(feedback):
            return "no feedback has come since the last cycle"
        return None

    def _fingerprint(self, feedback: Sequence[Lesson]) -> bytes:
        given = [lesson.feedback for lesson in feedback]
        content = [self._base.manifest.version, self._settings.retrain_trunk, given]
        return hashlib.sha256(orjson.dumps(content)).hexdigest().encode()

    def _retrain(
        self, report: Report, lessons: list[Lesson], holdout: list[Lesson], base: BaseData
    ) -> None:
        kept_apart = {text_core(lesson.feedback.text) for lesson in holdout}
        drawn = np.random.default_rng(0).permutation(len(base.train))[:BASE_POSTS]
        base_posts = [
            base.train[at] for at in drawn if text_core(base.train[at].text) not in kept_apart
        ]
        origin = self._classifier(self._base)
        folder = self._scratch / "candidate"
        candidate = retrain(origin, lessons, base_posts, base.tuning, self._settings, folder)
        bundles = {"serving": self._serving, "candidate": candidate}
        bundles |= self._baselines(report, lessons, base_posts, base.tuning)

        truth = origin.label_matrix([lesson.feedback.labels for lesson in holdout])
        texts = [lesson.feedback.text for lesson in holdout]
        predicted = {
            name: marks(self._recalibrated(bundle, lessons).classify(texts), self.labels)
            for name, bundle in bundles.items()
        }
        on_base = {name: base_macro_f1(self._classifier(b), base) for name, b in bundles.items()}
        before = max(on_base["serving"], base_macro_f1(origin, base))
        report.comparison = compare(holdout, truth, predicted, on_base)
        report.gate = judge(
            truth,
            predicted["candidate"],
            predicted["serving"],
            self.labels,
            before - on_base["candidate"],
        )
        self._publish(report, candidate, report.gate.objections)

    def _baselines(
        self,
        report: Report,
        lessons: Sequence[Lesson],
        base_posts: Sequence[Labelled],
        tuning: Sequence[Labelled],
    ) -> dict[str, Bundle]:
        """They only inform, so one that cannot be trained does not stop the cycle."""
        settings = self._settings
        labels = LabelSet(self.labels, (), self._serving.manifest.blueprint.exclusive)
        posts = [*base_posts, *(Labelled(x.feedback.text, x.feedback.labels) for x in lessons)]
        vectors = {
            "bilstm-glove": settings.glove_vectors,
            "bilstm-fasttext": settings.fasttext_vectors,
        }
        trained = {}
        for name in settings.baseline_names:
            job = Job(
                posts, tuning, labels, self._scratch / name, settings.device, settings.threads
            )
            recipe = preset_named(name, [f"vectors={vectors[name]}"] if vectors.get(name) else [])
            try:
                trained[name] = train_model(recipe, job)
            except EmostreamError as error:
                report.notes.append(f"The baseline {name} was left out: {error}.")
        return trained

    def _publish(self, report: Report, candidate: Bundle, objections: list[str]) -> None:
        if self._registry.serving_folder() != self._serving_folder:
            objections.append("another model was promoted during the cycle")
        report.candidate = version = candidate.manifest.version
        report.outcome = "kept" if objections else "promoted"
        report.reason = (
            f"Kept the serving model, because of the candidate: {'; '.join(objections)}."
            if objections
            else f"Promoted {version}, which beats the serving model on recent feedback."
        )
        note = f"not promoted: {'; '.join(objections)}" if objections else "promoted by the trainer"
        self._registry.add(candidate, f"{report.time:%Y-%m-%d} {note}")
        if not objections:
            self._registry.promote(version)
        self._registry.prune(self._settings.keep_versions)

    def _classifier(self, bundle: Bundle) -> Classifier:
        """As it is without any feedback, even that which it brings along."""
        classifier = Classifier(bundle, self._settings.device, self._settings.threads)
        classifier.forget(list(classifier.ledger.entries))
        return classifier

    def _recalibrated(self, bundle: Bundle, lessons: Sequence[Lesson]) -> Classifier:
        """As a worker would serve it, had the holdout never been sent."""
        classifier = Classifier(bundle, self._settings.device, self._settings.threads)
        news = [(x.feedback, x.stamp) for x in lessons]
        classifier.ledger.record(classifier.entries(news))
        classifier.refresh_table()
        return classifier
