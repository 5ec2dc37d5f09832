"""The head as torch trains it. `reading/head.py` runs the same sums in NumPy."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from examples import WRONG, Example
from uncertainty_guard.reading.features import Features

STATUSES = "SCUND"
_PARTS = ("states", "marks", "summary", "counts")


@dataclass(frozen=True)
class Lesson:
    example: Example
    features: Features
    wrong_tokens: np.ndarray
    """For each token 1 or 0, or -1 where it is not known."""


@dataclass(frozen=True)
class Recipe:
    width: int = 48
    epochs: int = 4
    rate: float = 3e-3
    states_rate: float = 6e-4
    decay: float = 1.0
    dropout: float = 0.1
    token_loss: float = 3.0
    batch: int = 32
    group_prior: float = 2.0


class Network(nn.Module):
    def __init__(self, lessons: Sequence[Lesson], recipe: Recipe, inference: np.ndarray) -> None:
        """`inference` gives the frozen model's own three logits from a summary, and has a bias."""
        super().__init__()
        self.recipe, width = recipe, recipe.width
        self.centres, self.spreads = {}, {}
        for part in _PARTS:
            rows = np.vstack([getattr(one.features, part) for one in lessons[:600]], dtype="f")
            self.centres[part] = torch.tensor(rows.mean(0))
            self.spreads[part] = torch.tensor(rows.std(0) + 0.05)
            self.add_module(part, nn.Linear(rows.shape[1], width))
        for part in (self.states, self.summary):
            part.weight.data *= 0.2
        self.token = nn.Linear(width, 1)
        self.pooled = nn.Linear(2 * width + 2, width)
        self.out = nn.Linear(width + 2, 6)
        # Each set has its own share of wrong claims, which the rest should not learn from style.
        self.sets = sorted({one.example.set for one in lessons})
        self.priors = nn.Parameter(torch.zeros(len(self.sets)))
        # So has each document, and each annotator.
        self.groups = {name: n for n, name in enumerate(sorted({_group(one) for one in lessons}))}
        self.group_priors = nn.Parameter(torch.zeros(len(self.groups)))
        # The frozen model's own verdict goes straight to the output, which keeps what it knew.
        self.inference = torch.tensor(inference, dtype=torch.float32)
        self.mixing = nn.Parameter(torch.eye(6)[[0, 2, 1]] * 0.5)

    def forward(self, batch: Sequence[Features]) -> tuple[torch.Tensor, torch.Tensor]:
        """Six logits for each claim, and one for each token."""
        states, marks, summary, counts = (self._projected(part, batch) for part in _PARTS)
        tokens = self._dropped(functional.relu(states + marks))
        doubts = self.token(tokens)
        sizes = [len(one.marks) for one in batch]
        padded = nn.utils.rnn.pad_sequence(torch.cat([tokens, doubts], 1).split(sizes), True)
        lengths = torch.tensor(sizes)[:, None]
        is_padding = (torch.arange(padded.shape[1]) >= lengths)[..., None]
        mean, most = padded.sum(1) / lengths, padded.masked_fill(is_padding, -1e4).amax(1)
        whole = functional.relu(summary + counts + self.pooled(torch.cat([mean, most], 1)))
        last = torch.cat([self._dropped(whole), mean[:, -1:], most[:, -1:]], 1)
        direct = self._direct()
        summaries = torch.from_numpy(np.array([one.summary for one in batch], np.float32))
        return self.out(last) + summaries @ direct[:-1] + direct[-1], doubts[:, 0]

    def weights(self) -> dict[str, np.ndarray]:
        """Each layer as one matrix whose last row is its bias, for inputs as they come."""
        found = {"direct": self._direct().detach().numpy()}
        for name, layer in self.named_children():
            weight, bias = layer.weight.data, layer.bias.data
            if name in _PARTS:
                weight = weight / self.spreads[name]
                bias = bias - weight @ self.centres[name]
            found[name] = torch.cat([weight.T, bias[None]]).numpy()
        return found

    def _direct(self) -> torch.Tensor:
        return self.inference @ self.mixing

    def _projected(self, part: str, batch: Sequence[Features]) -> torch.Tensor:
        rows = torch.cat([torch.from_numpy(np.atleast_2d(getattr(one, part))) for one in batch])
        rows = rows.float().sub_(self.centres[part])
        layer = getattr(self, part)
        weight = layer.weight / self.spreads[part]
        if part in ("states", "summary"):
            weight = weight * functional.dropout(torch.ones(rows.shape[1]), 0.3, self.training)
        return functional.linear(rows, weight, layer.bias)

    def _dropped(self, values: torch.Tensor) -> torch.Tensor:
        return functional.dropout(values, self.recipe.dropout, self.training)


def fit(lessons: Sequence[Lesson], recipe: Recipe, inference: np.ndarray, seed: int) -> Network:
    torch.manual_seed(seed)
    dice, order = random.Random(seed), list(lessons)
    dice.shuffle(order)
    network = Network(order, recipe, inference)
    large = [network.states.weight, network.summary.weight]
    small = [one for one in network.parameters() if all(one is not other for other in large)]
    groups = [{"params": large, "weight_decay": recipe.decay}, {"params": small}]
    optimiser = torch.optim.AdamW(groups, fused=True)
    starts = range(0, len(order), recipe.batch)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser,
        [recipe.states_rate, recipe.rate],
        total_steps=recipe.epochs * len(starts),
        pct_start=0.1,
    )
    for _ in range(recipe.epochs):
        dice.shuffle(order)
        for start in starts:
            optimiser.zero_grad()
            _loss(network, order[start : start + recipe.batch]).backward()
            optimiser.step()
            schedule.step()
    return network.eval()


def _loss(network: Network, batch: Sequence[Lesson]) -> torch.Tensor:
    logits, doubts = network([one.features for one in batch])
    examples = [one.example for one in batch]
    priors = network.priors[[network.sets.index(one.set) for one in examples]]
    of_groups = network.group_priors[[network.groups[_group(one)] for one in batch]]
    priors = 3 * priors + network.recipe.group_prior * of_groups
    is_wrong = torch.tensor([status in WRONG for status in STATUSES])
    chances = (logits[:, :5] + priors[:, None] * is_wrong).log_softmax(1)
    allowed = torch.tensor([[status in one.label for status in STATUSES] for one in examples])
    loss = -chances.masked_fill(~allowed, -1e4).logsumexp(1).sum()
    # Of the claims that are only known to be right, a long sentence mostly asserts something.
    asserts = torch.tensor([one.label == "SND" and _is_full(one.claim.text) for one in examples])
    loss -= 0.3 * logits[asserts][:, [0, 3, 4]].log_softmax(1)[:, 0].sum()
    needed = torch.tensor([-1.0 if one.is_needed is None else one.is_needed for one in examples])
    tokens = torch.from_numpy(np.concatenate([one.wrong_tokens for one in batch]))
    loss += _known_loss(logits[:, 5], needed.float())
    loss += _known_loss(doubts, tokens) * network.recipe.token_loss / 10
    return loss / len(batch)


def _group(lesson: Lesson) -> str:
    return f"{lesson.example.set} {lesson.example.group}"


def _is_full(text: str) -> bool:
    return len(text.split()) > 14 and text.endswith(".") and "passage" not in text.lower()


def _known_loss(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    known = labels >= 0
    return functional.binary_cross_entropy_with_logits(
        logits[known], labels[known], reduction="sum"
    )
