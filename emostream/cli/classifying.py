"""The command that labels a file."""

from typing import Annotated

import typer

from emostream.cli import options
from emostream.cli.options import print_records, reading_files, settings_from
from emostream.errors import EmostreamError
from emostream.records import Post
from emostream.sources.batching import Batches
from emostream.sources.reader import Values, to_post


def classify(
    context: typer.Context,
    file: options.OptionalFile = None,
    text: Annotated[str | None, typer.Option(help="One post, in place of a file.")] = None,
    model: options.Model = None,
    reading: options.Reading = None,
    device: options.Device = None,
    threads: options.Threads = None,
    text_field: options.Field = None,
    id_field: options.Field = None,
    time_field: options.Field = None,
    lang_field: options.Field = None,
    author_field: options.Field = None,
    group_field: options.Field = None,
    pass_fields: Annotated[
        str | None, typer.Option(help="Columns to copy into each prediction, with commas.")
    ] = None,
) -> None:
    """Classify a file, and print predictions as JSON Lines in input order."""
    from emostream.classifier import Classifier

    if (file is None) == (text is None):
        raise EmostreamError("give either a file or --text")
    settings = settings_from(context)
    classifier = Classifier.from_settings(settings)
    with reading_files(settings) as files:
        posts = files.read(file, _numbered_post) if file else [_numbered_post({"text": text}, 1)]
        for batch in Batches(posts, lambda post: len(post.text)):
            predictions = classifier.classify(batch)
            if not settings.include_text:
                for prediction in predictions:
                    prediction.text = None
            print_records(predictions)


def _numbered_post(values: Values, line: int) -> Post:
    post = to_post(values)
    post.id = post.id or str(line)
    return post
