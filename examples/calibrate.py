"""From a guarded chain's log to a guard with a certified threshold. It needs no key.

    python examples/calibrate.py FOLDER

The models are scripted, and their answers to sums go wrong more often as the sums grow. Put your
own in their place, and have people fill in the sheet where you have no reference answers.
"""

import csv
import random
import re
import sys
from pathlib import Path

from langchain_core.prompts import ChatPromptTemplate

from uncertainty_guard import UncertaintyGuard, UncertaintyLog, Verdict
from uncertainty_guard.evaluation import calibrate, evaluate, label
from uncertainty_guard.testing import ScriptedChatModel

SUMS = {f"What is {n} + {n + 7}?": 2 * n + 7 for n in range(300)}


def scripted(name: str) -> ScriptedChatModel:
    def answer(messages: list) -> str:
        first, second = map(int, re.findall(r"\d+", messages[-1].text))
        dice = random.Random(f"{name} {first}")
        slips = dice.random() < 0.7 * (first / len(SUMS)) ** 2
        return str(first + second + slips * dice.choice([-10, -1, 1, 10]))

    return ScriptedChatModel(answer, model_name=name)


def main(folder: Path) -> None:
    log, references = folder / "checks.jsonl", folder / "references.csv"
    labels, policy = folder / "labels.csv", folder / "policy.json"
    setup = {
        "model": scripted("small"),
        "peers": [scripted("north"), scripted("south"), scripted("west")],
        "peer_samples": 1,
        "similarity": "jaccard",  # enough for bare numbers; leave it out for real answers
    }
    prompt = ChatPromptTemplate([("system", "Answer with a number."), ("user", "{question}")])

    # 1. Log the checks, the withheld drafts among them.
    chain = prompt | UncertaintyGuard(**setup)
    for question in SUMS:
        chain.invoke({"question": question}, config={"callbacks": [UncertaintyLog(log)]})

    # 2. Label them, here by matching reference answers.
    with references.open("w", newline="") as file:
        csv.writer(file).writerows([("question", "reference"), *SUMS.items()])
    label(log, labels, match=True, references=references)

    # 3. See what the guard buys at its default threshold.
    evaluation = evaluate(log, labels)
    evaluation.save_html(folder / "report.html")
    print(evaluation.summary())

    # 4. Certify a threshold. With too few labels there is none, and the summary says so.
    calibration = calibrate(log, labels, max_error=0.1)
    print(calibration.summary())
    if calibration.policy is None:
        return
    calibration.policy.save(policy)

    # 5. Load it. The guard refuses a policy that was made for another set-up.
    chain = prompt | UncertaintyGuard(**setup, policy=policy)
    for question in ("What is 20 + 22?", "What is 950 + 49?"):
        verdict = Verdict.of(chain.invoke({"question": question}))
        chance = f"{verdict.error_probability:.0%} chance of error"
        print(f"{question} {verdict.action}, {chance}: {verdict.summary()}")


if __name__ == "__main__":
    if len(sys.argv) != 2 or any(Path(sys.argv[1]).glob("*")):
        sys.exit("Name a new or empty folder: python examples/calibrate.py FOLDER")
    main(Path(sys.argv[1]))
