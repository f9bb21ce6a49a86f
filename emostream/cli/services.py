"""Commands that talk to a cluster."""

from pathlib import Path
from typing import Annotated

import typer

from emostream.cli import options
from emostream.cli.options import start_service
from emostream.errors import needs_extra


def worker(
    context: typer.Context,
    broker: options.Broker = None,
    group_id: options.GroupId = None,
    model: options.Model = None,
    registry: options.RegistryFolder = None,
    reading: options.Reading = None,
    device: options.Device = None,
    threads: options.Threads = None,
    http_host: options.HttpHost = None,
    http_port: options.HttpPort = None,
) -> None:
    """Classify the posts topic and learn from feedback. Run more copies to scale out."""
    from emostream.runtime.lifecycle import run_service
    from emostream.stream.worker import run_worker

    run_service(run_worker(start_service(context)))


def check(
    context: typer.Context,
    broker: options.Broker = None,
    group_id: options.GroupId = None,
    model: options.Model = None,
    text_field: options.Field = None,
) -> None:
    """Try the model, Redis, the broker and its topics, and show how records would be read."""
    import asyncio

    from emostream.tools.check import SetupCheck

    if not asyncio.run(SetupCheck(start_service(context, quiet=True), print).run()):
        raise typer.Exit(1)


def trainer(
    context: typer.Context,
    once: Annotated[bool, typer.Option("--once", help="Run one cycle now, and exit.")] = False,
    broker: options.Broker = None,
    registry: options.RegistryFolder = None,
    base_data: Annotated[
        Path | None, typer.Option(help="A folder with train and dev files.")
    ] = None,
    reading: options.Reading = None,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Retrain on feedback on a schedule, report drift, and promote only a better model."""
    from emostream.runtime.lifecycle import run_service

    with needs_extra("train", "emostream trainer"):
        from emostream.trainer.retraining.service import run_trainer

    run_service(run_trainer(start_service(context), once=once))
