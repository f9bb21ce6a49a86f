"""Every kind of model that can be trained, by name."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import product

from emostream.errors import EmostreamError
from emostream.models.bundle import Bundle
from emostream.trainer.encoders.training import train_emoberta
from emostream.trainer.job import Job
from emostream.trainer.recipes import PRESETS, ElmRecipe, EncoderRecipe, Recipe, with_changes


def preset_named(name: str, changes: Iterable[str] = ()) -> Recipe:
    if name not in PRESETS:
        raise EmostreamError(f"no preset {name}; there are: {', '.join(PRESETS)}")
    return with_changes(PRESETS[name], changes)


def train_model(recipe: Recipe, job: Job) -> Bundle:
    if isinstance(recipe, EncoderRecipe):
        return train_emoberta(recipe, job)
    if len(job.readings) > 1:
        raise EmostreamError("only encoder presets learn several readings")
    if job.teachers:
        raise EmostreamError("only encoder presets learn from a teacher")
    if isinstance(recipe, ElmRecipe):
        from emostream.trainer.baselines.elm import train_elm

        return train_elm(recipe, job)
    from emostream.trainer.baselines.recurrent import train_recurrent

    return train_recurrent(recipe, job)


def search_grid(
    recipe: Recipe, grid: Sequence[str], job: Job, say: Callable[[str], None]
) -> Bundle:
    """Trains each combination of axes such as `hidden=64,128`, and keeps the best on dev."""
    if not grid:
        return train_model(recipe, job)
    axes = [axis.partition("=") for axis in grid]
    points = list(product(*([f"{n}={value}" for value in v.split(",")] for n, _, v in axes)))
    recipes = [with_changes(recipe, point) for point in points]
    with job.staging() as folder:
        tried = []
        for point, variant in zip(points, recipes, strict=True):
            bundle = train_once(variant, replace(job, out=job.checkpoints(variant)))
            tried.append((bundle.manifest.provenance["dev_scores"]["macro_f1"], bundle.folder))
            say(f"{' '.join(point)}: dev macro F1 {100 * tried[-1][0]:.1f}")
        shutil.copytree(max(tried)[1], folder, dirs_exist_ok=True)
    return Bundle.open(job.out)


def train_once(recipe: Recipe, job: Job) -> Bundle:
    """For one of a series of runs: a model that an earlier try finished is taken as it is."""
    return Bundle.open(job.out) if job.out.exists() else train_model(recipe, job)
