"""A model on disk: one immutable folder that training writes and serving reads. No pickle."""

import hashlib
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import orjson
from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from emostream.errors import EmostreamError
from emostream.labels import Reading
from emostream.models.architecture import Architecture
from emostream.models.des import Selection
from emostream.models.table import ShippedTable
from emostream.text.normalizer import NormalizerSettings

Kind = Literal["emoberta", "recurrent", "elm"]

FORMAT = 2
MANIFEST = "manifest.json"
MULTILINGUAL = "multilingual"
"""A subfolder with a bundle of its own, which reads the languages that the main one does not."""
SHIPPED = Path(__file__).parent / "shipped"


@dataclass(frozen=True)
class Reach:
    """How much of a post is read."""

    window: int = 62
    """Tokens at once. Members learn from short posts, and a long window drowns one sentence."""
    limit: int = 512


@dataclass(frozen=True)
class Blueprint:
    """All that it takes to turn texts into members' probabilities."""

    kind: Kind
    labels: tuple[str, ...]
    fine_labels: tuple[str, ...] = ()
    exclusive: bool = False
    """Whether a post has exactly one label."""
    languages: tuple[str, ...] | None = ("en",)
    """ISO 639-1 codes of the languages that it reads. None for any."""
    member_readings: tuple[Reading, ...] = ()
    """The reading that each member learned. Empty if the model has only one."""
    normalizer: NormalizerSettings = field(default_factory=NormalizerSettings)
    reach: Reach = field(default_factory=Reach)
    architecture: Architecture | None = None


@with_config(ConfigDict(extra="allow"))
class Provenance(TypedDict, total=False):
    """How a model was made. These keys are read by the product; any others are only a record."""

    recipe: dict[str, Any]
    """Retraining takes its learning rates from here."""
    dev_scores: dict[str, float]
    feedback_posts: int
    retrained_from: str
    """The version that the trainer started from. Only models that have it are ever pruned."""


@dataclass(frozen=True)
class Manifest:
    blueprint: Blueprint
    selection: Selection
    tables: dict[Reading, ShippedTable]
    provenance: Provenance
    checksums: dict[str, str] = field(default_factory=dict)
    version: str = ""
    format: int = FORMAT

    def table(self, reading: Reading) -> ShippedTable:
        """The table that `reading` starts from. A model with one table serves it for any."""
        return self.tables.get(reading) or next(iter(self.tables.values()))


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    @property
    def parts(self) -> list["Bundle"]:
        """One bundle for each trunk: this one, and then its multilingual one if it has one."""
        if f"{MULTILINGUAL}/{MANIFEST}" not in self.manifest.checksums:
            return [self]
        inner = self.folder / MULTILINGUAL
        return [self, Bundle(inner, read_manifest(inner))]

    @staticmethod
    def open(folder: Path) -> "Bundle":
        """Refuses a bundle that is damaged, or newer than this release."""
        manifest = read_manifest(folder)
        for name, checksum in manifest.checksums.items():
            if not (folder / name).is_file():
                raise EmostreamError(f"the model in {folder} is damaged: {name} is missing")
            if _checksum(folder / name) != checksum:
                raise EmostreamError(f"the model in {folder} is damaged: {name} fails its checksum")
        return Bundle(folder, manifest)

    @staticmethod
    def seal(folder: Path, manifest: Manifest) -> "Bundle":
        """Makes a bundle of the files in `folder`. Its version is the hash of its content."""
        files = sorted(set(filter(Path.is_file, folder.rglob("*"))) - {folder / MANIFEST})
        checksums = {path.relative_to(folder).as_posix(): _checksum(path) for path in files}
        manifest = replace(manifest, checksums=checksums, format=FORMAT)
        manifest = replace(manifest, version=_version(orjson.loads(orjson.dumps(asdict(manifest)))))
        (folder / MANIFEST).write_bytes(orjson.dumps(manifest, option=orjson.OPT_INDENT_2))
        return Bundle(folder, manifest)


def read_manifest(folder: Path) -> Manifest:
    try:
        stored = orjson.loads((folder / MANIFEST).read_bytes())
        if stored["format"] > FORMAT:
            raise EmostreamError(
                f"the model in {folder} has format {stored['format']}, newer than this release "
                f"reads ({FORMAT}); upgrade emostream"
            )
        if stored["version"] != _version(stored):
            raise EmostreamError(f"the model in {folder} is damaged: {MANIFEST} was altered")
        return TypeAdapter(Manifest).validate_python(_upgraded(stored))
    except (FileNotFoundError, NotADirectoryError):
        raise EmostreamError(f"no model in {folder}: {MANIFEST} is missing") from None
    except (orjson.JSONDecodeError, ValidationError, KeyError, TypeError) as error:
        raise EmostreamError(f"the model in {folder} is damaged: unreadable {MANIFEST}") from error


def _upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had one table, and read either English or any language."""
    if stored["format"] > 1:
        return stored
    blueprint = stored["blueprint"]
    languages = ["en"] if blueprint["english_only"] else None
    tables = {"goemotions" if blueprint["fine_labels"] else "everyday": stored["table"]}
    return stored | {"blueprint": blueprint | {"languages": languages}, "tables": tables}


def _version(stored: dict[str, Any]) -> str:
    content = orjson.dumps(stored | {"version": ""}, option=orjson.OPT_SORT_KEYS)
    return hashlib.sha256(content).hexdigest()[:12]


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
