"""Commands that train models."""

from pathlib import Path
from typing import Annotated, get_args

import typer

from emostream.cli import options
from emostream.cli.options import reading_files, say, settings_from
from emostream.errors import EmostreamError, needs_extra
from emostream.labels import Reading

TrainFile = Annotated[Path, typer.Option("--train", help="Labelled posts to learn from.")]
DevFile = Annotated[Path, typer.Option("--dev", help="Labelled posts to choose on.")]
_FILES_HELP = "FILE or READING=FILE; may be repeated."
Encoder = Annotated[
    str | None,
    typer.Option(help="A BERT or RoBERTa: hub name or folder. Or a model to train on from."),
]
Changes = Annotated[
    list[str] | None, typer.Option("--set", help="Change the preset, as in schedule.epochs=2.")
]


def train(
    context: typer.Context,
    train_files: Annotated[
        list[str], typer.Option("--train", help=f"Labelled posts to learn from. {_FILES_HELP}")
    ],
    dev_files: Annotated[
        list[str], typer.Option("--dev", help=f"Labelled posts to choose on. {_FILES_HELP}")
    ],
    out: Annotated[Path, typer.Option(help="The new model's folder.")],
    preset: Annotated[
        str,
        typer.Option(help="fast, paper, bert, bigru, elm or another: see docs/training.md."),
    ] = "fast",
    encoder: Encoder = None,
    vectors: Annotated[
        str | None, typer.Option(help="Word vectors: a file or gensim name.")
    ] = None,
    epochs: Annotated[float | None, typer.Option(help="The most passes over the data.")] = None,
    changes: Changes = None,
    grid: Annotated[
        list[str] | None, typer.Option(help="Try each value, as in hidden=64,128; keep the best.")
    ] = None,
    teacher: Annotated[
        list[Path] | None, typer.Option(help="A model to distil from; several are averaged.")
    ] = None,
    unlabelled: Annotated[
        list[Path] | None, typer.Option(help="Posts for the teacher to label; may be repeated.")
    ] = None,
    device: options.Device = None,
    threads: options.Threads = None,
    text_field: options.Field = None,
    labels_field: options.Field = None,
) -> None:
    """Train one model. Run the same command again to resume it."""
    with needs_extra("train", "emostream train"):
        from emostream.models.bundle import Bundle
        from emostream.trainer.data.labelled import (
            label_set,
            masking_absent_labels,
            read_labelled,
            unlabelled_post,
        )
        from emostream.trainer.job import Job
        from emostream.trainer.presets import preset_named, search_grid

    if unlabelled and not teacher:
        raise EmostreamError("--unlabelled needs --teacher")
    settings = settings_from(context)
    shortcuts = {"encoder": encoder, "vectors": vectors, "schedule.epochs": epochs}
    changes = [f"{k}={v}" for k, v in shortcuts.items() if v is not None] + (changes or [])
    recipe = preset_named(preset, changes)
    with reading_files(settings) as files:
        sets = [
            read_labelled(files, path, None, reading) for reading, path in map(_split, train_files)
        ]
        labels = label_set([post for posts in sets for post in posts])
        posts = [post for posts in sets for post in masking_absent_labels(posts, labels)]
        dev = [
            post
            for reading, path in map(_split, dev_files)
            for post in read_labelled(files, path, labels.labels, reading)
        ]
        more = [post for path in unlabelled or [] for post in files.read(path, unlabelled_post)]
        teachers = [Bundle.open(folder) for folder in teacher or []]
        job = Job(posts, dev, labels, out, settings.device, settings.threads, teachers, more)
        if len(job.readings) > 1 and (
            lacking := set(job.readings) - {post.reading for post in dev}
        ):
            raise EmostreamError(f"the reading {lacking.pop()} needs a --dev file too")
        manifest = search_grid(recipe, grid or [], job, say).manifest
        say(f"wrote model {manifest.version} to {out}; on dev: {manifest.provenance['dev_scores']}")


def ablate(
    context: typer.Context,
    train_file: TrainFile,
    dev_file: DevFile,
    test_file: Annotated[Path, typer.Option("--test", help="Labelled posts to report on.")],
    out: Annotated[Path, typer.Option(help="A folder for the seven models.")],
    changes: Changes = None,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Rerun the paper's seven-step ablation on a small encoder, and print it as Markdown."""
    with needs_extra("train", "emostream ablate"):
        from emostream.trainer.data.labelled import label_set, read_labelled
        from emostream.trainer.evaluation.ablation import ablation_table
        from emostream.trainer.job import Job

    settings = settings_from(context)
    with reading_files(settings) as files:
        posts = read_labelled(files, train_file)
        labels = label_set(posts)
        dev, test = (read_labelled(files, path, labels.labels) for path in (dev_file, test_file))
        job = Job(posts, dev, labels, out, settings.device, settings.threads)
        for line in ablation_table(job, test, changes or []):
            print(line, flush=True)


def _split(argument: str) -> tuple[Reading | None, Path]:
    """`goemotions=a.csv` names its reading, and `a.csv` does not."""
    name, _, path = argument.partition("=")
    for reading in get_args(Reading):
        if name == reading and path:
            return reading, Path(path)
    return None, Path(argument)
