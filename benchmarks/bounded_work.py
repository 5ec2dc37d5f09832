"""How a checked stream's processor time grows, and how long a short check waits beside a long one.

    python benchmarks/bounded_work.py --data FOLDER [--rows 5] [--only stream|beside]

Each reply quotes recorded sentences that are also its context, so no doubt ends a check early.
"""

from __future__ import annotations

import argparse
import asyncio
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

from langchain_core.outputs import ChatGenerationChunk
from rag_rows import context_of, empty_the_caches, one_a_prompt

from uncertainty_guard import UncertaintyGuard
from uncertainty_guard.testing import ScriptedChatModel
from uncertainty_guard.text.sentences import split_sentences

QUESTION = "What happened?"
SENTENCES_A_SECOND = 10


class PacedModel(ScriptedChatModel):
    def _stream(self, *args: Any, **kwargs: Any) -> Iterator[ChatGenerationChunk]:
        for chunk in super()._stream(*args, **kwargs):
            yield chunk
            if chunk.text.endswith("."):
                time.sleep(1 / SENTENCES_A_SECOND)


def plain_sentences(folder: Path) -> Iterator[str]:
    for row in one_a_prompt(folder, "rag_summary"):
        for sentence in split_sentences(context_of(row)):
            is_plain = sentence[:-1].replace(" ", "").replace(",", "").isalnum()
            if is_plain and sentence.endswith(".") and 80 <= len(sentence) <= 140:
                yield sentence


def streamed(text: str, similarity: str) -> tuple[float, float]:
    """The processor time, and the share of the text that was released before the last chunk."""
    guard = UncertaintyGuard(
        PacedModel(text),
        context=lambda _: text,
        samples=0,
        stream_draft="checked",
        similarity=similarity,
    )
    empty_the_caches()
    started = time.process_time()
    chunks = list(guard.stream(QUESTION))
    return time.process_time() - started, sum(len(one.text) for one in chunks[:-1]) / len(text)


def stream_growth(sentences: Iterator[str], options: argparse.Namespace) -> None:
    streamed(" ".join(islice(sentences, 3)), options.similarity)
    short, long = [], []
    for _ in range(options.rows):
        some = list(islice(sentences, 100))
        short += [streamed(" ".join(some[at : at + 10]), options.similarity) for at in (0, 50)]
        long.append(streamed(" ".join(some), options.similarity))
    seconds = [sum(one for one, _ in runs) / len(runs) for runs in (short, long)]
    print(
        f"A checked stream of 10 sentences takes {seconds[0]:.2f} s of processor time, and one of "
        f"100 takes {seconds[1]:.2f} s: {seconds[1] / seconds[0]:.1f}x. "
        f"Of the long ones, a median of {median(share for _, share in long):.0%} was released."
    )


async def beside_a_long_check(sentences: Iterator[str], options: argparse.Namespace) -> None:
    guard = UncertaintyGuard(context=True, similarity=options.similarity)

    async def seconds(text: str) -> float:
        started = time.perf_counter()
        await guard.acheck(QUESTION, text, text)
        return time.perf_counter() - started

    await seconds(next(sentences))
    alone, beside = [], []
    for _ in range(options.rows):
        long = asyncio.create_task(seconds(" ".join(islice(sentences, 100))))
        texts = []
        while len(texts) < 5 and not long.done():
            texts.append(next(sentences))
            beside.append(await seconds(texts[-1]))
            await asyncio.sleep(beside[-1])
        await long
        empty_the_caches()
        alone += [await seconds(text) for text in texts]
    usual = median(alone)
    print(
        f"A short check takes {1000 * usual:.0f} ms alone. Beside one of 100 claims, the median of "
        f"{len(beside)} is {median(beside) / usual:.1f}x that, and the worst "
        f"{max(beside) / usual:.1f}x."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rows", type=int, default=2, choices=(1, 2), help="long replies")
    parser.add_argument("--only", choices=("stream", "beside"))
    parser.add_argument("--similarity", default="default")
    options = parser.parse_args()
    if options.only != "beside":
        stream_growth(plain_sentences(options.data), options)
    if options.only != "stream":
        asyncio.run(beside_a_long_check(plain_sentences(options.data), options))


if __name__ == "__main__":
    main()
