"""One retraining cycle. Until a model is whole and judged, it writes to a scratch folder only."""

import hashlib
import shutil
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
import orjson

from emostream.classifier import Classifier
from emostream.errors import EmostreamError
from emostream.feedback.entries import FeedbackSet, text_key
from emostream.feedback.observations import isolate_failures
from emostream.feedback.trained_on import load_trained_posts
from emostream.models.bundle import Bundle
from emostream.models.registry import SHIPPED_NAME, Registry, write_atomically
from emostream.records import Post, Prediction
from emostream.settings import Settings
from emostream.trainer.data.labelled import Labelled, LabelSet
from emostream.trainer.evaluation.scoring import marks
from emostream.trainer.job import Job
from emostream.trainer.presets import preset_named, train_model
from emostream.trainer.retraining.base_data import BaseData, load_base_data
from emostream.trainer.retraining.candidate import retrain
from emostream.trainer.retraining.comparison import compare
from emostream.trainer.retraining.drift import FEWEST_POSTS, measure_drift
from emostream.trainer.retraining.forgetting import measure_forgetting, on_base_data
from emostream.trainer.retraining.gate import judge
from emostream.trainer.retraining.gathering import LabelledEntry
from emostream.trainer.retraining.report import Report

BASE_POSTS = 8000
"""Of the base data, drawn for each cycle's mix."""
NEWEST_FEEDBACK = 20_000
RECENT_HOLDOUT = 2000
FEWEST_HELD_OUT = 20

Entries = Sequence[LabelledEntry]


