"""An extraction that delivers every field, and marks those that the models dispute.

The models are scripted, so it needs no key. Put real ones in their place.
"""

from pydantic import BaseModel

from uncertainty_guard import Flag, UncertaintyGuard, Verdict
from uncertainty_guard.testing import ScriptedChatModel, tool_call


class Invoice(BaseModel):
    reasoning: str
    number: str
    due: str
    total: float


def scripted(due, reasoning):
    return ScriptedChatModel(
        tool_call("Invoice", reasoning=reasoning, number="A-17", due=due, total=80)
    )


guard = UncertaintyGuard(
    scripted("2027-03-04", "The month comes first."),
    peers=[scripted("2027-04-03", "The day comes first.")],
    ignore_fields=["reasoning"],
    on_uncertain=Flag(),
)
extract = guard.with_structured_output(Invoice, include_raw=True)
result = extract.invoke("Invoice A-17, 80.00 in all, due 03/04/2027.")
verdict = Verdict.of(result)

for path, score in verdict.field_scores.items():
    name = path.removeprefix("Invoice.")
    mark = "  <- check this" if score > verdict.threshold else ""
    print(f"{name}: {getattr(result['parsed'], name)}{mark}")
