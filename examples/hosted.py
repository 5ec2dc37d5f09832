"""A question with no sources: another provider's model answers it too, and a log is kept.

Set OPENAI_API_KEY and ANTHROPIC_API_KEY, then: python examples/hosted.py "Who wrote Middlemarch?"
"""

import sys

from langchain_openai import ChatOpenAI

from uncertainty_guard import Abstain, Escalate, UncertaintyGuard, UncertaintyLog, Verdict

guard = UncertaintyGuard(
    model=ChatOpenAI(model="gpt-4o-mini", temperature=0),
    peers=["anthropic/claude-haiku-4-5"],
    on_uncertain=[Escalate(ChatOpenAI(model="gpt-4o")), Abstain("I can't answer that reliably.")],
)
question = " ".join(sys.argv[1:]) or "Who wrote Middlemarch?"
reply = guard.invoke(question, {"callbacks": [UncertaintyLog("checks.jsonl")]})
verdict = Verdict.of(reply)
print(reply.text)
print(f"{verdict.action}: {verdict.summary()} It took {verdict.cost['calls']} calls.")
