"""Finds the finished sentences of a draft that is being written, with work that stays linear."""

from __future__ import annotations

from uncertainty_guard.models.runtime import Runtime
from uncertainty_guard.text.sentences import finished_sentence_ends

_LONGEST_SENTENCE = 1000


class FinishedSentences:
    def __init__(self, io: Runtime) -> None:
        self._io, self._in_vain_until = io, 0

    async def ends(self, written: str, read: int, least: int) -> list[int]:
        """Those after `read`, in order. There are none until one lies past `least`."""
        if len(written) <= max(least, self._in_vain_until):
            return []
        ends = await self._io.offload_if_long(len(written), finished_sentence_ends, written, read)
        if ends and ends[-1] > least:
            return ends
        if len(written) - least > _LONGEST_SENTENCE:
            self._in_vain_until = len(written) + len(written) // 8
        return []
