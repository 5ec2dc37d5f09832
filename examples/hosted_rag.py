"""A question about a text file, with a peer that judges each claim of the reply.

Set OPENAI_API_KEY and ANTHROPIC_API_KEY. Both providers are sent the file.

    python examples/hosted_rag.py integrations/rag_chat/handbook.md "How do returns work?"
"""

import sys
from pathlib import Path

from langchain_openai import ChatOpenAI

from uncertainty_guard import Abstain, Trim, UncertaintyGuard, Verdict

if len(sys.argv) != 3:
    sys.exit("Give a file and a question: python examples/hosted_rag.py FILE QUESTION")
passages, question = Path(sys.argv[1]).read_text(encoding="utf-8"), sys.argv[2]

guard = UncertaintyGuard(
    ChatOpenAI(model="gpt-4o-mini"),
    peers=["anthropic/claude-haiku-4-5"],
    context=True,
    on_uncertain=[Trim(), Abstain()],
    explain=True,  # puts the withheld claims' texts in the verdict
)
reply = guard.invoke([("system", f"Answer from this text:\n\n{passages}"), ("user", question)])
verdict = Verdict.of(reply)
print(reply.text)
for claim in filter(verdict.doubts, verdict.claims):
    print(f"Left out: {claim.text} {claim.reason}")
