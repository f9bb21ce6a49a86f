"""Commands that write to Kafka."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from emostream.cli import options
from emostream.cli.options import reading_files, say, start_service
from emostream.errors import EmostreamError


class Platform(StrEnum):
    BLUESKY = "bluesky"


JetstreamUrl = Annotated[str | None, typer.Option(help="The address of Bluesky's Jetstream.")]
Keywords = Annotated[
    list[str] | None,
    typer.Option(
        "--keyword",
        help="Keep posts with this word or phrase; flood* also finds flooded. Give any number.",
    ),
]
Languages = Annotated[
    list[str] | None,
    typer.Option("--lang", help="Keep posts in this language, such as en. Give any number."),
]


def send(
    context: typer.Context,
    file: options.OptionalFile = None,
    samples: Annotated[
        bool, typer.Option("--samples", help="Send the demo's posts, until stopped.")
    ] = False,
    feedback: Annotated[
        bool, typer.Option("--feedback", help="Send labelled posts to the feedback topic.")
    ] = False,
    broker: options.Broker = None,
    model: options.Model = None,
    text_field: options.Field = None,
    id_field: options.Field = None,
    time_field: options.Field = None,
    lang_field: options.Field = None,
    author_field: options.Field = None,
    group_field: options.Field = None,
    labels_field: options.Field = None,
    pass_fields: Annotated[
        str | None, typer.Option(help="Columns to carry into each prediction, with commas.")
    ] = None,
) -> None:
    """Send a file's posts and deletions to the posts topic."""
    import asyncio

    from emostream.demo.samples import sample_posts
    from emostream.kafka.publisher import feedback_record
    from emostream.models.bundle import read_manifest
    from emostream.models.registry import serving_folder
    from emostream.runtime.lifecycle import run_service
    from emostream.tools import sending

    settings = start_service(context)
    topic = settings.feedback_topic if feedback else settings.posts_topic
    if samples and not (file or feedback):
        batches = ([sending.event_record(p, topic) for p in posts] for posts in sample_posts())
        run_service(sending.send(settings, batches, topic))
    if file is None or samples:
        raise EmostreamError("give either a file or --samples")
    with reading_files(settings) as files:
        if feedback:
            labels = read_manifest(serving_folder(settings)).blueprint.labels
            rows = sending.read_feedback_file(files, file, labels)
            records = (feedback_record(row, topic) for row in rows)
        else:
            records = (sending.event_record(event, topic) for event in files.read_events(file))
        sent = asyncio.run(sending.send(settings, sending.in_batches(records), topic))
        say(f"sent {sent} records to {topic}")


def follow(
    context: typer.Context,
    platform: Annotated[Platform, typer.Argument(help="Where the posts come from.")],
    keywords: Keywords = None,
    languages: Languages = None,
    broker: options.Broker = None,
    jetstream_url: JetstreamUrl = None,
    state_dir: Annotated[Path | None, typer.Option(help="Where the cursor is kept.")] = None,
) -> None:
    """Send Bluesky's new posts and deletions to the posts topic, until stopped."""
    from emostream.runtime.lifecycle import run_service
    from emostream.tools.bluesky.filters import PostFilter
    from emostream.tools.bluesky.following import follow_bluesky

    run_service(follow_bluesky(start_service(context), PostFilter(keywords or (), languages or ())))


def erase(
    context: typer.Context,
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="The posts' ids.")],
    broker: options.Broker = None,
) -> None:
    """Delete posts from the dashboard, and withdraw their feedback."""
    import asyncio

    from emostream.tools import sending

    settings = start_service(context)
    count = asyncio.run(sending.erase(settings, ids))
    say(f"sent {count} deletion(s) to {settings.posts_topic} and {settings.feedback_topic}")
