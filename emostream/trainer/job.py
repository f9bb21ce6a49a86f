"""What one training run is given, whatever the model."""

import hashlib
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import orjson
import torch

from emostream.arrays import FloatArray
from emostream.errors import EmostreamError
from emostream.labels import Reading
from emostream.models.bundle import Blueprint, Bundle, Kind, Reach
from emostream.models.pool import Device
from emostream.models.torch_backend import torch_device
from emostream.text.language import identify
from emostream.text.normalizer import NormalizerSettings
from emostream.text.word_lists import WordLists
from emostream.trainer.data.labelled import Labelled, LabelSet, targets
from emostream.trainer.fitting import Objective


@dataclass(frozen=True)
class Job:
    train: Sequence[Labelled]
    dev: Sequence[Labelled]
    labels: LabelSet
    out: Path
    device: Device = "auto"
    threads: int = 1
    teachers: Sequence[Bundle] = ()
    unlabelled: Sequence[Labelled] = ()

    @property
    def readings(self) -> list[Reading]:
        return sorted({post.reading for post in self.train})

    def in_languages(self, languages: Collection[str] | None) -> "Job":
        """Without the posts that are surely in other languages."""

        def kept(posts: Sequence[Labelled]) -> list[Labelled]:
            return [post for post in posts if identify(post.text).may_be_among(languages)]

        return replace(
            self, train=kept(self.train), dev=kept(self.dev), unlabelled=kept(self.unlabelled)
        )

    def targets(self, posts: Sequence[Labelled]) -> FloatArray:
        return targets(posts, self.labels.labels, self.labels.fine_labels)

    def objective(self, fine_weight: float, *, class_weights: bool) -> Objective:
        labels, fine = self.labels.labels, self.labels.fine_labels
        boost = None
        if class_weights:
            counts = np.maximum(np.nansum(self.targets(self.train), 0), 1)
            boost = counts[: len(labels)].mean() / counts
        plain = Objective.of(labels, fine, fine_weight, exclusive=self.labels.exclusive)
        return replace(plain, positive_weights=boost)

    def blueprint(
        self,
        kind: Kind,
        normalizer: NormalizerSettings,
        reach: Reach,
        languages: tuple[str, ...] | None = None,
    ) -> Blueprint:
        """Without `languages`, it is English if nearly all that it learns from is, or else any."""
        sample = [identify(post.text) for post in self.train[:: len(self.train) // 500 + 1]]
        if not languages and sum(found.code in {"en", None} for found in sample) >= 0.9 * len(
            sample
        ):
            languages = ("en",)
        labels = self.labels
        return Blueprint(
            kind,
            labels.labels,
            labels.fine_labels,
            labels.exclusive,
            languages,
            normalizer=normalizer,
            reach=reach,
        )

    def checkpoints(self, recipe: object) -> Path:
        """Named for the recipe and the data, so that a changed run never resumes an old one."""
        teachers = [teacher.manifest.version for teacher in self.teachers]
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


def store_word_lists(blueprint: Blueprint, folder: Path) -> WordLists:
    """Puts today's word lists into a new bundle, and returns them."""
    lists = WordLists.current(english=blueprint.languages == ("en",))
    lists.save(folder)
    return lists
