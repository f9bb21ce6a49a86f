"""The command that scores a model."""

from pathlib import Path
from typing import Annotated

import typer

from emostream.cli import options
from emostream.cli.options import reading_files, settings_from
from emostream.errors import needs_extra
from emostream.records import to_json


def evaluate(
    context: typer.Context,
    file: options.InputFile,
    model: options.Model = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
    against: Annotated[Path | None, typer.Option(help="Another model, for a paired test.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Save the confusion plot here.")] = None,
    reading: options.Reading = None,
    device: options.Device = None,
    threads: options.Threads = None,
    text_field: options.Field = None,
    labels_field: options.Field = None,
) -> None:
    """Score a model on a labelled file."""
    from emostream.classifier import Classifier
    from emostream.trainer.data import read_labelled
    from emostream.trainer.evaluation import evaluate_model
    from emostream.trainer.printing import print_evaluation

    if plot:
        with needs_extra("train", "--plot"):
            from emostream.trainer.plots import save_confusion
    settings = settings_from(context)
    classifier = Classifier.from_settings(settings)
    rival = (
        Classifier.load(against, device=settings.device, threads=settings.threads)
        if against
        else None
    )
    with reading_files(settings) as files:
        report = evaluate_model(classifier, read_labelled(files, file, classifier.labels), rival)
        if json:
            print(to_json(report).decode())
        else:
            print_evaluation(report)
        if plot:
            save_confusion(report["confusion"], classifier.labels, plot)
