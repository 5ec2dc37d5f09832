"""What the readers and writers of files share."""

from __future__ import annotations

import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from uncertainty_guard.core.errors import InputError

FilePath = str | os.PathLike[str]
FilePaths = FilePath | Sequence[FilePath]

NO_LABEL = re.compile(r"|-|\?|#?n/?a|nan|none|null|skip")
"""What people and pandas leave in a cell that they have no value for, in lower case."""

NOT_UNICODE = "is not Unicode text. Save the file as UTF-8 (in Excel, as 'CSV UTF-8')."

_NAMED_AT_MOST = 5
_LONGEST_NAME = 200


def as_paths(paths: FilePaths | None) -> list[Path]:
    if paths is None:
        return []
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))


def require_free(path: FilePath, overwrite: bool, inputs: Iterable[FilePath] = ()) -> None:
    """Call it before slow work too, so that a taken name costs nothing."""
    target = Path(path)
    if not target.exists():
        return
    if not target.is_file():
        raise InputError(f"{path} is not a plain file. Name a file to write.")
    if any(Path(source).exists() and target.samefile(source) for source in inputs):
        raise InputError(f"{path} is an input too. Write to another file.")
    if not overwrite:
        raise InputError(
            f"{path} already exists. Choose another name, or pass --overwrite "
            "(overwrite=True in Python)."
        )


@contextmanager
def new_file(path: FilePath, overwrite: bool) -> Iterator[Path]:
    """Give a path to write, and move it into place whole: a failure leaves the old file."""
    require_free(path, overwrite)
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield draft
        require_free(path, overwrite)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def first_problem(error: ValidationError) -> str:
    first = error.errors()[0]
    place, message = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message


def some_of(names: Sequence[object], separator: str = ", ") -> str:
    """The first few, for a message that must stay short."""
    shown = separator.join(str(name)[:_LONGEST_NAME] for name in names[:_NAMED_AT_MOST])
    more = len(names) - _NAMED_AT_MOST
    return f"{shown} and {more:,} more" if more > 0 else shown


def decoded(data: bytes, place: object, errors: str = "strict") -> str:
    """UTF-8, UTF-16 or UTF-32. A code page is never guessed, since a wrong guess changes words."""
    try:
        return data.decode(json.detect_encoding(data), errors)
    except UnicodeDecodeError:
        raise InputError(f"{place} {NOT_UNICODE}") from None
