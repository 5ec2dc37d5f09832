"""An extraction that delivers every field, and marks those that the document does not support.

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


model = ScriptedChatModel(
    tool_call("Invoice", reasoning="It is all there.", number="A-17", due="2027-03-04", total=80)
)
# For each field: its number, a status, the chance of error in percent, and the source.
peer = ScriptedChatModel("", rulings=["1 supported 1 S1\n2 contradicted 95 S1\n3 supported 1 S1"])
guard = UncertaintyGuard(
    model, peers=[peer], context=True, ignore_fields=["reasoning"], on_uncertain=Flag()
)
extract = guard.with_structured_output(Invoice, include_raw=True)
result = extract.invoke("Invoice A-17 of 4 March 2027, 80.00 in all, due on 3 April 2027.")
verdict = Verdict.of(result)

for path, score in verdict.field_scores.items():
    name = path.removeprefix("Invoice.")
    mark = "  <- check this" if score > verdict.threshold else ""
    print(f"{name}: {getattr(result['parsed'], name)}{mark}")
