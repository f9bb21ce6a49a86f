"""The command that shows the whole product in one process."""

from pathlib import Path
from typing import Annotated

import typer

from emostream.cli import options
from emostream.cli.options import start_service
from emostream.cli.sending import JetstreamUrl, Keywords, Languages, Platform
from emostream.errors import EmostreamError


def demo(
    context: typer.Context,
    file: Annotated[Path | None, typer.Argument(help="Posts, in place of the samples.")] = None,
    live: Annotated[
        Platform | None, typer.Option(help="Show this platform's posts as they are written.")
    ] = None,
    keywords: Keywords = None,
    languages: Languages = None,
    jetstream_url: JetstreamUrl = None,
    model: options.Model = None,
    reading: options.Reading = None,
    http_port: options.HttpPort = None,
    text_field: options.Field = None,
) -> None:
    """Run an embedded broker, a worker and the dashboard, and feed them posts."""
    from emostream.demo.feeds import bluesky_feed, file_feed, sample_feed
    from emostream.demo.show import run_demo
    from emostream.runtime.lifecycle import run_service
    from emostream.tools.bluesky.filters import PostFilter

    if file and live:
        raise EmostreamError("give either a file or --live")
    if (keywords or languages) and not live:
        raise EmostreamError("--keyword and --lang need --live bluesky")
    settings = start_service(context, quiet=True)
    if live:
        feed = bluesky_feed(settings, PostFilter(keywords or (), languages or ()))
    else:
        feed = file_feed(settings, file) if file else sample_feed()
    run_service(run_demo(settings, feed))
