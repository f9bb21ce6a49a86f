"""The data that members must not forget: the user's folder, or GoEmotions."""

import hashlib
import urllib.request
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import structlog
from platformdirs import user_cache_path

from emostream.errors import EmostreamError
from emostream.models.registry import write_atomically
from emostream.settings import Settings
from emostream.sources.files import FileReader
from emostream.sources.reader import RecordReader
from emostream.trainer.data.labelled import Labelled, read_labelled

log = structlog.get_logger()
GOEMOTIONS_URL = (
    "https://raw.githubusercontent.com/google-research/google-research/master/goemotions/data"
)
GOEMOTIONS_SHA256 = {
    "train.tsv": "1c254a142be5c00e80d819b9ae1bbd36d94b2eeb8f4b1271846508d57e57d9c5",
    "dev.tsv": "575489c079c9de1097062a01738f998590d6b7ead66dd1c9fd1d2ba01fd8bc62",
}
_MAX_DOWNLOAD_BYTES = 16_000_000


@dataclass(frozen=True)
class BaseData:
    train: list[Labelled]
    tuning: list[Labelled]
    """Half of the dev file: thresholds are fitted on it."""
    frozen: list[Labelled]
    """The other half, which only ever measures forgetting."""


def load_base_data(settings: Settings, labels: Sequence[str]) -> BaseData:
    folder = settings.base_data or download(
        GOEMOTIONS_URL, GOEMOTIONS_SHA256, user_cache_path("emostream") / "goemotions"
    )
    files = plain_files()
    train = read_labelled(files, _find(folder, "train"), labels)
    dev = read_labelled(files, _find(folder, "dev", "val", "validation"), labels)
    if len(dev) < 20:
        raise EmostreamError(f"the dev file in {folder} needs at least 20 posts")
    return BaseData(train, dev[::2], dev[1::2])


def plain_files() -> FileReader:
    """A reader without the field settings, which describe the posts topic."""
    plain = RecordReader(Settings.model_construct())
    return FileReader(plain, lambda reason: log.warning("bad row in the base data", reason=reason))


def download(url: str, checksums: dict[str, str], folder: Path) -> Path:
    """Fetches only the files that are missing or damaged."""
    for name, checksum in checksums.items():
        path = folder / name
        if path.exists() and hashlib.sha256(path.read_bytes()).hexdigest() == checksum:
            continue
        try:
            with urllib.request.urlopen(f"{url}/{name}", timeout=30) as response:
                content = response.read(_MAX_DOWNLOAD_BYTES)
        except OSError as error:
            raise EmostreamError(
                f"cannot download GoEmotions ({error}); set EMOSTREAM_BASE_DATA to a folder "
                "that holds its train.tsv and dev.tsv"
            ) from None
        if hashlib.sha256(content).hexdigest() != checksum:
            raise EmostreamError(f"the download of {url}/{name} fails its checksum")
        write_atomically(path, content)
    return folder


def _find(folder: Path, *stems: str) -> Path:
    for stem in stems:
        if found := sorted(folder.glob(f"{stem}.*")):
            return found[0]
    raise EmostreamError(
        f"the base data in {folder} has no {stems[0]} file, such as {stems[0]}.tsv"
    )
