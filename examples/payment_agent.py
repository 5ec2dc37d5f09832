"""An agent that makes an agreed payment and holds back a disputed one.

The models are scripted, so it needs no key. Put real ones in their place.
"""

from langchain.agents import create_agent
from langchain_core.tools import tool

from uncertainty_guard import Abstain, UncertaintyMiddleware
from uncertainty_guard.testing import ScriptedChatModel, tool_call


@tool
def pay(payee: str, euros: float) -> str:
    """Send money."""
    print(f"  PAID {euros} to {payee}")
    return "sent"


def scripted(reads_the_bill_as):
    def step(messages):
        if messages[-1].type == "tool":
            return "The payment is on its way."
        euros = reads_the_bill_as if "1.250" in messages[-1].text else 40
        return tool_call("pay", payee="Norrland Power", euros=euros)

    return ScriptedChatModel(step)


agent = create_agent(
    scripted(reads_the_bill_as=1250),
    tools=[pay],
    middleware=[
        UncertaintyMiddleware(
            peers=[scripted(reads_the_bill_as=1.25)],
            check=["pay"],
            tool_thresholds={"pay": 0.0},
            on_uncertain=Abstain("I have not paid. Please confirm the amount."),
        )
    ],
)

for request in ("Pay Norrland Power 40 euros.", "Pay Norrland Power 1.250 euros."):
    print(request)
    state = agent.invoke({"messages": request})
    print(f"  {state['messages'][-1].text}")
    print(f"  {state['uncertainty_verdicts'][0]['field_scores']}")
