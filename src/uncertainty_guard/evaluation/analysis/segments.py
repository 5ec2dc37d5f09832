"""Splits a log's drafts by a tag or a metadata key."""

from __future__ import annotations

from functools import partial

import pandas as pd

from uncertainty_guard.core.errors import InputError
from uncertainty_guard.core.files import some_of
from uncertainty_guard.core.segments import TAGS, segment_of


def segments_in(drafts: pd.DataFrame, key: str) -> pd.Series:
    """Each draft's segment, or None. It raises if no draft has one."""
    names = list(map(partial(segment_of, key), drafts["tags"], drafts["metadata"]))
    if all(name is None for name in names):
        known = sorted(
            {name for one in drafts["metadata"] for name in one}
            | ({TAGS} if any(drafts["tags"]) else set())
        )
        choice = f" It has: {some_of(known)}." if known else ""
        raise InputError(
            f"No record in the log has {key!r}.{choice} To keep a key of the runs' metadata, give "
            f"it to UncertaintyLog as metadata_keys."
        )
    return pd.Series(names, drafts.index, dtype=object)
