"""The command that serves the dashboard."""

import typer

from emostream.cli import options
from emostream.cli.options import start_service


def dashboard(
    context: typer.Context,
    broker: options.Broker = None,
    model: options.Model = None,
    reading: options.Reading = None,
    registry: options.RegistryFolder = None,
    http_host: options.HttpHost = None,
    http_port: options.HttpPort = None,
) -> None:
    """Follow the emotions topic, raise surge alerts, and serve the page."""
    from emostream.dashboard.app import run_dashboard
    from emostream.runtime.lifecycle import run_service

    run_service(run_dashboard(start_service(context)))
