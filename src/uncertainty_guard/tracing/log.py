"""The log, which has one line of strict JSON for each check."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from filelock import FileLock

from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.core.record import Record
from uncertainty_guard.core.redaction import storable_line, with_texts
from uncertainty_guard.tracing.callbacks import CheckHandler

_LOCK_SECONDS = 10


class UncertaintyLog(CheckHandler):
    """A callback handler that appends each check to the JSON lines file at `path`.

    Pass it in `config={"callbacks": [...]}`, and it logs every check made within that call. Threads
    and processes may share the file, which `evaluate`, `label` and `calibrate` read.

    The log holds prompts and answers, withheld drafts included. `redact` is a function that
    rewrites each text before it is written. `drop_texts=True` keeps no text, so the records cannot
    be put on a label sheet or scored again.

    A run's tags are kept, and so are its metadata's values for `metadata_keys`. `group_key` names
    the key whose value ties related checks together, such as the id of a conversation. None of
    these is redacted or dropped.
    """

    blocks = True

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        redact: Callable[[str], str] | None = None,
        drop_texts: bool = False,
        metadata_keys: str | Iterable[str] = (),
        group_key: str | None = None,
    ) -> None:
        if redact is not None and (drop_texts or not callable(redact)):
            raise SettingsError("Give redact a function from text to text, or use drop_texts=True.")
        self.path = Path(path).absolute()
        if self.path.suffix.lower() == ".gz":
            raise SettingsError("A live log is plain text. Name it .jsonl, and gzip it later.")
        self._redact, self._drop_texts = redact, drop_texts
        self.metadata_keys = (
            (metadata_keys,) if isinstance(metadata_keys, str) else tuple(metadata_keys)
        )
        self.group_key = group_key

    def __repr__(self) -> str:
        return f"UncertaintyLog({str(self.path)!r})"

    def on_check(self, record: Record) -> None:
        if self._redact or self._drop_texts:
            record = with_texts(record, self._redact)
        line = storable_line(record)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path.with_name(f".{self.path.name}.lock"))
        with lock.acquire(_LOCK_SECONDS, poll_interval=0.002), self.path.open("ab+") as file:
            # A writer that was killed may have left half a line, which must not swallow this one.
            if size := file.seek(0, os.SEEK_END):
                file.seek(size - 1)
                line = line if file.read(1) == b"\n" else b"\n" + line
            file.write(line)
