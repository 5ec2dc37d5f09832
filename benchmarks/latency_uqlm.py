"""UQLM's cosine scorer against a bare call, with as many extra answers. latency.py runs it."""

import asyncio
import sys
import time
from statistics import median

from answers import question
from langchain_openai import ChatOpenAI
from uqlm import BlackBoxUQ

ROUNDS = 10
EXTRA_ANSWERS = 8


async def main(url: str) -> None:
    model = ChatOpenAI(model="main", base_url=url, api_key="sk-benchmark", temperature=0)
    scorer = BlackBoxUQ(llm=model, scorers=["cosine_sim"], use_best=False)
    bare, scored = [], []
    for number in range(ROUNDS + 1):
        started = time.perf_counter()
        await model.ainvoke(question(-number))
        between = time.perf_counter()
        await scorer.generate_and_score(
            [question(-number)], EXTRA_ANSWERS, show_progress_bars=False
        )
        bare.append(between - started)
        scored.append(time.perf_counter() - between)
    print(f"{median(scored[1:]) / median(bare[1:]):.2f}x")


asyncio.run(main(sys.argv[1]))