class Cycle:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._registry = Registry(settings.registry)
        self._scratch = settings.registry / "scratch"
        self._serving = Bundle.open(self._registry.serving_folder())
        self.labels = self._serving.manifest.blueprint.labels
        # Each candidate starts from the model that the retraining began with, so withdrawn
        # feedback leaves no trace and forgetting cannot add up over cycles.
        origin = self._serving.manifest.provenance.get("retrained_from")
        self._base_version = origin if origin in self._registry.versions() else SHIPPED_NAME
        self._base = (
            Bundle.open(self._registry.folder(self._base_version)) if origin else self._serving
        )

    def run(self, feedback: Entries, traffic: Sequence[Post]) -> Report:
        report = Report(
            time=datetime.now(UTC).replace(microsecond=0),
            serving=self._serving.manifest.version,
            feedback=len(feedback),
            withdrawn=self._withdrawn_since_training(feedback),
        )
        # First, so that neither the gate nor a failure further on can keep such a model serving.
        if report.withdrawn and self._is_still_serving():
            self._registry.promote(self._base_version)
            self._serving, report.outcome = self._base, "replaced"
            report.reason = (
                f"Replaced {report.serving} with {self._base_version}, because it had learned "
                f"from {report.withdrawn} labelled posts that were since withdrawn or changed. "
            )
        report.reason += self._improve(report, feedback, traffic)
        return report

    def _withdrawn_since_training(self, feedback: Entries) -> int:
        in_force = {item.entry.feedback.id: item.labels for item in feedback}
        trained = (
            item for part in self._serving.parts for item in load_trained_posts(part).items()
        )
        return len({id for id, post in trained if in_force.get(id) != post.labels})

    def _is_still_serving(self) -> bool:
        return self._registry.serving_folder() == self._serving.folder

    def _improve(self, report: Report, feedback: Entries, traffic: Sequence[Post]) -> str:
        """Measures drift, and retrains if there is enough that is new. Says what came of it."""
        origin = self._classifier(self._base)
        train, holdout = _split(origin, feedback)
        report.holdout = len(holdout)
        idle_reason = self._why_idle(feedback, train, holdout)
        nothing = f"Nothing {'more ' * bool(report.reason)}to do: {idle_reason}."
        if idle_reason and len(traffic) < FEWEST_POSTS:
            return nothing
        try:
            base = load_base_data(self._settings, self.labels)
        except EmostreamError as error:
            if not idle_reason:
                raise
            report.notes.append(f"No drift report: {error}.")
            return nothing
        report.drift = measure_drift(origin, base, traffic)
        if idle_reason:
            return nothing
        shutil.rmtree(self._scratch, ignore_errors=True)
        try:
            outcome = self._retrain(report, origin, train, holdout, base)
        finally:
            shutil.rmtree(self._scratch, ignore_errors=True)
        write_atomically(self._registry.root / "last-cycle", self._fingerprint(feedback))
        return outcome

    def _why_idle(self, feedback: Entries, train: Entries, holdout: Entries) -> str | None:
        usable, needed = len(train) + len(holdout), self._settings.min_feedback
        if usable < needed or min(len(holdout), len(train)) < FEWEST_HELD_OUT:
            return f"{usable} distinct labelled posts are too few (a cycle needs {needed})"
        last = self._registry.root / "last-cycle"
        # This also keeps a version that was rolled back from being promoted again.
        if last.exists() and last.read_bytes() == self._fingerprint(feedback):
            return "no feedback has come since the last cycle"
        return None

    def _fingerprint(self, feedback: Entries) -> bytes:
        settings, revision = self._settings, FeedbackSet(x.entry for x in feedback).revision
        content = [self._base.manifest.version, settings.retrain_trunk, settings.reading, revision]
        return hashlib.sha256(orjson.dumps(content)).hexdigest().encode()

    def _retrain(
        self, report: Report, origin: Classifier, train: Entries, holdout: Entries, base: BaseData
    ) -> str:
        kept_apart = {item.entry.key for item in holdout}
        drawn = np.random.default_rng(0).permutation(len(base.train))[:BASE_POSTS]
        base_posts = [
            base.train[at] for at in drawn if text_key(base.train[at].text) not in kept_apart
        ]
        base_texts, folder = [post.text for post in base_posts], self._scratch / "candidate"
        candidate = retrain(origin, train, base_texts, self._settings, folder)
        bundles = {"serving": self._serving, "candidate": candidate}
        bundles |= self._baselines(report, train, base_posts, base.tuning)

        predicted, on_base = {}, {}
        for name, bundle in bundles.items():
            model = self._classifier(bundle)
            on_base[name] = on_base_data(model, base)
            if name == "candidate":
                forgetting = measure_forgetting(origin, model, base)
            # As a worker would serve it, had the holdout never been sent.
            model.use_feedback(FeedbackSet(item.entry for item in train))
            predicted[name] = marks(model.classify([item.post for item in holdout]), self.labels)
        truth = origin.label_matrix([item.labels for item in holdout])
        report.comparison = compare([x.timestamp for x in holdout], truth, predicted, on_base)
        report.gate = judge(
            truth, predicted["candidate"], predicted["serving"], self.labels, forgetting
        )
        return self._publish(report, candidate, report.gate.objections)

    def _baselines(
        self,
        report: Report,
        train: Entries,
        base_posts: Sequence[Labelled],
        tuning: Sequence[Labelled],
    ) -> dict[str, Bundle]:
        """They only inform, so one that cannot be trained does not stop the cycle."""
        settings = self._settings
        labels = LabelSet(self.labels, (), self._serving.manifest.blueprint.exclusive)
        reading = tuning[0].reading  # A baseline has one member, and so one reading.
        posts = [*base_posts, *(Labelled(x.text, x.labels, reading=reading) for x in train)]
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

    def _publish(self, report: Report, candidate: Bundle, objections: list[str]) -> str:
        if not self._is_still_serving():
            objections.append("another model was promoted during the cycle")
        report.candidate = version = candidate.manifest.version
        note = f"not promoted: {'; '.join(objections)}" if objections else "promoted by the trainer"
        self._registry.add(candidate, f"{report.time:%Y-%m-%d} {note}")
        if not objections:
            self._registry.promote(version)
            report.outcome = "promoted"
        elif report.outcome != "replaced":
            report.outcome = "kept"
        self._registry.prune(self._settings.keep_versions)
        if objections:
            return f"Kept the serving model, because of the candidate: {'; '.join(objections)}."
        return f"Promoted {version}, which beats the serving model on recent feedback."

    def _classifier(self, bundle: Bundle) -> Classifier:
        """As it is without any feedback, even that which it brings along."""
        settings = self._settings
        classifier = Classifier(bundle, settings.device, settings.threads, settings.reading)
        classifier.use_feedback(FeedbackSet())
        return classifier


def _split(model: Classifier, feedback: Entries) -> tuple[Entries, Entries]:
    """To learn and to hold out. A text counts once, as its newest, and only if it can be read."""
    newest = {item.entry.key: item for item in feedback}
    distinct = sorted(newest.values(), key=lambda item: item.timestamp)[-NEWEST_FEEDBACK:]
    results = isolate_failures(model.classify, [item.text for item in distinct])
    usable = [
        item
        for item, result in zip(distinct, results, strict=True)
        if isinstance(result, Prediction) and result.status == "ok"
    ]
    holdout = [item for item in usable if item.is_held_out][-RECENT_HOLDOUT:]
    return [item for item in usable if not item.is_held_out], holdout
