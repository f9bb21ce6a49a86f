"""The folder of model versions that trainers write and workers follow.

A version appears by one rename and starts serving by another, so a kill at any moment leaves
the registry whole.
"""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import orjson
from filelock import FileLock

from emostream.errors import EmostreamError
from emostream.models.bundle import MANIFEST, SHIPPED, Bundle, read_manifest
from emostream.settings import Settings

FORMAT = 1
SHIPPED_NAME = "shipped"


@dataclass(frozen=True)
class Registry:
    root: Path

    def history(self) -> list[str]:
        """The versions promoted and not rolled back, oldest first. The last one serves."""
        try:
            stored = orjson.loads((self.root / "serving.json").read_bytes())
            if stored["format"] > FORMAT:
                raise EmostreamError(f"the registry {self.root} is newer than this release")
            return list(stored["history"])
        except FileNotFoundError:
            return []
        except (orjson.JSONDecodeError, KeyError, TypeError) as error:
            raise EmostreamError(f"the registry {self.root} has a damaged serving.json") from error

    def serving_folder(self) -> Path:
        return self.folder([SHIPPED_NAME, *self.history()][-1])

    def folder(self, version: str) -> Path:
        return SHIPPED if version == SHIPPED_NAME else self.root / "versions" / version

    def versions(self) -> list[str]:
        """Oldest first."""
        folders = (self.root / "versions").glob("[!.]*")
        return [folder.name for folder in sorted(folders, key=lambda f: f.stat().st_mtime)]

    def note(self, version: str) -> str:
        """Where a version came from, or why it was not promoted."""
        path = self._note_path(version)
        return path.read_text(encoding="utf-8") if path.exists() else ""

    def add(self, bundle: Bundle, note: str) -> str:
        version = bundle.manifest.version
        with self._lock():
            write_atomically(self._note_path(version), note.encode())
            if not self.folder(version).exists():
                partial = self.root / "versions" / ".partial"
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir(parents=True)
                for name in (*bundle.manifest.checksums, MANIFEST):
                    write_atomically(partial / name, (bundle.folder / name).read_bytes())
                partial.rename(self.folder(version))
        return version

    def promote(self, version: str) -> None:
        with self._lock():
            if version not in [SHIPPED_NAME, *self.versions()]:
                raise EmostreamError(f"no version {version} in the registry {self.root}")
            Bundle.open(self.folder(version))
            if self.serving_folder() != self.folder(version):
                self._write_history([*self.history(), version])

    def rollback(self) -> str:
        """Undoes the last promotion, and returns the version that serves now."""
        with self._lock():
            history = self.history()
            if not history:
                raise EmostreamError("nothing to roll back: the shipped model is serving")
            self._write_history(history[:-1])
            return [SHIPPED_NAME, *history][-2]

    def prune(self, keep: int) -> None:
        """Keeps the last `keep` promoted versions, and the newest `keep` of the others.

        What was added by hand stays: it may be the only copy, and retraining starts from it.
        """
        with self._lock():
            retrained = [version for version in self.versions() if self._is_retrained(version)]
            promoted = self.history()
            history = [v for v in promoted[:-keep] if v not in retrained] + promoted[-keep:]
            self._write_history(history)
            for version in [v for v in retrained if v not in history][:-keep]:
                doomed = self.root / "versions" / ".pruned"
                shutil.rmtree(doomed, ignore_errors=True)
                shutil.rmtree(self.folder(version).rename(doomed))
                self._note_path(version).unlink(missing_ok=True)

    def _is_retrained(self, version: str) -> bool:
        try:
            return "retrained_from" in read_manifest(self.folder(version)).provenance
        except EmostreamError:
            return False

    def _note_path(self, version: str) -> Path:
        return self.root / "notes" / f"{version}.txt"

    def _write_history(self, history: list[str]) -> None:
        content = orjson.dumps({"format": FORMAT, "history": history})
        write_atomically(self.root / "serving.json", content)

    def _lock(self) -> FileLock:
        return FileLock(self.root / "registry.lock")


def serving_folder(settings: Settings) -> Path:
    return settings.model or Registry(settings.registry).serving_folder()


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
