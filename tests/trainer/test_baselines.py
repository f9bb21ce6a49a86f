import numpy as np
import pytest
from gensim.models import FastText
from gensim.models.fasttext import save_facebook_model

from emostream import EmostreamError
from emostream.models.baselines import sentiment
from emostream.models.baselines.lexicon import Lexicon
from emostream.models.words import WordTable
from emostream.trainer.baselines.frog_leaping import Leaping, leap_frogs
from emostream.trainer.baselines.vectors import load_vectors
from emostream.trainer.data.labelled import Labelled
from emostream.trainer.presets import preset_named, search_grid, train_model
from tests.conftest import required
from tests.support.servers import MissingProgram
from tests.trainer.test_training import QUICK, accuracy, job_for, labelled


@pytest.fixture(scope="module")
def vectors(tmp_path_factory):
    """Stand-in vectors in each format that users have."""
    folder = tmp_path_factory.mktemp("vectors")
    posts = [post.text.lower().split()[:-1] for post in labelled(400, 0)]
    model = FastText(
        posts, vector_size=24, min_count=1, bucket=2000, epochs=30, sample=0, sg=1, workers=1
    )
    save_facebook_model(model, str(folder / "fasttext.bin"))
    model.wv.save_word2vec_format(folder / "glove.txt.gz", write_header=False)
    model.wv.save_word2vec_format(folder / "fasttext.vec")
    model.wv.save_word2vec_format(folder / "word2vec.bin", binary=True)
    return folder


@pytest.fixture
def lexicons():
    def load():
        try:
            sentiment.analyse(["good"])
        except EmostreamError as error:
            raise MissingProgram(f"{error}; `make lexicons` does that") from None

    required(load)


def test_every_format_of_vectors_loads_alike(vectors):
    loaded = [load_vectors(str(file))["river"] for file in vectors.iterdir()]
    np.testing.assert_allclose(loaded, [loaded[0]] * 4, atol=1e-5)


def test_the_glove_bilstm_keeps_its_vectors_frozen(vectors, tmp_path):
    recipe = preset_named("bilstm-glove", [f"vectors={vectors / 'glove.txt.gz'}", *QUICK])
    bundle = train_model(recipe, job_for(tmp_path))
    assert accuracy(bundle) > 0.8
    [stored] = Lexicon.load(bundle.folder).vectors(["river"], WordTable.load(bundle.folder))
    np.testing.assert_allclose(stored, load_vectors(recipe.vectors)["river"], atol=0.01)


def test_the_fasttext_bilstm_composes_a_word_that_it_never_saw(vectors, tmp_path):
    recipe = preset_named("bilstm-fasttext", [f"vectors={vectors / 'fasttext.bin'}", *QUICK])
    folder = train_model(recipe, job_for(tmp_path)).folder
    known, typo = Lexicon.load(folder).vectors(["terrified", "terrifiedd"], WordTable.load(folder))
    assert known @ typo / np.linalg.norm(known) / np.linalg.norm(typo) > 0.9


def test_grid_search_keeps_the_best_bigru_on_multilabel_data(tmp_path):
    train = [*labelled(350, 0), Labelled("I love it but I am afraid", ("joy", "fear"))]
    said = []
    recipe = preset_named("bigru", QUICK)
    bundle = search_grid(recipe, ["hidden=1,32"], job_for(tmp_path, train), said.append)
    assert bundle.manifest.provenance["recipe"]["hidden"] == 32 and len(said) == 2
    assert not bundle.manifest.blueprint.exclusive
    assert accuracy(bundle) > 0.8


def test_the_elm_learns(tmp_path, lexicons):
    recipe = preset_named("elm", ["hidden=150", "leaping.evaluations=16"])
    assert accuracy(train_model(recipe, job_for(tmp_path))) > 0.8


def test_the_three_hedges_change_an_opinions_score(lexicons):
    def positive(text):
        return sentiment.analyse(text.split()).sentiment[0]

    plain = positive("she is happy")
    assert 0 < plain < 1
    assert positive("she is not happy") == pytest.approx(1 - plain)
    assert positive("she is extremely happy") == pytest.approx(plain**2)
    assert positive("she is somewhat happy") == pytest.approx(plain**0.5)
    assert sentiment.analyse("The dogs were barking !".split()).lemmas == ["dog", "bark"]


@pytest.mark.parametrize(
    ("error", "rules", "reason"),
    [
        (
            lambda x: ((x - 0.3) ** 2).sum(),
            Leaping(evaluations=900, stale_shuffles=99),
            "good_enough",
        ),
        (lambda x: 1 + x.sum(), Leaping(evaluations=25, stale_shuffles=99), "evaluations"),
        (lambda x: 1, Leaping(evaluations=900), "stale"),
    ],
)
def test_frog_leaping_stops_by_each_rule(error, rules, reason):
    tried = []
    start = np.ones(3)
    found = leap_frogs(
        lambda x: tried.append(x) or error(x), start, rules, np.random.default_rng(0)
    )
    assert found.stopped_by == reason
    assert len(tried) <= rules.evaluations and found.error <= error(start)
