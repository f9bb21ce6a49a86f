"""Gradient descent for every torch model: progress, early stopping and checkpoints."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from emostream.arrays import BoolArray, FloatArray, IntArray
from emostream.models.network import Network
from emostream.models.windows import window_signs
from emostream.trainer.data.augmentation import augment
from emostream.trainer.data.sampling import draw, similar_length_batches

CHECKPOINT_SECONDS = 180
WARM_UP_SHARE = 0.06
_VECTOR_MAP = "vector_map"

PostWindows = list[list[int]]
"""The token ids of each window of one post."""


@dataclass(frozen=True)
class Schedule:
    epochs: float
    learning_rate: float
    head_learning_rate: float
    """For the parts that no pretraining has shaped."""
    batch_size: int = 32
    patience: int = 2
    augmentation: float = 0.0
    train_words: bool = False
    train_trunk: bool = True
    frozen_layers: int = 0
    """The trunk's lowest layers, which stay as they were pretrained."""
    seed: int = 0


@dataclass(frozen=True)
class Examples:
    """Posts with what to learn from them. A NaN target is unknown, and teaches nothing."""

    words: list[list[str]]
    targets: FloatArray
    """By post and output; or by post, member and output, where members learn different things."""
    weights: FloatArray
    """How often each post is drawn in a pass."""
    parts: BoolArray
    """Which members learn from each post."""
    vectors: FloatArray | None = None
    """A teacher's pooled vectors, which a linear map of the trunk's should match; NaN if none."""

    @staticmethod
    def plain(words: list[list[str]], targets: FloatArray) -> "Examples":
        """Every post once, for one member."""
        return Examples(words, targets, np.ones(len(words)), np.ones((len(words), 1), bool))


@dataclass(frozen=True)
class Objective:
    output_weights: FloatArray
    """By output, or by member and output."""
    exclusive: bool = False
    """One label per post: softmax cross-entropy in place of a sigmoid for each label."""
    positive_weights: FloatArray | None = None
    signs: FloatArray | None = None
    """-1 for the outputs that take their lowest logit over a post's windows, not the highest."""
    vector_weight: float = 0.0

    @staticmethod
    def of(
        labels: Sequence[str], fine: Sequence[str], fine_weight: float = 0.5, *, exclusive: bool
    ) -> "Objective":
        weights = np.append(np.ones(len(labels)), np.full(len(fine), fine_weight))
        return Objective(weights, exclusive, signs=window_signs([*labels, *fine]))

    def losses(self, logits: Tensor, targets: Tensor, members: list[int]) -> Tensor:
        """By post and listed member."""
        targets = targets[:, None] if targets.dim() == 2 else targets[:, members]
        weights = logits.new_tensor(self.output_weights)
        weights = (weights if weights.dim() == 1 else weights[members]) * ~targets.isnan()
        targets = targets.nan_to_num().expand_as(logits)
        boost = None if self.positive_weights is None else logits.new_tensor(self.positive_weights)
        if self.exclusive:
            return -(targets * logits.log_softmax(-1) * (1 if boost is None else boost)).sum(-1)
        losses = functional.binary_cross_entropy_with_logits(
            logits, targets, reduction="none", pos_weight=boost
        )
        return (losses * weights).sum(-1)


@dataclass
class _Progress:
    step: int = 0
    best_loss: float = math.inf
    best_state: dict[str, Tensor] = field(default_factory=dict)
    passes_without_gain: int = 0
    finished: bool = False


