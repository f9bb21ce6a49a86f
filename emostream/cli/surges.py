"""The command that runs the alert rules over a file."""

import typer

from emostream.cli import options
from emostream.cli.options import print_records, reading_files, settings_from


def surges(context: typer.Context, file: options.InputFile) -> None:
    """Run the alert rules over a file of predictions, and print alerts as JSON Lines."""
    from emostream.alerts.history import read_stored, replay

    with reading_files(settings_from(context)) as files:
        print_records(replay(files.read_documents(file, read_stored)))
