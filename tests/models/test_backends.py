"""The torch back end against ONNX. With a GPU it runs there, in half precision."""

import numpy as np
import pytest
import torch

from emostream import Classifier, EmostreamError
from emostream.models.torch_backend import TorchBackend
from tests.support.posts import posts

TEXTS = [post["text"] * (1 + number % 9) for number, post in enumerate(posts(150))]
TEXTS += [
    "tengo mucho miedo",
    "очень грустно, мы потеряли всё",
    "地震が続いていて本当に怖い。" * 12,
]


@pytest.fixture
def on_torch(classifier):
    twin = Classifier(classifier.bundle)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    for ensemble in twin.ensembles:
        backend = TorchBackend.load(ensemble.bundle.folder, ensemble.blueprint.architecture, device)
        ensemble.pool = ensemble.pool.with_backend(backend)
    return twin


def scores(classifier):
    return np.array([list(prediction.scores.values()) for prediction in classifier.classify(TEXTS)])


def test_both_back_ends_agree(classifier, on_torch):
    gaps = np.abs(scores(classifier) - scores(on_torch))
    assert gaps.mean() < 0.01 and gaps.max() < 0.15


def test_running_out_of_memory_splits_the_batch(on_torch):
    wanted, refused = scores(on_torch), []

    def small_memory(_, inputs):
        if inputs[0].numel() > 600:
            refused.append(inputs[0].shape)
            raise torch.OutOfMemoryError

    on_torch.pool.backend.network.words.register_forward_pre_hook(small_memory)
    np.testing.assert_allclose(scores(on_torch), wanted, atol=0.005)
    assert refused


def test_cuda_without_a_gpu_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(EmostreamError, match="no GPU"):
        Classifier.load(device="cuda").classify(["so scared"])
