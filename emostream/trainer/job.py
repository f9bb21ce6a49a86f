"""What one training run is given, whatever the model."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import orjson
import torch

from emostream.arrays import FloatArray
from emostream.classifier import Classifier
from emostream.errors import EmostreamError
from emostream.models.bundle import Blueprint, Kind, Reach
from emostream.models.pool import Device
from emostream.models.torch_backend import torch_device
from emostream.text.language import is_english
from emostream.text.normalizer import NormalizerSettings
from emostream.trainer.data import Labelled, LabelSet, targets
from emostream.trainer.fitting import Objective


@dataclass(frozen=True)
class Job:
    train: Sequence[Labelled]
    dev: Sequence[Labelled]
    labels: LabelSet
    out: Path
    device: Device = "auto"
    threads: int = 1
    teachers: Sequence[Classifier] = ()
    unlabelled: Sequence[str] = ()

    def targets(self, posts: Sequence[Labelled]) -> FloatArray:
        return targets(posts, self.labels.labels, self.labels.fine_labels)

    def objective(self, fine_weight: float, *, class_weights: bool) -> Objective:
        labels, fine = len(self.labels.labels), len(self.labels.fine_labels)
        boost = None
        if class_weights:
            counts = np.maximum(self.targets(self.train).sum(0), 1)
            boost = counts[:labels].mean() / counts
        plain = Objective.of(labels, fine, fine_weight, exclusive=self.labels.exclusive)
        return replace(plain, positive_weights=boost)

    def blueprint(self, kind: Kind, normalizer: NormalizerSettings, reach: Reach) -> Blueprint:
        """A model is English only if nearly all that it learns from is."""
        sample = [post.text for post in self.train[:: len(self.train) // 500 + 1]]
        english_only = sum(map(is_english, sample)) >= 0.9 * len(sample)
        labels = self.labels
        return Blueprint(
            kind,
            labels.labels,
            labels.fine_labels,
            labels.exclusive,
            ("en",) if english_only else None,
            (),
            normalizer,
            reach,
        )

    def checkpoints(self, recipe: object) -> Path:
        """Named for the recipe and the data, so that a changed run never resumes an old one."""
        teachers = [teacher.version for teacher in self.teachers]
        content = orjson.dumps([recipe, self.train, self.dev, teachers, self.unlabelled])
        return self.scratch / hashlib.sha256(content).hexdigest()[:12]

    @property
    def scratch(self) -> Path:
        return self.out.with_name(f"{self.out.name}.checkpoints")

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """An empty folder that becomes `out` if all goes well."""
        if self.out.exists() and (self.out.is_file() or any(self.out.iterdir())):
            raise EmostreamError(f"{self.out} is not empty; a model needs a folder of its own")
        folder = self.scratch / "bundle"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        yield folder
        shutil.copytree(folder, self.out, dirs_exist_ok=True)
        shutil.rmtree(self.scratch)


def training_device(device: Device, threads: int) -> torch.device:
    torch.set_num_threads(threads)
    return torch_device(device)
