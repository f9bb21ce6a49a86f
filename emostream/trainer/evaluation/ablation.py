"""The paper's seven experiments (its table 4), on an encoder small enough to rerun them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from emostream.classifier import Classifier
from emostream.trainer.data.labelled import Labelled
from emostream.trainer.evaluation.scoring import evaluate_model
from emostream.trainer.job import Job
from emostream.trainer.presets import train_once
from emostream.trainer.recipes import FAST, EncoderRecipe, with_changes

_BARE = (
    "schedule.epochs=1",
    "schedule.augmentation=0",
    "balance=0",
    "cut.members=1",
    "cut.attention=false",
    "normalizer.slang=false",
    "normalizer.symbols=false",
    "normalizer.variants=false",
)
# Each step keeps the changes before it.
STEPS = (
    ("Encoder alone", ()),
    ("+ 8-head attention", ("cut.attention=true",)),
    ("+ DES over four members", ("cut.members=4",)),
    ("+ ASEM", ("normalizer.slang=true",)),
    ("+ emoji conversion", ("normalizer.symbols=true",)),
    ("+ TVNR", ("normalizer.variants=true", f"schedule.augmentation={FAST.schedule.augmentation}")),
    ("+ weighted balanced sampling", (f"balance={FAST.balance}",)),
)


def step_recipes(changes: Sequence[str]) -> list[EncoderRecipe]:
    recipes = [with_changes(FAST, [*_BARE, *changes])]
    for _, step in STEPS[1:]:
        recipes.append(with_changes(recipes[-1], step))
    return recipes


def ablation_table(job: Job, test: Sequence[Labelled], changes: Sequence[str]) -> Iterator[str]:
    """Markdown, a line as each step ends. Finished steps in `job.out` are not trained again."""
    yield "| Step | Dev micro F1 | Dev macro F1 | Accuracy | Micro F1 | Macro F1 | Oracle |"
    yield "| --- " * 7 + "|"
    for number, ((name, _), recipe) in enumerate(zip(STEPS, step_recipes(changes), strict=True), 1):
        bundle = train_once(recipe, replace(job, out=job.out / f"step-{number}"))
        report = evaluate_model(Classifier(bundle, job.device, job.threads), test)
        dev = bundle.manifest.provenance["dev_scores"]
        oracle = report.get("references", {}).get("oracle_upper_bound", {}).get("micro_f1")
        figures = [dev["micro_f1"], dev["macro_f1"], report["accuracy"], report["micro_f1"]]
        cells = [f"{100 * x:.1f}" if x else "" for x in (*figures, report["macro_f1"], oracle)]
        yield f"| {number}. {name} | {' | '.join(cells)} |"
