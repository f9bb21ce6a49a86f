"""The command that shows the whole product in one process."""

from pathlib import Path
from typing import Annotated

import typer

from emostream.cli import options
from emostream.cli.options import start_service


def demo(
    context: typer.Context,
    file: Annotated[Path | None, typer.Argument(help="Posts, in place of the samples.")] = None,
    model: options.Model = None,
    reading: options.Reading = None,
    http_port: options.HttpPort = None,
    text_field: options.Field = None,
) -> None:
    """Run an embedded broker, a worker and the dashboard, and feed them posts."""
    from emostream.demo.show import run_demo
    from emostream.service.lifecycle import run_service

    run_service(run_demo(start_service(context, quiet=True), file))
