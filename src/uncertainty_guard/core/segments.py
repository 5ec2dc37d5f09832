"""Names the segment of traffic that a run belongs to, from its tags and metadata."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from enum import Enum
from numbers import Real
from typing import Any
from uuid import UUID

TAGS = "tags"
_ADDED_BY_LANGCHAIN = re.compile(
    r"(?:seq:step|graph:step|map:key|branch|condition|retry:attempt|langsmith|uncertainty):|nostream\Z"
)


def own_tags(tags: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted({tag for tag in map(str, tags) if not _ADDED_BY_LANGCHAIN.match(tag)}))


def kept_metadata(metadata: Mapping[str, Any]) -> dict[str, str]:
    """Each value as the name of a segment. One that is no text, number or flag is left out."""
    values = {key: one.value if isinstance(one, Enum) else one for key, one in metadata.items()}
    return {key: str(one) for key, one in values.items() if isinstance(one, str | Real | UUID)}


def segment_of(key: str, tags: Iterable[str], metadata: Mapping[str, str]) -> str | None:
    """The metadata's value for `key`. Failing that, VALUE from a tag KEY:VALUE, or all the tags."""
    if key in metadata:
        return metadata[key]
    prefix = "" if key == TAGS else f"{key}:"
    return (
        ",".join(sorted(tag.removeprefix(prefix) for tag in tags if tag.startswith(prefix))) or None
    )
