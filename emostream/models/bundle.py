"""A model on disk: one immutable folder that training writes and serving reads. No pickle."""

import hashlib
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import orjson
from pydantic import TypeAdapter, ValidationError

from emostream.errors import EmostreamError
from emostream.models.architecture import Architecture
from emostream.models.des import Selection
from emostream.models.table import ShippedTable
from emostream.text.normalizer import NormalizerSettings

Kind = Literal["emoberta", "recurrent", "elm"]

FORMAT = 1
MANIFEST = "manifest.json"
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
    english_only: bool = True
    normalizer: NormalizerSettings = field(default_factory=NormalizerSettings)
    reach: Reach = field(default_factory=Reach)
    architecture: Architecture | None = None


@dataclass(frozen=True)
class Manifest:
    blueprint: Blueprint
    selection: Selection
    table: ShippedTable
    provenance: dict[str, Any]
    """The recipe, the size of the data and the dev scores."""
    checksums: dict[str, str] = field(default_factory=dict)
    version: str = ""
    format: int = FORMAT


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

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
        files = sorted(path for path in folder.iterdir() if path.name != MANIFEST)
        manifest = replace(manifest, checksums={path.name: _checksum(path) for path in files})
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
        return TypeAdapter(Manifest).validate_python(stored)
    except (FileNotFoundError, NotADirectoryError):
        raise EmostreamError(f"no model in {folder}: {MANIFEST} is missing") from None
    except (orjson.JSONDecodeError, ValidationError, KeyError, TypeError) as error:
        raise EmostreamError(f"the model in {folder} is damaged: unreadable {MANIFEST}") from error


def _version(stored: dict[str, Any]) -> str:
    content = orjson.dumps(stored | {"version": ""}, option=orjson.OPT_SORT_KEYS)
    return hashlib.sha256(content).hexdigest()[:12]


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
