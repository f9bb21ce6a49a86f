"""The presets of `emostream train`. Every field can be changed with `--set`."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, TypeVar

import orjson
from pydantic import TypeAdapter, ValidationError

from emostream.errors import EmostreamError
from emostream.labels import Reading
from emostream.models.bundle import Reach
from emostream.models.des import Selection
from emostream.text.language import LANGUAGES
from emostream.text.normalizer import NormalizerSettings
from emostream.trainer.baselines.frog_leaping import Leaping
from emostream.trainer.encoders.narrowing import Narrowing
from emostream.trainer.encoders.pretrained import Cut
from emostream.trainer.fitting import Schedule

AnyRecipe = TypeVar("AnyRecipe")
LETTERS_ONLY = NormalizerSettings(slang=False, variants=False, symbols=False, letters_only=True)
ONE_MEMBER = Selection(keep=1, length_bands=1, ambiguity_bands=1, meta_weights=False)


@dataclass(frozen=True)
class EncoderRecipe:
    encoder: str
    cut: Cut
    schedule: Schedule
    narrowing: Narrowing | None = None
    normalizer: NormalizerSettings = field(default_factory=NormalizerSettings)
    reach: Reach = field(default_factory=Reach)
    selection: Selection = field(default_factory=Selection)
    folds_each: int = 3
    """The data has one fold per member, and each member learns from this many."""
    balance: float = 0.15
    """The power of weighted balanced sampling: 0 is off, and 1 makes labels equally common."""
    class_weights: bool = False
    fine_weight: float = 0.5
    everyday_weight: float = 2.0
    """With two readings, how much an everyday label weighs in the loss against a GoEmotions one."""
    teacher_share: dict[Reading, float] = field(
        default_factory=lambda: {"everyday": 0.4, "goemotions": 0.7}, hash=False
    )
    """With teachers, how much of a labelled post's target is their opinion."""
    vector_weight: float = 0.0
    """How hard the trunk is pulled toward the first teacher's pooled vector."""
    unlabelled_weight: float = 0.5
    remixes: float = 2.0
    """With a teacher, how many remixed posts it labels for each training post."""
    stopping_posts: int = 10_000
    """How many dev posts early stopping reads after each pass."""
    languages: tuple[str, ...] | None = None
    """Those that the model reads. None: English if the data is, or else any."""
    vocabulary: int | None = None
    """How many pieces of a SentencePiece vocabulary to keep."""
    streamlined: bool = False
    """RMS norms, and no end token: a tenth faster, for some more training."""
    word_bits: Literal[4, 8] = 8
    weight_bits: Literal[8, 16] = 16


@dataclass(frozen=True)
class RecurrentRecipe:
    cell: Literal["lstm", "gru"]
    vectors: str | None = None
    """A file, or a gensim name. They stay frozen. Without them, embeddings are trained."""
    subwords: bool = False
    width: int = 100
    """Of trained embeddings."""
    hidden: int = 128
    dropout: float = 0.5
    tokens: int = 50
    class_weights: bool = True
    schedule: Schedule = field(default_factory=lambda: Schedule(5, 1e-3, 1e-3, batch_size=64))


@dataclass(frozen=True)
class ElmRecipe:
    width: int = 100
    """Of the Word2Vec vectors."""
    hidden: int = 1000
    frog_leaping: bool = True
    leaping: Leaping = field(default_factory=Leaping)
    seed: int = 0


Recipe = EncoderRecipe | RecurrentRecipe | ElmRecipe

FAST = EncoderRecipe(
    encoder="sentence-transformers/all-MiniLM-L6-v2",
    cut=Cut(layers=4, cser_width=64),
    narrowing=Narrowing(heads=4, feed_forward=512),
    schedule=Schedule(3, 5e-4, 1e-3, batch_size=64, augmentation=0.1),
    folds_each=2,
)
TEACHER = EncoderRecipe(
    encoder="sentence-transformers/paraphrase-multilingual-mpnet-base-v2",
    cut=Cut(members=1, cser_width=0, attention=False),
    schedule=Schedule(2, 5e-5, 3e-4, frozen_layers=3),
    selection=ONE_MEMBER,
    balance=0.3,
    stopping_posts=500,
)
ENGLISH = replace(
    FAST,
    schedule=Schedule(4, 4e-4, 1e-3, batch_size=96, augmentation=0.05, train_words=True),
    selection=Selection(floor=0.7),
    folds_each=3,
    balance=0.3,
    fine_weight=0.4,
    vector_weight=1.5,
    unlabelled_weight=1.0,
    remixes=0.3,
    stopping_posts=2000,
    languages=("en",),
    streamlined=True,
    weight_bits=8,
)
MULTILINGUAL = replace(
    ENGLISH,
    encoder="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    cut=Cut(cser_width=64),
    narrowing=Narrowing(heads=5, feed_forward=576),
    schedule=Schedule(2.5, 3e-4, 1e-3, batch_size=96),
    fine_weight=0.25,
    vector_weight=3.0,
    remixes=0.0,
    languages=LANGUAGES,
    streamlined=False,
    vocabulary=72_000,
    word_bits=4,
)
PAPER = EncoderRecipe(
    encoder="FacebookAI/roberta-base",
    cut=Cut(shared_layers=0, cser_width=256),
    schedule=Schedule(1.4, 4e-5, 3e-4, augmentation=0.1, train_trunk=False),
    stopping_posts=1000,
)
BERT = EncoderRecipe(
    encoder="google-bert/bert-base-uncased",
    cut=Cut(members=1, cser_width=0, attention=False, dropout=0.1),
    schedule=Schedule(5, 5e-5, 5e-5, batch_size=16, train_words=True),
    normalizer=LETTERS_ONLY,
    reach=Reach(window=48, limit=48),
    selection=ONE_MEMBER,
    balance=0.0,
    class_weights=True,
)
PRESETS: dict[str, Recipe] = {
    "fast": FAST,
    "teacher": TEACHER,
    "english": ENGLISH,
    "multilingual": MULTILINGUAL,
    "paper": PAPER,
    "bilstm-glove": RecurrentRecipe("lstm", "glove-wiki-gigaword-100"),
    "bilstm-fasttext": RecurrentRecipe("lstm", "fasttext-wiki-news-subwords-300", subwords=True),
    "bigru": RecurrentRecipe("gru"),
    "bert": BERT,
    "elm": ElmRecipe(),
}


def with_changes(recipe: AnyRecipe, changes: Iterable[str]) -> AnyRecipe:
    """Applies changes such as `schedule.epochs=2`."""
    values: dict[str, Any] = asdict(recipe)  # type: ignore[call-overload]
    for change in changes:
        path, _, typed = change.partition("=")
        *sections, name = path.split(".")
        section = values
        for step in sections:
            section = section.get(step) if isinstance(section.get(step), dict) else {}  # type: ignore[assignment]
        if name not in section:
            raise EmostreamError(f"this preset has no {path}; it has: {', '.join(_paths(values))}")
        try:
            section[name] = orjson.loads(typed)
        except orjson.JSONDecodeError:
            section[name] = typed
    try:
        return TypeAdapter(type(recipe)).validate_python(values)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        raise EmostreamError(f"bad value for {where}: {problem['msg']}") from None


def _paths(values: dict[str, Any]) -> list[str]:
    return [
        path
        for name, value in values.items()
        for path in ([f"{name}.{p}" for p in _paths(value)] if isinstance(value, dict) else [name])
    ]
