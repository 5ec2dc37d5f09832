"""Runs a model on torch, on any of its devices."""

from __future__ import annotations

import logging
import threading
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch

from uncertainty_guard.core.forking import after_fork
from uncertainty_guard.similarity.encoders.batching import Rows
from uncertainty_guard.similarity.encoders.devices import using
from uncertainty_guard.similarity.encoders.native import loading_quietly
from uncertainty_guard.similarity.encoders.pinned import NEED_FLOAT32, REVISIONS
from uncertainty_guard.similarity.encoders.runner import (
    Reading,
    Runner,
    Task,
    TaskRunner,
    TextRunner,
)

# The most tokens in a batch, the padding that costs as much as another pass, and a turn.
_CPU_BATCH = (4096, 64, 2000)
_GPU_BATCH = (65_536, 8192, 200_000)
_logger = logging.getLogger("uncertainty_guard")


class _Torch(Runner):
    """The weights stay in float32, so half precision can be given up at any moment."""

    def __init__(self, model: Any) -> None:
        self.model, self.is_halved = model.eval(), False
        limits = _CPU_BATCH if model.device.type == "cpu" else _GPU_BATCH
        self.batch_tokens, self.padding, self.turn = limits

    def run(self, items: list[Any]) -> Rows:
        kind = self.model.device.type
        with using(kind), torch.inference_mode():
            if self.is_halved:
                with torch.autocast(kind, torch.float16):
                    if np.isfinite(rows := self._forward(items)).all():
                        return rows
                _logger.warning("A local model overflowed in float16, and now runs in float32.")
                self.is_halved = False
            return self._forward(items)

    def try_half_precision(self) -> bool:
        """Keep it if the outputs stay close enough for thresholds to hold."""
        exact = self.run(self.probes)
        self.is_halved = True
        self.is_halved = self.stays_near(exact) and self.is_halved
        return self.is_halved

    def _tuned(self, name: str) -> Self:
        if self.model.device.type == "cuda" and name not in NEED_FLOAT32:
            self.try_half_precision()
        return self

    @abstractmethod
    def _forward(self, items: list[Any]) -> Rows: ...


class OnTorch(_Torch, TextRunner):
    """A model of sentence-transformers. One that the user has loaded is never changed or moved."""

    def __init__(self, model: Any, reads_pairs: bool) -> None:
        super().__init__(model)
        self.reads_pairs, self.max_tokens = reads_pairs, model.max_seq_length
        names = model.model.config.id2label if reads_pairs else {}
        self.labels = [str(names[index]).lower() for index in range(len(names))]
        # Fast tokenizers hold state.
        self._tokenizing = threading.Lock()
        after_fork(self, lambda runner: setattr(runner, "_tokenizing", threading.Lock()))

    @classmethod
    def opened(cls, name: str, device: str, reads_pairs: bool) -> Self:
        with loading_quietly():
            from sentence_transformers import CrossEncoder, SentenceTransformer

            model = (CrossEncoder if reads_pairs else SentenceTransformer)(
                name, device=device, revision=REVISIONS.get(name), model_kwargs={"dtype": "float32"}
            )
        return cls(model, reads_pairs)._tuned(name)

    def read(self, texts: Sequence[str]) -> list[Reading]:
        tokenizer = self.model.tokenizer
        with using("cpu"), self._tokenizing:
            rows = tokenizer(list(texts), truncation=False, verbose=False)["input_ids"]
        return [Reading(len(ids), ids.count(tokenizer.unk_token_id)) for ids in rows]

    def features(self, items: list[Any]) -> Any:
        with self._tokenizing:
            return self.model.preprocess(items, prompt=self.prompt or None)

    @property
    def prompt(self) -> str:
        return str(self.model.prompts.get(self.model.default_prompt_name) or "")

    def rows(self, output: Mapping[str, Any]) -> Any:
        if not self.reads_pairs:
            vectors = output["sentence_embedding"][:, : self.model.truncate_dim]
            return torch.nn.functional.normalize(vectors.float())
        logits = output["scores"].float().reshape(-1, len(self.labels))
        return logits.sigmoid() if len(self.labels) == 1 else logits.softmax(dim=-1)

    def _forward(self, items: list[Any]) -> Rows:
        from sentence_transformers.util import batch_to_device

        output = self.model(batch_to_device(self.features(items), self.model.device))
        rows: Rows = self.rows(output).cpu().numpy()
        return rows


class TaskOnTorch(_Torch, TaskRunner):
    def __init__(self, name: str, device: str, task: Task) -> None:
        with loading_quietly():
            import transformers

            model = getattr(transformers, task.model_class).from_pretrained(
                name, revision=REVISIONS.get(name), dtype="float32", trust_remote_code=False
            )
            super().__init__(model.to(device))
        self.task = task
        self._tuned(name)

    def _forward(self, items: list[Any]) -> Rows:
        encodings, layers = [self.task.encode(item) for item in items], self.task.layers
        output = self.model(**self._padded(encodings), output_hidden_states=bool(layers))
        found = (
            torch.stack([output.hidden_states[n] for n in layers], 1) if layers else output.logits
        )
        rows = [
            self.task.row(item, one, values[..., : len(one), :] if values.ndim > 1 else values)
            for item, one, values in zip(items, encodings, found.cpu().float().numpy(), strict=True)
        ]
        return np.array(rows)

    def _padded(self, encodings: list[Any]) -> dict[str, torch.Tensor]:
        config, longest = self.model.config, max(map(len, encodings))
        fields = {
            "input_ids": ("ids", config.pad_token_id or 0),
            "attention_mask": ("attention_mask", 0),
        }
        if getattr(config, "type_vocab_size", 0) > 1:
            fields["token_type_ids"] = ("type_ids", 0)
        return {
            name: torch.tensor(
                [getattr(one, field) + [pad] * (longest - len(one)) for one in encodings],
                device=self.model.device,
            )
            for name, (field, pad) in fields.items()
        }