@dataclass(frozen=True)
class Fitter:
    network: Network
    encode: Callable[[list[str]], PostWindows]
    objective: Objective
    schedule: Schedule
    device: torch.device
    checkpoints: Path | None = None

    def fit(self, train: Examples, dev: Examples | None = None) -> None:
        """Members that share trainable layers learn together; otherwise one after another.

        It keeps the weights of the pass with the lowest loss on `dev`, or else the last ones.
        """
        members = list(range(len(self.network.members)))
        if train.vectors is not None:
            sizes = self.network.words.embedding_dim, train.vectors.shape[1]
            self.network.add_module(_VECTOR_MAP, vector_map := nn.Linear(*sizes))
            nn.init.zeros_(vector_map.weight)  # A random map would pull the trunk at random.
        for group in [members] if self.schedule.train_trunk else [[m] for m in members]:
            self.fit_members(group, train, dev)
        if train.vectors is not None:
            delattr(self.network, _VECTOR_MAP)
        self.network.cpu().eval()

    def fit_members(self, members: list[int], train: Examples, dev: Examples | None) -> None:
        name = "".join(f"m{member}" for member in members)
        torch.manual_seed(self.schedule.seed + members[0])
        parameters = self._unfreeze(members)
        optimizer = self._optimizer(parameters)
        checkpoint = self.checkpoints / f"{name}.pt" if self.checkpoints else None
        progress = self._resume(checkpoint, optimizer)
        weights = train.weights * train.parts[:, members].any(1)
        steps_per_pass = math.ceil(weights.sum() / self.schedule.batch_size)
        steps = max(1, round(steps_per_pass * self.schedule.epochs))
        batches = self._batches(train, weights, members[0], progress.step, steps_per_pass)
        saved_at = time.monotonic()
        with tqdm(desc=name, total=steps, initial=progress.step, mininterval=2) as bar:
            while not progress.finished:
                self._learn(optimizer, *next(batches), train, members, progress.step / steps, steps)
                progress.step += 1
                bar.update()
                if progress.step == steps or (dev and progress.step % steps_per_pass == 0):
                    loss = self._dev_loss(dev, members) if dev else 0.0
                    bar.set_postfix({"dev_loss": f"{loss:.4f}"} if dev else {})
                    self._judge(progress, loss, parameters, is_last=progress.step == steps)
                is_due = progress.finished or time.monotonic() - saved_at > CHECKPOINT_SECONDS
                if checkpoint and is_due:
                    _save(checkpoint, progress, parameters, optimizer)
                    saved_at = time.monotonic()
        self.network.load_state_dict(progress.best_state, strict=False)
        self.network.zero_grad()

    def _unfreeze(self, members: list[int]) -> dict[str, Tensor]:
        schedule = self.schedule
        frozen = [f"members.{m}." for m in range(len(self.network.members)) if m not in members]
        if not schedule.train_trunk:
            frozen += ["words.", "trunk."]
        if not schedule.train_words:
            frozen += ["words."]
        if schedule.frozen_layers:
            frozen += ["trunk.positions", "trunk.norm."]
            frozen += [f"trunk.layers.{layer}." for layer in range(schedule.frozen_layers)]
        for name, parameter in self.network.to(self.device).named_parameters():
            parameter.requires_grad_(not name.startswith(tuple(frozen)))
        return {name: p for name, p in self.network.named_parameters() if p.requires_grad}

    def _optimizer(self, parameters: dict[str, Tensor]) -> torch.optim.Optimizer:
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for name, parameter in parameters.items():
            is_head = name.startswith(("members.", _VECTOR_MAP)) and ".layers." not in name
            rate = self.schedule.head_learning_rate if is_head else self.schedule.learning_rate
            decay = 0.01 if parameter.dim() > 1 and name != "words.weight" else 0.0
            groups.setdefault((rate, decay), []).append(parameter)
        return torch.optim.AdamW(
            [{"params": p, "peak": rate, "weight_decay": d} for (rate, d), p in groups.items()],
            betas=(0.9, 0.99),
            fused=True,
        )

    def _resume(self, checkpoint: Path | None, optimizer: torch.optim.Optimizer) -> _Progress:
        if not (checkpoint and checkpoint.exists()):
            return _Progress()
        saved = torch.load(checkpoint, self.device, weights_only=True)
        if "optimizer" in saved:
            self.network.load_state_dict(saved["state"], strict=False)
            optimizer.load_state_dict(saved["optimizer"])
        return _Progress(**saved["progress"])

    def _batches(
        self, train: Examples, weights: FloatArray, stream: int, step: int, steps_per_pass: int
    ) -> Iterator[tuple[IntArray, list[PostWindows]]]:
        """Each pass has its own seed, so a resumed run sees the batches that it would have."""
        size, rate = self.schedule.batch_size, self.schedule.augmentation
        epoch, skip = divmod(step, steps_per_pass)
        while True:
            rng = np.random.default_rng([self.schedule.seed, stream, epoch])
            drawn = draw(weights, rng)
            posts = np.resize(drawn if len(drawn) else weights.argmax(), steps_per_pass * size)
            ids = [self.encode(augment(train.words[post], rate, rng)) for post in posts]
            for batch in similar_length_batches(_lengths(ids), size, rng)[skip:]:
                yield posts[batch], [ids[at] for at in batch]
            epoch, skip = epoch + 1, 0

    def _learn(
        self,
        optimizer: torch.optim.Optimizer,
        posts: IntArray,
        ids: list[PostWindows],
        train: Examples,
        members: list[int],
        done: float,
        steps: int,
    ) -> None:
        pace = min((done + 1 / steps) / WARM_UP_SHARE, (1 - done) / (1 - WARM_UP_SHARE), 1)
        for group in optimizer.param_groups:
            group["lr"] = group["peak"] * pace
        self.network.train()
        taught = torch.from_numpy(train.parts[posts][:, members]).to(self.device)
        losses = self._losses(ids, train, posts, members)
        ((losses * taught).sum() / taught.sum()).backward()
        trained = [p for group in optimizer.param_groups for p in group["params"]]
        torch.nn.utils.clip_grad_norm_(trained, 5.0, foreach=True)
        optimizer.step()
        optimizer.zero_grad()

    def _losses(
        self, ids: list[PostWindows], examples: Examples, posts: IntArray, members: list[int]
    ) -> Tensor:
        """By post and listed member. A long post is scored over all its windows, as in serving."""
        windows = [window for post in ids for window in post]
        with mixed_precision(self.device):
            logits, vectors = self.network(*padded(windows, self.device), members)
        logits, vectors = logits.float(), vectors.float()
        if len(windows) > len(ids):
            counts = list(map(len, ids))
            signs = 1 if self.objective.signs is None else logits.new_tensor(self.objective.signs)
            logits = torch.stack([post.amax(0) for post in (logits * signs).split(counts)]) * signs
            vectors = torch.stack([post.mean(0) for post in vectors.split(counts)])
        losses = self.objective.losses(logits, logits.new_tensor(examples.targets[posts]), members)
        if examples.vectors is None:
            return losses
        wanted = logits.new_tensor(examples.vectors[posts])
        mapped = self.network.get_submodule(_VECTOR_MAP)(vectors)
        gaps = (mapped - wanted.nan_to_num()).square().mean(1) * ~wanted[:, 0].isnan()
        return losses + self.objective.vector_weight * gaps[:, None]

    @torch.no_grad()
    def _dev_loss(self, dev: Examples, members: list[int]) -> float:
        self.network.eval()
        ids = [self.encode(words) for words in dev.words]
        batches = similar_length_batches(_lengths(ids), 64, np.random.default_rng(0))
        total = sum(
            float(self._losses([ids[at] for at in batch], dev, batch, members).sum())
            for batch in batches
        )
        return total / len(ids) / len(members)

    def _judge(
        self, progress: _Progress, loss: float, parameters: dict[str, Tensor], *, is_last: bool
    ) -> None:
        progress.passes_without_gain += 1
        if loss < progress.best_loss:
            progress.best_loss, progress.passes_without_gain = loss, 0
            progress.best_state = {name: p.detach().clone() for name, p in parameters.items()}
        progress.finished = is_last or progress.passes_without_gain >= self.schedule.patience


def _lengths(ids: list[PostWindows]) -> IntArray:
    return np.array([sum(map(len, post)) for post in ids])


def _save(
    path: Path, progress: _Progress, state: dict[str, Tensor], optimizer: torch.optim.Optimizer
) -> None:
    unfinished = {} if progress.finished else {"state": state, "optimizer": optimizer.state_dict()}
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save({"progress": vars(progress), **unfinished}, path.with_suffix(".partial"))
    path.with_suffix(".partial").replace(path)


def padded(ids: list[list[int]], device: torch.device) -> tuple[Tensor, Tensor | None]:
    longest = max(map(len, ids))
    tokens = torch.tensor([row + [0] * (longest - len(row)) for row in ids], device=device)
    lengths = torch.tensor(list(map(len, ids)), device=device)
    is_even = min(map(len, ids)) == longest
    return tokens, None if is_even else torch.arange(longest, device=device) < lengths[:, None]


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it: emulated, it is slower than float32."""
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=is_native)
