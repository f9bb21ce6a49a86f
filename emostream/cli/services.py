"""Commands that talk to a cluster."""

from pathlib import Path
from typing import Annotated

import typer

from emostream.cli import options
from emostream.cli.options import settings_from
from emostream.errors import needs_extra
from emostream.settings import Settings


def demo(
    context: typer.Context,
    file: Annotated[Path | None, typer.Argument(help="Posts, in place of the samples.")] = None,
    model: options.Model = None,
    http_port: options.HttpPort = None,
    text_field: options.Field = None,
) -> None:
    """Run an embedded broker, a worker and the dashboard, and feed them posts."""
    from emostream.demo.show import run_demo
    from emostream.service.lifecycle import run_service

    run_service(run_demo(_start(context, quiet=True), file))


def worker(
    context: typer.Context,
    broker: options.Broker = None,
    group_id: options.GroupId = None,
    model: options.Model = None,
    registry: options.RegistryFolder = None,
    device: options.Device = None,
    threads: options.Threads = None,
    http_host: options.HttpHost = None,
    http_port: options.HttpPort = None,
) -> None:
    """Classify the posts topic and learn from feedback. Run more copies to scale out."""
    from emostream.service.lifecycle import run_service
    from emostream.stream.worker import run_worker

    run_service(run_worker(_start(context)))


def check(
    context: typer.Context,
    broker: options.Broker = None,
    group_id: options.GroupId = None,
    model: options.Model = None,
    text_field: options.Field = None,
) -> None:
    """Try the model, Redis, the broker and its topics, and show how records would be read."""
    import asyncio

    from emostream.stream.check import Checkup

    if not asyncio.run(Checkup(_start(context, quiet=True), print).run()):
        raise typer.Exit(1)


def dashboard(
    context: typer.Context,
    broker: options.Broker = None,
    model: options.Model = None,
    registry: options.RegistryFolder = None,
    http_host: options.HttpHost = None,
    http_port: options.HttpPort = None,
) -> None:
    """Follow the emotions topic, raise surge alerts, and serve the page."""
    from emostream.monitor.dashboard import run_dashboard
    from emostream.service.lifecycle import run_service

    run_service(run_dashboard(_start(context)))


def trainer(
    context: typer.Context,
    once: Annotated[bool, typer.Option("--once", help="Run one cycle now, and exit.")] = False,
    broker: options.Broker = None,
    registry: options.RegistryFolder = None,
    base_data: Annotated[
        Path | None, typer.Option(help="A folder with train and dev files.")
    ] = None,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Retrain on feedback on a schedule, report drift, and promote only a better model."""
    from emostream.service.lifecycle import run_service

    with needs_extra("train", "emostream trainer"):
        from emostream.trainer.retraining.service import run_trainer

    run_service(run_trainer(_start(context), once=once))


def _start(context: typer.Context, *, quiet: bool = False) -> Settings:
    from emostream.service.logs import configure_logs

    settings = settings_from(context)
    configure_logs("warning" if quiet and settings.log_level == "info" else settings.log_level)
    return settings
