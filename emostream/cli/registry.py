"""`emostream models`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emostream.cli import options
from emostream.cli.options import say, settings_from
from emostream.errors import EmostreamError

if TYPE_CHECKING:
    from emostream.models.registry import Registry

models = typer.Typer(help="The model registry, which workers follow.", no_args_is_help=True)


@models.command("list")
def list_models(context: typer.Context, registry: options.RegistryFolder = None) -> None:
    """List the versions, oldest first. A star marks the one that serves."""
    from emostream.models.bundle import read_manifest
    from emostream.models.registry import SHIPPED_NAME, Registry

    store = Registry(settings_from(context).registry)
    for version in [SHIPPED_NAME, *store.versions()]:
        mark = "*" if store.folder(version) == store.serving_folder() else " "
        try:
            manifest = read_manifest(store.folder(version))
            scores = manifest.provenance.get("dev_scores")
            about = f"dev macro F1 {100 * scores['macro_f1']:.1f}" if scores else "retrained"
            note = manifest.version if version == SHIPPED_NAME else store.note(version)
            print(f"{mark} {version:12}  {about}  {note}".rstrip())
        except EmostreamError as error:
            print(f"{mark} {version:12}  {error}")


@models.command()
def promote(
    context: typer.Context,
    version: Annotated[str, typer.Argument(help="A listed version, or a model's folder to add.")],
    registry: options.RegistryFolder = None,
) -> None:
    """Make a version serve. Running workers swap to it within seconds."""
    from emostream.models.bundle import Bundle
    from emostream.models.registry import SHIPPED_NAME, Registry

    store = Registry(settings_from(context).registry)
    if version not in [SHIPPED_NAME, *store.versions()] and Path(version).is_dir():
        version = store.add(Bundle.open(Path(version)), "added by hand")
    with _warning_of_other_labels(store):
        store.promote(version)
        say(f"{version} is serving")


@models.command()
def rollback(context: typer.Context, registry: options.RegistryFolder = None) -> None:
    """Undo the last promotion."""
    from emostream.models.registry import Registry

    store = Registry(settings_from(context).registry)
    with _warning_of_other_labels(store):
        say(f"{store.rollback()} is serving")


@models.command()
def join(
    english: Annotated[Path, typer.Argument(help="A model for its own languages.")],
    multilingual: Annotated[Path, typer.Argument(help="A model for the others, and for doubts.")],
    out: Annotated[Path, typer.Option(help="The new model's folder.")],
) -> None:
    """Make one model of two, which chooses between them by each post's language."""
    from emostream.models.bundle import Bundle
    from emostream.trainer.sealing import join

    joined = join(Bundle.open(english), Bundle.open(multilingual), out)
    say(f"wrote model {joined.manifest.version} to {out}")


@contextmanager
def _warning_of_other_labels(registry: "Registry") -> Iterator[None]:
    """Wraps a change of the serving model."""
    from emostream.models.bundle import read_manifest

    def serving_labels() -> tuple[str, ...]:
        try:
            return read_manifest(registry.serving_folder()).blueprint.labels
        except EmostreamError:  # A damaged model must still be replaceable.
            return ()

    before = serving_labels()
    yield
    after = serving_labels()
    if before and after and set(before) != set(after):
        say(
            f"warning: this model's labels are {', '.join(after)}, where the last one's were "
            f"{', '.join(before)}. Consumers, alerts and feedback that name a label which is gone "
            "no longer apply. To add a label and keep the others, use a tag."
        )
