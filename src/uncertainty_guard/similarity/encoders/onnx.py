"""Runs an exported model on ONNX Runtime, with neither transformers nor the original weights."""

from __future__ import annotations

import ctypes
import json
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from tokenizers import Tokenizer

from uncertainty_guard.core.forking import after_fork
from uncertainty_guard.similarity.encoders.batching import Rows
from uncertainty_guard.similarity.encoders.runner import Reading, Runner

GRAPH = "model.onnx"
TOKENIZER = "tokenizer.json"
FACTS = "facts.json"
_FIELDS = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}


class OnOnnx(Runner):
    batch_tokens, padding = 2048, 12

    def __init__(self, folder: Path) -> None:
        facts = json.loads((folder / FACTS).read_bytes())
        self._folder, self._facts = folder, facts
        self.reads_pairs, self.max_tokens, self.labels = (
            facts["reads_pairs"],
            facts["max_tokens"],
            facts["labels"],
        )
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        self._tokenizer.no_padding()
        self._lock = threading.Lock()
        self._session: Any = self._new_session()
        after_fork(self, OnOnnx._enter_child)

    def read(self, texts: Sequence[str]) -> list[Reading]:
        with self._lock:
            self._tokenizer.no_truncation()
            rows = [self._tokenizer.encode(text).ids for text in texts]
        return [Reading(len(ids), ids.count(self._facts["unknown_id"])) for ids in rows]

    def run(self, items: list[Any]) -> Rows:
        pairs = items if self.reads_pairs else [(text, None) for text in items]
        with self._lock:
            self._session = session = self._session or self._new_session()
            self._tokenizer.enable_truncation(self.max_tokens)
            encoded = [self._tokenizer.encode(self._facts["prompt"] + a, b) for a, b in pairs]
        longest = max(map(len, encoded))
        for one in encoded:
            one.pad(longest, pad_id=self._facts["pad_id"])
        inputs = {
            given.name: np.array([getattr(one, _FIELDS[given.name]) for one in encoded], np.int64)
            for given in session.get_inputs()
        }
        rows: Rows = session.run(None, inputs)[0]
        return rows

    def _new_session(self) -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 4
        # Idle threads would spin, on the cores that the requests need.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # An arena keeps the memory of the largest batch for ever.
        options.enable_cpu_mem_arena = False
        return onnxruntime.InferenceSession(self._folder / GRAPH, options, ["CPUExecutionProvider"])

    def _enter_child(self) -> None:
        """The session's threads stayed in the parent, and freeing it would wait for them."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._session))
        self._session, self._lock = None, threading.Lock()
