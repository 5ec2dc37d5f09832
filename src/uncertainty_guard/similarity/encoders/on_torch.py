"""Runs a sentence-transformers model on torch, on any of its devices."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.util import batch_to_device

from uncertainty_guard.core.forking import after_fork
from uncertainty_guard.similarity.encoders.batching import Rows
from uncertainty_guard.similarity.encoders.devices import is_out_of_memory, loading_quietly
from uncertainty_guard.similarity.encoders.pinned import REVISIONS
from uncertainty_guard.similarity.encoders.runner import Reading, Runner

# The most tokens in a batch, and the padding that costs as much as another pass.
_CPU_BATCH = (4096, 64)
_GPU_BATCH = (65_536, 8192)
_logger = logging.getLogger("uncertainty_guard")


class OnTorch(Runner):
    def __init__(
        self, model: Any, reads_pairs: bool, reopen: Callable[[str], Any] | None = None
    ) -> None:
        """`reopen` loads it again in full precision. Without that, it is never changed or moved."""
        self.reads_pairs, self._reopen = reads_pairs, reopen
        self._use(model)
        self.max_tokens = model.max_seq_length
        names = model.model.config.id2label if reads_pairs else {}
        self.labels = [str(names[index]).lower() for index in range(len(names))]
        # Fast tokenizers hold state.
        self._tokenizing = threading.Lock()
        after_fork(self, lambda runner: setattr(runner, "_tokenizing", threading.Lock()))

    @classmethod
    def opened(cls, name: str, device: str, reads_pairs: bool) -> Self:
        reopen = partial(_open, name, reads_pairs)
        runner = cls(reopen(device), reads_pairs, reopen)
        if device.startswith("cuda"):
            runner.try_half_precision()
        return runner

    def read(self, texts: Sequence[str]) -> list[Reading]:
        tokenizer = self.model.tokenizer
        with self._tokenizing:
            rows = tokenizer(list(texts), truncation=False, verbose=False)["input_ids"]
        return [Reading(len(ids), ids.count(tokenizer.unk_token_id)) for ids in rows]

    def run(self, items: list[Any]) -> Rows:
        try:
            rows = self._forward(items)
        except RuntimeError as error:
            if not is_out_of_memory(error) or (len(items) == 1 and not self._may_leave_the_gpu):
                raise
        else:
            if np.isfinite(rows).all() or not self._is_halved:
                return rows
            self._load_again(str(self.model.device), "overflowed in half precision")
            return self.run(items)
        # Outside the handler, whose traceback holds the memory that ran out.
        if len(items) == 1:
            self._load_again("cpu", "found the GPU full")
            return self.run(items)
        return np.concatenate(
            [self.run(items[: len(items) // 2]), self.run(items[len(items) // 2 :])]
        )

    def try_half_precision(self) -> bool:
        """Keep it if the outputs stay close enough for thresholds to hold."""
        exact = self.run(self.probes)
        self.model.half()
        self._is_halved = True
        if not self.stays_near(exact):
            self._load_again(str(self.model.device), "drifted in half precision")
        return self._is_halved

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

    @property
    def _may_leave_the_gpu(self) -> bool:
        return self._reopen is not None and self._is_on_a_gpu

    def _use(self, model: Any) -> None:
        self.model, self._is_halved = model.eval(), False
        self._is_on_a_gpu: bool = model.device.type != "cpu"
        self.batch_tokens, self.padding = _GPU_BATCH if self._is_on_a_gpu else _CPU_BATCH

    def _load_again(self, device: str, cause: str) -> None:
        if self._reopen:
            _logger.warning("A local model %s, and now runs in float32 on %s.", cause, device)
            # First, so that the GPU never holds both copies.
            self.model.to("cpu")
            self._use(self._reopen(device))

    def _forward(self, items: list[Any]) -> Rows:
        with torch.inference_mode():
            output = self.model(batch_to_device(self.features(items), self.model.device))
            rows: Rows = self.rows(output).cpu().numpy()
        return rows


def _open(name: str, reads_pairs: bool, device: str) -> Any:
    kind = CrossEncoder if reads_pairs else SentenceTransformer
    with loading_quietly():
        return kind(
            name, device=device, revision=REVISIONS.get(name), model_kwargs={"dtype": "float32"}
        )
