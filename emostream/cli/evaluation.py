"""The command that scores a model."""

from pathlib import Path
from typing import Annotated

import typer

from emostream.cli import options
from emostream.cli.options import reading_files, settings_from
from emostream.errors import EmostreamError, needs_extra
from emostream.records import to_json


def evaluate(
    context: typer.Context,
    file: options.InputFile,
    model: options.Model = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
    against: Annotated[Path | None, typer.Option(help="Another model, for a paired test.")] = None,
    feedback: Annotated[
        Path | None, typer.Option(help="Labelled posts to learn: scores before and after.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Save the confusion plot here.")] = None,
    reading: options.Reading = None,
    device: options.Device = None,
    threads: options.Threads = None,
    text_field: options.Field = None,
    labels_field: options.Field = None,
) -> None:
    """Score a model on a labelled file."""
    from emostream.classifier import Classifier
    from emostream.tools.sending import read_feedback_file
    from emostream.trainer.data.labelled import read_labelled
    from emostream.trainer.evaluation.printing import print_evaluation
    from emostream.trainer.evaluation.scoring import evaluate_feedback, evaluate_model

    if plot:
        with needs_extra("train", "--plot"):
            from emostream.trainer.evaluation.plots import save_confusion
    settings = settings_from(context)
    classifier = Classifier.from_settings(settings)
    other = None
    if against:
        other = Classifier.from_settings(settings.model_copy(update={"model": against}))
    labels = classifier.labels
    with reading_files(settings) as files:
        posts = read_labelled(files, file, labels)
        if feedback:
            records = read_feedback_file(files, feedback, labels)
            if not records:
                raise EmostreamError(f"{feedback} holds no labelled posts")
            report = evaluate_feedback(classifier, posts, records, other)
        else:
            report = evaluate_model(classifier, posts, other)
        if json:
            print(to_json(report).decode())
        else:
            print_evaluation(report)
        if plot:
            save_confusion(report["confusion"], labels, plot)
