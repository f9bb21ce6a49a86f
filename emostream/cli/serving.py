"""The command that classifies over HTTP."""

from typing import Annotated

import typer

from emostream.cli import options
from emostream.cli.options import start_service


def serve(
    context: typer.Context,
    broker: Annotated[
        str | None, typer.Option(help="Kafka's host:port, to learn from its feedback topic.")
    ] = None,
    model: options.Model = None,
    registry: options.RegistryFolder = None,
    reading: options.Reading = None,
    device: options.Device = None,
    threads: options.Threads = None,
    http_host: options.HttpHost = None,
    http_port: options.HttpPort = None,
) -> None:
    """Classify posts over HTTP. It needs no Kafka."""
    from emostream.http_api.app import run_server
    from emostream.runtime.lifecycle import run_service

    run_service(run_server(start_service(context)))
