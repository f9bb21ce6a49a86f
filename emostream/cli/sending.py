"""Commands that write to Kafka."""

import hashlib
from typing import Annotated

import typer

from emostream.cli import options
from emostream.cli.options import reading_files, say, settings_from
from emostream.errors import EmostreamError
from emostream.sources.batching import Batches
from emostream.sources.reader import Values, to_feedback, to_post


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
) -> None:
    """Send a file's posts to the posts topic."""
    import asyncio

    from emostream.demo.samples import sample_posts
    from emostream.kafka.publisher import Outgoing, feedback_record
    from emostream.models.bundle import read_manifest
    from emostream.models.registry import serving_folder
    from emostream.service.lifecycle import run_service
    from emostream.service.logs import configure_logs
    from emostream.tools import sending

    settings = settings_from(context)
    configure_logs(settings.log_level)
    topic = settings.feedback_topic if feedback else settings.posts_topic
    if samples and not (file or feedback):
        batches = ([sending.post_record(post, topic) for post in posts] for posts in sample_posts())
        run_service(sending.send(settings, topic, batches))
    if file is None or samples:
        raise EmostreamError("give either a file or --samples")
    valid = read_manifest(serving_folder(settings)).blueprint.labels if feedback else ()

    def convert(values: Values, _: int) -> Outgoing:
        if not feedback:
            return sending.post_record(to_post(values), topic)
        # The text stands in for a missing id, so sending a file twice counts it once.
        stand_in = hashlib.sha256(to_post(values).text.encode()).hexdigest()[:24]
        return feedback_record(to_feedback(values, stand_in, valid), topic)

    with reading_files(settings) as files:
        records = Batches(files.read(file, convert), lambda record: len(record.value or b""))
        say(f"sent {asyncio.run(sending.send(settings, topic, iter(records)))} records to {topic}")
