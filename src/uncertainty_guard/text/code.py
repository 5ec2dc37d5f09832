"""Compares replies that are programs, with or without a few words around them."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from uncertainty_guard.programs.reading import Reader, program_distance
from uncertainty_guard.text.layout import read_blocks
from uncertainty_guard.text.scripts import word_count

_MOST_BLOCKS = 20
_MOST_WORDS_AROUND = 60
_STATES_A_RESULT = re.compile(r"(?im)^\W*(?:final )?(?:answer|output|result)\W*:\s*\S|\\boxed")


def programs_of(reply: str) -> list[str]:
    """Its blocks of code, or none if the reply is mainly about something else."""
    blocks = [block for block in read_blocks(reply) if block.form not in ("reasoning", "sources")]
    code = [block.text for block in blocks if block.form == "code"]
    around = "\n".join(block.text for block in blocks if block.form != "code")
    is_aside = word_count(around) > _MOST_WORDS_AROUND and len(around) > sum(map(len, code))
    return [] if is_aside or len(code) > _MOST_BLOCKS or _STATES_A_RESULT.search(around) else code


def distance_of_programs(ours: Sequence[str], theirs: Sequence[str], read: Reader) -> float:
    """Each block of either side must have its like on the other."""
    table = np.array([[program_distance(a, b, None, read) for b in theirs] for a in ours])
    return float(max(table.min(axis=0).max(), table.min(axis=1).max()))
