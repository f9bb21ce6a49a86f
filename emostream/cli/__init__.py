"""The `emostream` command: arguments and wiring only.

Commands import what they need when they run, so that each starts quickly and the base install
never touches torch.
"""

import os
import sys

import typer

from emostream.cli import (
    classifying,
    dashboard,
    demo,
    evaluation,
    sending,
    services,
    serving,
    surges,
    training,
)
from emostream.cli.registry import models
from emostream.errors import EmostreamError

app = typer.Typer(
    help="Streaming emotion detection for Kafka.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo.demo,
    services.worker,
    classifying.classify,
    serving.serve,
    sending.send,
    sending.follow,
    sending.erase,
    services.check,
    dashboard.dashboard,
    surges.surges,
    training.train,
    evaluation.evaluate,
    training.ablate,
    services.trainer,
):
    app.command()(command)
app.add_typer(models, name="models")


def main() -> None:
    # NumPy's own threads would only compete with the ones that `threads` allows.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(prog_name="emostream")
    except EmostreamError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(
            f"error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}"
        )
