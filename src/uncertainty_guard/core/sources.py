"""The typed sources of a conversation: what a reply may rest on, and what only surrounds it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Kind = Literal["passage", "attachment", "call", "instruction", "user", "reply", "answer"]
"""A "reply" is the assistant's own earlier text. An "answer" is a sample's or a peer's."""


@dataclass(frozen=True)
class Source:
    kind: Kind
    text: str
    place: str = ""
    """Where it stands, such as "message 2". It holds none of the user's text."""
    label: str = ""
    """Its own id, title or URL, by which a reply may cite it."""
    call: str = ""
    """For a call, its name and arguments. `text` is then its result."""
    failed: bool = False
    is_outranked: bool = False
    """Whether the same call was made again later, with another result."""
    voice: str = ""
    """For an answer, the model that gave it."""
    may_support: bool = True
