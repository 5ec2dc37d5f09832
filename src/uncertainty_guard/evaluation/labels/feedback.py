"""Records a press of an app's feedback button."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from uncertainty_guard.core.errors import InputError
from uncertainty_guard.core.files import FilePath
from uncertainty_guard.core.verdict import Verdict


def record_feedback(path: FilePath, reply: Any, *, correct: bool) -> None:
    """Record whether a user found a reply right, as a label in the JSON lines file at `path`.

    `reply` is a guarded reply, its verdict or the verdict's id. The file is made if it is missing,
    and threads and processes may share it. Pass it as `labels` to `evaluate` or `calibrate`.

    The label is about what the user saw, so it counts for the draft only where the log shows that
    the draft was delivered.
    """
    if not isinstance(correct, bool):
        raise InputError(f"correct is True or False, not {correct!r}.")
    entry = {
        "id": _verdict_id(reply),
        "reply_correct": correct,
        "labelled_by": "feedback",
        "time": datetime.now(UTC).isoformat(),
    }
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{os.fspath(path)}.lock"), open(path, "ab+") as file:
        size = file.tell()
        file.seek(0)
        start = file.read(64).decode("utf-8-sig", "replace").lstrip()
        if start[:1] not in ("", "{") or start.startswith('{"format"'):
            raise InputError(f"{path} is not a JSON lines file of labels. Give feedback its own.")
        file.seek(max(0, size - 1))
        # After a crash the last line may be torn, and must not take this one with it.
        lead = "" if file.read(1) in (b"", b"\n") else "\n"
        file.write(f"{lead}{json.dumps(entry)}\n".encode())


def _verdict_id(reply: Any) -> str:
    if isinstance(reply, Mapping):
        found = reply.get("id")
    elif hasattr(reply, "response_metadata"):
        found = Verdict.of(reply).id
    else:
        found = reply.id if isinstance(reply, Verdict) else reply
    if not isinstance(found, str) or not found.strip():
        raise InputError("Feedback needs a guarded reply, its verdict or the verdict's id.")
    return found
