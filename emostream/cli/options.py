"""Flags that several commands share. Each overrides the setting of its name."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from emostream.records import to_json
from emostream.settings import Settings, load_settings
from emostream.sources.files import FileReader
from emostream.sources.reader import RecordReader

Broker = Annotated[str | None, typer.Option(help="Kafka's host:port, or several with commas.")]
GroupId = Annotated[str | None, typer.Option(help="The consumer group.")]
Model = Annotated[Path | None, typer.Option(help="A model's folder, in place of the registry's.")]
RegistryFolder = Annotated[Path | None, typer.Option(help="The folder of model versions.")]
Device = Annotated[str | None, typer.Option(help="auto, cpu or cuda.")]
Reading = Annotated[str | None, typer.Option(help="What the labels mean: everyday or goemotions.")]
Threads = Annotated[int | None, typer.Option(help="CPU threads to compute with.")]
HttpHost = Annotated[str | None, typer.Option(help="The address to listen on.")]
HttpPort = Annotated[int | None, typer.Option(help="The port to listen on; 0 picks a free one.")]
Field = Annotated[str | None, typer.Option(help="Its column's name, or a JMESPath expression.")]
_FILE_HELP = (
    "JSON, JSON Lines, CSV, TSV, xlsx, Parquet or text, maybe compressed; - for standard input."
)
InputFile = Annotated[Path, typer.Argument(help=_FILE_HELP)]
OptionalFile = Annotated[Path | None, typer.Argument(help=_FILE_HELP)]


def settings_from(context: typer.Context) -> Settings:
    flags = {name: value for name, value in context.params.items() if name in Settings.model_fields}
    return load_settings(**flags)


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def reading_files(settings: Settings) -> Iterator[FileReader]:
    """Bad rows are reported as they come, and make the exit code 1 once the work is done."""
    files = FileReader(RecordReader(settings), say)
    yield files
    if files.failures:
        say(f"error: {files.failures} bad row(s) were left out")
        raise typer.Exit(1)


def print_records(records: Iterable[Any]) -> None:
    sys.stdout.buffer.writelines(to_json(record) + b"\n" for record in records)
    sys.stdout.buffer.flush()


def start_service(context: typer.Context, *, quiet: bool = False) -> Settings:
    """Loads the settings, and sets up logging by them."""
    from emostream.runtime.logs import configure_logs

    settings = settings_from(context)
    configure_logs("warning" if quiet and settings.log_level == "info" else settings.log_level)
    return settings
