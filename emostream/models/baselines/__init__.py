"""The models that EmoBERTa-X is compared with, each as a pool of one member."""

from pathlib import Path

from emostream.models.baselines.elm import ElmPool
from emostream.models.baselines.recurrent import RecurrentPool
from emostream.models.bundle import Blueprint
from emostream.models.pool import Pool


def open_baseline(folder: Path, blueprint: Blueprint, threads: int) -> Pool:
    if blueprint.kind == "elm":
        return ElmPool(folder, blueprint)
    return RecurrentPool(folder, blueprint, threads)
