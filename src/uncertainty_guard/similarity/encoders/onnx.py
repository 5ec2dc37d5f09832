"""Runs an exported model on ONNX Runtime, with neither torch nor the original weights."""

from __future__ import annotations

import ctypes
import json
import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from uncertainty_guard.core.forking import after_fork
from uncertainty_guard.similarity.encoders.batching import Rows
from uncertainty_guard.similarity.encoders.devices import model_threads
from uncertainty_guard.similarity.encoders.native import native_work
from uncertainty_guard.similarity.encoders.runner import Reading, Task, TaskRunner, TextRunner

GRAPH = "model.onnx"
TOKENIZER = "tokenizer.json"
FACTS = "facts.json"
_FIELDS = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}


class _Session:
    """One thread at a time runs it."""

    def __init__(self, folder: Path) -> None:
        self._graph = folder / GRAPH
        self._session: Any = self._opened()
        self.inputs: list[str] = [given.name for given in self._session.get_inputs()]
        after_fork(self, _Session._enter_child)

    def run(self, inputs: dict[str, Any]) -> Rows:
        with native_work():
            self._session = self._session or self._opened()
            rows: Rows = self._session.run(None, inputs)[0]
        return rows

    def _opened(self) -> Any:
        # It reports to its makers from the moment of its import, unless this is set.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        with native_work():
            import onnxruntime

            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads, options.log_severity_level = model_threads(), 4
            # Idle threads would spin, on the cores that the requests need.
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
            # An arena keeps the memory of the largest batch for ever.
            options.enable_cpu_mem_arena = False
            return onnxruntime.InferenceSession(self._graph, options, ["CPUExecutionProvider"])

    def _enter_child(self) -> None:
        """The session's threads stayed in the parent, and freeing it would wait for them."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._session))
        self._session = None


class OnOnnx(TextRunner):
    batch_tokens, padding, turn = 2048, 12, 2000

    def __init__(self, folder: Path) -> None:
        self._facts = facts = json.loads((folder / FACTS).read_bytes())
        self.reads_pairs, self.labels = facts["reads_pairs"], facts["labels"]
        self.max_tokens = facts["max_tokens"]
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        self._tokenizer.no_padding()
        self._session, self._tokenizing = _Session(folder), threading.Lock()
        after_fork(self, lambda runner: setattr(runner, "_tokenizing", threading.Lock()))

    def read(self, texts: Sequence[str]) -> list[Reading]:
        with native_work(), self._tokenizing:
            self._tokenizer.no_truncation()
            rows = [self._tokenizer.encode(text).ids for text in texts]
        return [Reading(len(ids), ids.count(self._facts["unknown_id"])) for ids in rows]

    def run(self, items: list[Any]) -> Rows:
        pairs = items if self.reads_pairs else [(text, None) for text in items]
        with native_work(), self._tokenizing:
            self._tokenizer.enable_truncation(self.max_tokens)
            encoded = [self._tokenizer.encode(self._facts["prompt"] + a, b) for a, b in pairs]
        longest = max(map(len, encoded))
        for one in encoded:
            one.pad(longest, pad_id=self._facts["pad_id"])
        return self._session.run(
            {
                name: np.array([getattr(one, _FIELDS[name]) for one in encoded], np.int64)
                for name in self._session.inputs
            }
        )


class TaskOnOnnx(TaskRunner):
    """Runs a graph of `deberta.py`. It reads one item a pass, so a turn is one item too."""

    batch_tokens = padding = turn = 0

    def __init__(self, folder: Path, task: Task) -> None:
        self.task, self._session = task, _Session(folder)

    def run(self, items: list[Any]) -> Rows:
        rows = []
        for item in items:
            encoding = self.task.encode(item)
            states = self._session.run({"ids": np.array(encoding.ids, np.int64)})
            rows.append(self.task.row(item, encoding, states))
        return np.array(rows)
